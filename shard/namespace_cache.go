package shard

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=list;watch

// watchWeight stands for a watch's goroutines and buffers.
const watchWeight = 5

// NamespaceCacheOptions narrow what a [NamespaceCache] holds.
type NamespaceCacheOptions[T client.Object] struct {
	// Select, if set, says which namespaces to watch, given their metadata. See [Task.Select].
	Select func(ctx context.Context, namespace client.Object) (bool, error)
	// Trim, if set, returns what to keep of an object: at least its name, namespace, UID and
	// resourceVersion. It may change its argument.
	Trim func(T) T
}

// NamespaceCache is a [Cache] with one watch for each namespace of the shard. It suits kinds that
// users write, as it relies on no label.
type NamespaceCache[T client.Object] struct {
	*Cache[T]
	kind    T
	trim    func(T) T
	tasks   *Tasks
	lists   listTurns
	watches prometheus.Gauge
}

// NewNamespaceCache caches the objects of kind under their namespaces' keys.
func NewNamespaceCache[T client.Object](r *Replica, kind T, opts NamespaceCacheOptions[T]) (*NamespaceCache[T], error) {
	const by = "namespace"
	cache, err := newCache(r, kind, by, func(obj T) Key { return NamespaceKey(obj.GetNamespace()) })
	if err != nil {
		return nil, err
	}
	c := &NamespaceCache[T]{
		Cache: cache, kind: kind, trim: opts.Trim,
		watches: openWatches.WithLabelValues(cache.gvk.GroupKind().String(), by),
	}
	cache.feed = c
	r.subscribe(c.lists.promote)

	c.tasks, err = ForEach(r, control.MetadataOf("Namespace"), Task{
		Key:    func(req reconcile.Request) Key { return NamespaceKey(req.Name) },
		Select: opts.Select,
		Run:    c.watch,
		Weight: watchWeight,
	})
	return c, err
}

// Reselect has Select asked again about the named namespaces, or with no name about all.
func (c *NamespaceCache[T]) Reselect(namespaces ...string) {
	names := make([]client.ObjectKey, len(namespaces))
	for i, namespace := range namespaces {
		names[i].Name = namespace
	}
	c.tasks.Reselect(names...)
}

func (c *NamespaceCache[T]) watch(ctx context.Context, key Key, warm func()) {
	c.watches.Inc()
	defer c.watches.Dec()
	defer c.update(func(s *store[T]) []change[T] { s.forget(key); return nil })

	source := listwatch.Trimmed(c.replica.client, c.kind, c.trim, client.InNamespace(key.Name))
	listwatch.Run(ctx, listInTurn(&c.lists, c.replica, key, stretchWatches(source)), namespaceSink[T]{c.Cache, key, warm})
}

func stretchWatches[T client.Object](source listwatch.Source[T]) listwatch.Source[T] {
	start := source.Watch
	source.Watch = func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
		opts.TimeoutSeconds = new(watchStretch * ptr.Deref(opts.TimeoutSeconds, 0))
		return start(ctx, opts)
	}
	return source
}

func (c *NamespaceCache[T]) covers(_ context.Context, namespace string) error {
	if namespace != "" {
		if c.store.version(NamespaceKey(namespace)) == "" {
			return errUnwatched
		}
		return nil
	}
	if warm, _ := c.tasks.status(); !c.replica.tenures.partitions().Minus(warm).Empty() {
		return fmt.Errorf("%s: %w", c.gvk.Kind, ErrNotSynced)
	}
	return nil
}

func (c *NamespaceCache[T]) explain(ctx context.Context, key Key) error {
	if !c.replica.Owns(key) {
		return fmt.Errorf("%s: %w", key, ErrNotOwned)
	}
	switch _, wanted, err := c.tasks.wants(ctx, client.ObjectKey{Name: key.Name}); {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case !wanted:
		return fmt.Errorf("the cache of %s does not select namespace %q", c.gvk.Kind, key.Name)
	}
	return fmt.Errorf("%s in %s: %w", c.gvk.Kind, key, ErrNotSynced)
}

type namespaceSink[T client.Object] struct {
	cache *Cache[T]
	key   Key
	warm  func()
}

func (n namespaceSink[T]) Replace(listed []T, version string) {
	n.cache.update(func(s *store[T]) []change[T] {
		s.keyVersions[n.key] = version
		return s.replace(s.byKey[n.key], listed)
	})
	n.warm()
}

func (n namespaceSink[T]) Put(obj T) {
	n.cache.replica.changes.count(n.key)
	n.cache.update(func(s *store[T]) []change[T] {
		s.keyVersions[n.key] = obj.GetResourceVersion()
		return []change[T]{s.put(obj)}
	})
}

func (n namespaceSink[T]) Delete(obj T) {
	n.cache.replica.changes.count(n.key)
	n.cache.update(func(s *store[T]) []change[T] {
		s.keyVersions[n.key] = obj.GetResourceVersion()
		return []change[T]{s.remove(client.ObjectKeyFromObject(obj))}
	})
}

func (n namespaceSink[T]) UpdateResourceVersion(version string) {
	n.cache.update(func(s *store[T]) []change[T] {
		s.keyVersions[n.key] = version
		return nil
	})
}
