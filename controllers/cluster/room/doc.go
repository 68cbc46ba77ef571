// Package room knows what is free on one worker, and is the one arbiter of it for all queues.
//
// An [Arbiter] works out a view of the nodes from the worker's Nodes and Pods and the hub's Workloads. Each
// accepted Job has a claim, which takes room for its pods that are not bound. Each waiting Job that asks for
// it has a hold. Both are only in memory, and a new owner works them out again from the same three sources.
//
// A [Controller] feeds an Arbiter for each session, and publishes its view as the WorkerOffer, in the
// RemoteCluster's status and as metrics.
package room
