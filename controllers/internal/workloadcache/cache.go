// Package workloadcache watches the QueuedWorkloads that each of their three owners is concerned with.
package workloadcache

import (
	"cmp"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// Cache holds the Workloads of one role's keys.
type Cache = shard.Cache[*v1alpha1.QueuedWorkload]

// ByNamespace returns the cache of the Workloads in the shard's namespaces.
func ByNamespace(replica *shard.Replica) (*Cache, error) {
	return newCache(replica, v1alpha1.NamespacePartitionLabel, trim, func(w *v1alpha1.QueuedWorkload) shard.Key {
		return shard.NamespaceKey(w.Namespace)
	})
}

// ByQueue returns the cache of the Workloads in the shard's cohorts, and in its ClusterQueues that have none.
func ByQueue(replica *shard.Replica) (*Cache, error) {
	return newCache(replica, v1alpha1.QueuePartitionLabel, trimForPool, poolOf)
}

func poolOf(w *v1alpha1.QueuedWorkload) shard.Key {
	return keyof.Pool(w.Spec.ClusterQueue, w.Spec.Cohort)
}

// ShowToPool labels a Workload for the cache of its pool's owner, or of none if it is in no queue.
func ShowToPool(w *v1alpha1.QueuedWorkload) {
	if w.Spec.ClusterQueue == "" {
		delete(w.Labels, v1alpha1.QueuePartitionLabel)
	} else {
		metav1.SetMetaDataLabel(&w.ObjectMeta, v1alpha1.QueuePartitionLabel, strconv.Itoa(poolOf(w).Partition()))
	}
}

// ByCluster returns the cache of the Workloads that are placed on the shard's workers, or hold nodes there.
func ByCluster(replica *shard.Replica) (*Cache, error) {
	return newCache(replica, v1alpha1.ClusterPartitionLabel, trim, func(w *v1alpha1.QueuedWorkload) shard.Key {
		return keyof.Cluster(cmp.Or(workload.Cluster(w), workload.HeldCluster(w)))
	})
}

func newCache(replica *shard.Replica, label string, trim func(*v1alpha1.QueuedWorkload) *v1alpha1.QueuedWorkload, key func(*v1alpha1.QueuedWorkload) shard.Key) (*Cache, error) {
	return shard.NewPartitionCache(replica, &v1alpha1.QueuedWorkload{}, shard.PartitionCacheOptions[*v1alpha1.QueuedWorkload]{
		Key: key, Label: label, Trim: trim,
	})
}
