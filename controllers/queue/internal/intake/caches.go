package intake

import (
	"context"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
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
	// served is false while the hub lacks the kind's CRD, and then nothing is watched.
	served atomic.Bool
}

func newCaches(mgr manager.Manager, replica *shard.Replica, kinds jobkind.Registry) (*caches, error) {
	workloads, err := workloadcache.ByNamespace(replica)
	if err != nil {
		return nil, err
	}
	api, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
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
		} else if err := mgr.Add(discoverer{jobs, api.RESTClient()}); err != nil {
			return nil, err
		}
	}
	return c, nil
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

// discoverer starts and stops a kind's watches as its CRD comes and goes.
type discoverer struct {
	jobs *jobCache
	api  rest.Interface
}

func (d discoverer) Start(ctx context.Context) error {
	logger := log.FromContext(ctx).WithValues("kind", d.jobs.kind.String())
	for first := true; ; first = false {
		switch served, err := d.ask(ctx); {
		case err != nil:
			logger.V(1).Info("Cannot tell whether the hub serves a job kind", "err", err)
		case d.jobs.served.Swap(served) == served && !first:
		case served:
			logger.Info("Queueing a job kind")
			d.jobs.Reselect()
		default:
			logger.Info("Waiting for the hub to serve a job kind; is its CRD installed, with this spelling?",
				"resource", d.jobs.kind.GroupVersionResource().Resource)
			d.jobs.Reselect()
		}
		if !notify.Sleep(ctx.Done(), discoveryInterval) {
			return nil
		}
	}
}

func (d discoverer) ask(ctx context.Context) (bool, error) {
	gvk, resource := d.jobs.kind.GroupVersionKind, d.jobs.kind.GroupVersionResource().Resource
	var list metav1.APIResourceList
	err := d.api.Get().AbsPath("/apis", gvk.Group, gvk.Version).Timeout(discoveryTimeout).Do(ctx).Into(&list)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool {
		return r.Name == resource && r.Kind == gvk.Kind && r.Namespaced
	}), err
}
