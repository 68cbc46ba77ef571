// Package queue makes Jobs wait their turn in ClusterQueues.
//
// A namespace's owner makes a QueuedWorkload for each queued Job. A pool is a Cohort, or a ClusterQueue
// that has none. Its owner orders the Workloads, and assigns each its flavors and its worker once there is room.
package queue
