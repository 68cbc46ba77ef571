// Package workload holds what the three owners of a QueuedWorkload share.
package workload

// +kubebuilder:rbac:groups=shardfleet.dev,resources=queuedworkloads,verbs=get;list;watch;create;update;delete

// Field managers, which show in audit logs which role wrote.
const (
	NamespaceManager = "shardfleet-namespace"
	QueueManager     = "shardfleet-queue"
	ClusterManager   = "shardfleet-cluster"
)
