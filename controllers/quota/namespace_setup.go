package quota

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/controllers/quota/internal/share"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/shard"
)

const (
	namespaceWorkers = 16
	// calmPods is the pods a second, and slackPods those beyond that, which a replica admits without batching them.
	calmPods, slackPods = 40, 50
)

// namespaceKey is the key of a request that names a namespace.
func namespaceKey(req reconcile.Request) shard.Key { return shard.NamespaceKey(req.Name) }

func setupNamespaces(mgr manager.Manager, c *controller) error {
	r := &namespaceReconciler{controller: c, burst: control.NewBurstDetector(calmPods, slackPods)}
	r.memory = &control.Memory[namespaceMemory]{
		Owns: func(name string) bool { return c.replica.Owns(shard.NamespaceKey(name)) },
		Create: func(name string) *namespaceMemory {
			m := &namespaceMemory{admitter: share.NewAdmitter(c.hubOf(name), name)}
			m.announcer = events.Announcer{Retry: eventRetry, FromCreation: true}
			return m
		},
	}

	var errPods, errClaims, errGated, errShares, errNatives, errWorkloads error
	r.pods, errPods = shard.NewNamespaceCache(c.replica, &corev1.Pod{}, shard.NamespaceCacheOptions[*corev1.Pod]{
		Trim: quotaspec.NewSiblings().Trim,
		Select: func(ctx context.Context, namespace client.Object) (bool, error) {
			quotas, err := c.catalog.Selecting(ctx, namespace)
			return len(quotas) > 0, err
		},
	})
	r.claims, errClaims = shard.NewNamespaceCache(c.replica, &resourcev1.ResourceClaim{}, shard.NamespaceCacheOptions[*resourcev1.ResourceClaim]{
		Trim: quotaspec.TrimClaim,
		Select: func(ctx context.Context, namespace client.Object) (bool, error) {
			quotas, err := c.catalog.Selecting(ctx, namespace)
			return slices.ContainsFunc(quotas, func(q quotaspec.Entry) bool { return q.ChargesClaims() }), err
		},
	})
	r.gated, errGated = byNamespace(c.replica, control.MetadataOf("Pod"), v1alpha1.WaitingLabel, trimMetadata)
	r.shares, errShares = byNamespace(c.replica, &v1alpha1.QuotaShare{}, v1alpha1.NamespacePartitionLabel, control.WithoutManagedFields)
	r.natives, errNatives = byNamespace(c.replica, &corev1.ResourceQuota{}, v1alpha1.NamespacePartitionLabel, trimNative)
	r.workloads, errWorkloads = workloadcache.ByNamespace(c.replica)
	if err := errors.Join(errPods, errClaims, errGated, errShares, errNatives, errWorkloads, mgr.Add(r.memory)); err != nil {
		return err
	}

	changes := &quotaChanges{namespaceReconciler: r, wake: notify.New()}
	return builder.ControllerManagedBy(mgr).
		Named("quotashare").
		WithOptions(control.Options(namespaceWorkers)).
		WatchesRawSource(c.replica.Source(control.MetadataOf("Namespace"), namespaceKey)).
		WatchesRawSource(r.pods.Source(enqueuePod(r.burst, quotaspec.Gated))).
		WatchesRawSource(r.claims.Source(enqueuePod(r.burst, func(claim *resourcev1.ResourceClaim) bool { return !quotaspec.Charged(claim) }))).
		WatchesRawSource(r.gated.Source(enqueuePod(r.burst, func(*metav1.PartialObjectMetadata) bool { return true }))).
		WatchesRawSource(r.shares.Source(enqueueShare(0, (*v1alpha1.QuotaShare).GetNamespace))).
		WatchesRawSource(r.workloads.Source(enqueueWorkload())).
		WatchesRawSource(r.natives.Source(enqueueNative())).
		WatchesRawSource(source.Kind(mgr.GetCache(), &v1alpha1.ClusterQuota{}, changes.handler())).
		WatchesRawSource(source.Kind(mgr.GetCache(), &v1alpha1.RemoteCluster{}, r.recountOnVirtualNodes())).
		WatchesRawSource(source.Func(changes.start)).
		Complete(c.replica.Reconciler(namespaceKey, r))
}

func byNamespace[T client.Object](replica *shard.Replica, kind T, label string, trim func(T) T) (*shard.Cache[T], error) {
	return shard.NewPartitionCache(replica, kind, shard.PartitionCacheOptions[T]{
		Key:   func(obj T) shard.Key { return shard.NamespaceKey(obj.GetNamespace()) },
		Label: label,
		Trim:  trim,
	})
}

// trimNative bounds the usage, which is a sum of tenants' amounts.
func trimNative(native *corev1.ResourceQuota) *corev1.ResourceQuota {
	native.Status.Used = resources.Clamp(native.Status.Used)
	return control.WithoutManagedFields(native)
}

func trimMetadata(obj *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
	obj.ObjectMeta = metav1.ObjectMeta{
		Namespace: obj.Namespace, Name: obj.Name, UID: obj.UID, ResourceVersion: obj.ResourceVersion, CreationTimestamp: obj.CreationTimestamp,
	}
	return obj
}
