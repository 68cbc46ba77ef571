// Package workload holds what the three owners of a QueuedWorkload share.
package workload

import (
	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/keyof"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=queuedworkloads,verbs=get;list;watch;create;update;delete

// Field managers, which show in audit logs which role wrote.
const (
	NamespaceManager = "shardfleet-namespace"
	QueueManager     = "shardfleet-queue"
	ClusterManager   = "shardfleet-cluster"
)

// Cache holds the Workloads of one role's keys.
type Cache = shard.Cache[*v1alpha1.QueuedWorkload]

// ByNamespace returns the cache of the Workloads in the shard's namespaces.
func ByNamespace(replica *shard.Replica) (*Cache, error) {
	return newCache(replica, v1alpha1.NamespacePartitionLabel, func(w *v1alpha1.QueuedWorkload) shard.Key {
		return shard.NamespaceKey(w.Namespace)
	})
}

// ByQueue returns the cache of the Workloads in the shard's ClusterQueues.
func ByQueue(replica *shard.Replica) (*Cache, error) {
	return newCache(replica, v1alpha1.QueuePartitionLabel, func(w *v1alpha1.QueuedWorkload) shard.Key {
		return keyof.Queue(w.Spec.ClusterQueue)
	})
}

// ByCluster returns the cache of the Workloads placed on the shard's workers.
func ByCluster(replica *shard.Replica) (*Cache, error) {
	return newCache(replica, v1alpha1.ClusterPartitionLabel, func(w *v1alpha1.QueuedWorkload) shard.Key {
		if a := w.Status.Assignment; a != nil && a.Cluster != nil {
			return keyof.Cluster(a.Cluster.Name)
		}
		return keyof.Cluster("")
	})
}

func newCache(replica *shard.Replica, label string, key func(*v1alpha1.QueuedWorkload) shard.Key) (*Cache, error) {
	return shard.NewPartitionCache(replica, &v1alpha1.QueuedWorkload{}, shard.PartitionCacheOptions[*v1alpha1.QueuedWorkload]{
		Key: key, Label: label,
		Trim: func(w *v1alpha1.QueuedWorkload) *v1alpha1.QueuedWorkload {
			w.ManagedFields = nil
			return w
		},
	})
}
