package intake

import (
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/shard"
)

// caches is what both reconcilers read.
type caches struct {
	replica *shard.Replica
	// shared holds every queue, LimitRange, PriorityClass and RuntimeClass.
	shared    client.Reader
	workloads *workloadcache.Cache
	jobs      map[schema.GroupKind]*jobCache
}

// jobCache holds a *digest for each Job of one kind, in the namespaces that use queues.
type jobCache struct {
	*shard.NamespaceCache[client.Object]
	kind *jobkind.Kind
	// served is false while the hub lacks the kind's CRD or the fleet the right to it, and then nothing is watched.
	served atomic.Bool
}

func newCaches(mgr manager.Manager, replica *shard.Replica, kinds jobkind.Registry) (*caches, error) {
	workloads, err := workloadcache.ByNamespace(replica)
	if err != nil {
		return nil, err
	}
	api, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	custom := &discoverer{api: api, lacks: map[*jobCache]string{}}
	c := &caches{replica: replica, shared: mgr.GetCache(), workloads: workloads, jobs: map[schema.GroupKind]*jobCache{}}
	for _, kind := range kinds {
		jobs := &jobCache{kind: kind}
		jobs.NamespaceCache, err = shard.NewNamespaceCache(replica, kind.New(), shard.NamespaceCacheOptions[client.Object]{
			Trim: func(obj client.Object) client.Object { return digestOf(kind.Wrap(obj)) },
			Select: func(ctx context.Context, namespace client.Object) (bool, error) {
				return jobs.served.Load() && c.selects(ctx, namespace), nil
			},
		})
		if err != nil {
			return nil, err
		}
		c.jobs[kind.GroupKind()] = jobs
		if kind.Native {
			jobs.served.Store(true)
		} else {
			custom.jobs = append(custom.jobs, jobs)
		}
	}
	return c, mgr.Add(custom)
}

func (c *caches) selectsNamed(ctx context.Context, name string) bool {
	namespace := control.MetadataOf("Namespace")
	return c.shared.Get(ctx, client.ObjectKey{Name: name}, namespace, client.UnsafeDisableDeepCopy) == nil && c.selects(ctx, namespace)
}

// selects reports whether a namespace may have queued Jobs. A cache that cannot tell yet sends an event
// once it can.
func (c *caches) selects(ctx context.Context, namespace client.Object) bool {
	if namespace.GetLabels()[v1alpha1.QueuedJobsLabel] == "true" {
		return true
	}
	var queues v1alpha1.LocalQueueList
	if c.shared.List(ctx, &queues, client.InNamespace(namespace.GetName()), client.Limit(1), client.UnsafeDisableDeepCopy) == nil && len(queues.Items) > 0 {
		return true
	}
	return len(c.workloadsIn(ctx, namespace.GetName())) > 0
}

// workloadsIn returns the cache's own objects, or none if it has not synced.
func (c *caches) workloadsIn(ctx context.Context, namespace string) []*v1alpha1.QueuedWorkload {
	workloads, _, _ := c.workloads.Snapshot(ctx, shard.NamespaceKey(namespace))
	return workloads
}

func (c *caches) reselect(namespace string) {
	for _, jobs := range c.jobs {
		jobs.Reselect(namespace)
	}
}
