// Package lease keeps a fleet's membership: each replica holds one Lease and observes the others.
//
// A holder may write until [Options.WriteDeadline] after it sent its last successful renewal. Others
// may revoke its Lease once they have seen no change for [Options.Duration], which is longer. Both
// are measured on monotonic clocks, so wall clocks need not agree.
//
// Each term of holding a Lease is an incarnation, named by a random string. An incarnation that
// has lost its Lease never gets it back; the replica joins again as a new one.
package lease

// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=shardfleet-system,resources=leases,verbs=get;list;watch;create;update;delete
