// Package fit packs the pods of a Job onto nodes, in pure functions. A queue's owner asks it about the
// groups of nodes in an offer, and a worker's owner about the real ones.
//
// It judges requests, node selectors, required node affinity and taints as kube-scheduler does, and a
// pod set's topology. It knows nothing of pod affinity, spread, ports or volumes.
package fit
