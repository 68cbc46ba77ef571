package shard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Cache holds the objects of one kind that belong to the keys which a replica owns or is warming.
// The API server sends it no others. It is a [client.Reader] for that kind, whose reads fail with
// [ErrNotSynced] or [ErrNotOwned] rather than return a partial result.
type Cache[T client.Object] struct {
	replica *Replica
	gvk     schema.GroupVersionKind
	store   *store[T]
	feed    feed

	mu          sync.Mutex // guards subscribers
	subscribers []func(change[T])
}

// feed is the way in which a cache is filled.
type feed interface {
	// covers fails unless the store is known to hold all the shard's objects in namespace, or in
	// every namespace if that is empty. It is called with the store's lock held.
	covers(ctx context.Context, namespace string) error
	// explain says why the store has no version for key. It returns nil if key has no objects.
	explain(ctx context.Context, key Key) error
}

var _ client.Reader = (*Cache[client.Object])(nil)

// newCache names the cache in metrics by its kind and by how it is split.
func newCache[T client.Object](r *Replica, kind T, by string, keyOf func(T) Key) (*Cache[T], error) {
	gvk, err := apiutil.GVKForObject(kind, r.mgr.GetScheme())
	if err != nil {
		return nil, err
	}
	c := &Cache[T]{replica: r, gvk: gvk, store: newStore(keyOf, cachedObjects.WithLabelValues(gvk.GroupKind().String(), by))}
	r.weighers = append(r.weighers, c.store.addWeights)
	return c, nil
}

// Snapshot returns key's objects, in no order, and a resourceVersion that they are no older than.
// The objects are the cache's own, and must not be changed.
func (c *Cache[T]) Snapshot(ctx context.Context, key Key) (objects []T, resourceVersion string, err error) {
	c.store.mu.RLock()
	if resourceVersion = c.store.version(key); resourceVersion != "" {
		objects = slices.Collect(maps.Values(c.store.byKey[key]))
	}
	c.store.mu.RUnlock()
	if resourceVersion == "" {
		err = c.feed.explain(ctx, key)
	}
	return objects, resourceVersion, err
}

// Get copies one object into obj.
func (c *Cache[T]) Get(ctx context.Context, name client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	if _, ok := obj.(T); !ok {
		return fmt.Errorf("the cache of %s cannot fill a %T", c.gvk.Kind, obj)
	}
	c.store.mu.RLock()
	held, found := c.store.objects[name]
	err := c.feed.covers(ctx, name.Namespace)
	c.store.mu.RUnlock()
	if found {
		reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(held.DeepCopyObject()).Elem())
		return nil
	}
	if err = c.diagnose(ctx, name.Namespace, err); err != nil {
		return err
	}
	return apierrors.NewNotFound(schema.GroupResource{Group: c.gvk.Group, Resource: strings.ToLower(c.gvk.Kind)}, name.Name)
}

// List copies into list the objects of owned keys that match a namespace and a label selector.
func (c *Cache[T]) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	options := (&client.ListOptions{LabelSelector: labels.Everything()}).ApplyOptions(opts)
	if options.FieldSelector != nil || options.Limit != 0 || options.Continue != "" {
		return errors.New("a shard's cache selects by namespace and labels only")
	}
	owned := c.replica.tenures.partitions()

	var items []runtime.Object
	c.store.mu.RLock()
	err := c.feed.covers(ctx, options.Namespace)
	candidates := c.store.objects
	if inNamespace, ok := c.store.byKey[NamespaceKey(options.Namespace)]; ok {
		candidates = inNamespace
	}
	for name, obj := range candidates {
		if (options.Namespace == "" || name.Namespace == options.Namespace) &&
			options.LabelSelector.Matches(labels.Set(obj.GetLabels())) && owned.Has(c.store.keyOf(obj).Partition()) {
			items = append(items, obj)
		}
	}
	c.store.mu.RUnlock()

	if err = c.diagnose(ctx, options.Namespace, err); err != nil {
		return err
	}
	for i := range items {
		items[i] = items[i].DeepCopyObject()
	}
	return meta.SetList(list, items)
}

// errUnwatched is how a feed asks for explain to be called once the store's lock is released.
var errUnwatched = errors.New("namespace not in the store")

func (c *Cache[T]) diagnose(ctx context.Context, namespace string, err error) error {
	if errors.Is(err, errUnwatched) {
		return c.feed.explain(ctx, NamespaceKey(namespace))
	}
	return err
}

// update changes the store under its lock, and then tells the subscribers.
func (c *Cache[T]) update(apply func(*store[T]) []change[T]) {
	c.store.mu.Lock()
	changes := apply(c.store)
	c.store.mu.Unlock()

	c.mu.Lock()
	subscribers := c.subscribers
	c.mu.Unlock()
	for _, change := range changes {
		for _, deliver := range subscribers {
			deliver(change)
		}
	}
}
