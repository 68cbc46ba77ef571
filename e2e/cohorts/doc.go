// Package cohorts tests lending, reclaim and fair share between ClusterQueues.
package cohorts
