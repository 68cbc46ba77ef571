package quota

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/quota/internal/grant"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/shard"
)

const quotaWorkers = 8

func setupQuotas(mgr manager.Manager, c *controller) error {
	shares, err := shard.NewPartitionCache(c.replica, &v1alpha1.QuotaShare{}, shard.PartitionCacheOptions[*v1alpha1.QuotaShare]{
		Key:   func(s *v1alpha1.QuotaShare) shard.Key { return keyof.Quota(s.Name) },
		Label: v1alpha1.QuotaPartitionLabel,
		Trim:  control.WithoutManagedFields[*v1alpha1.QuotaShare],
	})
	if err != nil {
		return err
	}
	r := &quotaReconciler{controller: c, shares: shares, memory: &control.Memory[quotaMemory]{
		Owns: func(name string) bool { return c.replica.Owns(keyof.Quota(name)) },
		Create: func(string) *quotaMemory {
			return &quotaMemory{granter: grant.NewGranter(quotaHub{c.replica.Client()}, c.replica.Name())}
		},
	}}
	if err := errors.Join(mgr.Add(r.memory), metrics.Registry.Register(quotaCollector{c})); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).
		Named("clusterquota").
		WithOptions(control.Options(quotaWorkers)).
		WatchesRawSource(c.replica.Source(&v1alpha1.ClusterQuota{}, keyof.QuotaRequest)).
		WatchesRawSource(shares.Source(enqueueShare(control.BatchDelay, (*v1alpha1.QuotaShare).GetName))).
		WatchesRawSource(source.Kind(mgr.GetCache(), control.MetadataOf("Namespace"), control.OnChange(r.namespaceChanged))).
		WatchesRawSource(source.Func(r.followNotices)).
		Complete(c.replica.Reconciler(keyof.QuotaRequest, r))
}
