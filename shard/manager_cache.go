package shard

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// managerCache is a sharded manager's [cache.Cache]. It watches namespaced kinds in each of the shard's
// namespaces, and leaves the shared kinds, which every replica holds whole, to a stock cache.
type managerCache struct {
	replica     *Replica
	stock       cache.Cache
	opts        cache.Options
	byObject    map[schema.GroupVersionKind]cache.ByObject
	sharedKinds sets.Set[schema.GroupKind]
	lists       listTurns
	// life ends when the cache stops.
	life context.Context
	stop context.CancelFunc
	// scope is the partitions that the replica owns or is warming.
	scope atomic.Pointer[partition.Set]

	mu        sync.RWMutex // guards the fields below
	kinds     map[kindID]*cachedKind
	kindAdded chan struct{} // closed and replaced each time
}

// kindID keeps a kind's typed, unstructured and metadata forms apart.
type kindID struct {
	gvk  schema.GroupVersionKind
	form reflect.Type
}

func newManagerCache(config *rest.Config, opts cache.Options, shared []client.Object) (*managerCache, error) {
	c := &managerCache{
		opts: opts, byObject: map[schema.GroupVersionKind]cache.ByObject{}, sharedKinds: sets.New[schema.GroupKind](),
		kinds: map[kindID]*cachedKind{}, kindAdded: make(chan struct{}),
	}
	c.life, c.stop = context.WithCancel(context.Background())
	c.scope.Store(&partition.Set{})
	for obj, byObject := range opts.ByObject {
		gvk, err := apiutil.GVKForObject(obj, opts.Scheme)
		if err != nil {
			return nil, err
		}
		c.byObject[gvk] = byObject
	}
	for _, obj := range shared {
		gvk, err := apiutil.GVKForObject(obj, opts.Scheme)
		if err != nil {
			return nil, err
		}
		c.sharedKinds.Insert(gvk.GroupKind())
	}
	var err error
	c.stock, err = cache.New(config, opts)
	return c, err
}

// attach is apart from newManagerCache, since a Replica needs a manager, which needs its cache.
func (c *managerCache) attach(r *Replica) error {
	c.replica = r
	r.followers = append(r.followers, c)
	r.weighers = append(r.weighers, c.addWeights)
	r.subscribe(func(gained partition.Set) { c.replay(gained, func(k *cachedKind) bool { return k.shared }) })
	r.subscribe(c.lists.promote)
	_, err := ForEach(r, control.MetadataOf("Namespace"), Task{
		Key: func(req reconcile.Request) Key { return NamespaceKey(req.Name) },
		Run: c.watchNamespace,
	})
	return err
}

func (c *managerCache) rescope(scope partition.Set)        { c.scope.Store(&scope) }
func (c *managerCache) status() (warm, busy partition.Set) { return partition.Full(), partition.Set{} }

func (c *managerCache) Start(ctx context.Context) error {
	defer c.stop()
	return c.stock.Start(ctx)
}

// WaitForCacheSync does not wait for any namespace: until one is listed, its reads go to the server.
func (c *managerCache) WaitForCacheSync(ctx context.Context) bool {
	return c.stock.WaitForCacheSync(ctx)
}

func (c *managerCache) GetInformer(ctx context.Context, obj client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	if roleFrom(ctx) == roleUnsharded {
		return c.stock.GetInformer(ctx, obj, opts...)
	}
	k, err := c.kindOf(obj, true)
	if err != nil {
		return nil, err
	}
	if !k.shared {
		return namespacedInformer{k}, nil
	}
	informer, err := c.stock.GetInformer(ctx, obj, opts...)
	if err != nil || roleFrom(ctx) != roleSharded {
		return informer, err
	}
	return sharedInformer{informer, k}, nil
}

func (c *managerCache) GetInformerForKind(ctx context.Context, gvk schema.GroupVersionKind, opts ...cache.InformerGetOption) (cache.Informer, error) {
	obj, err := c.newTyped(gvk)
	if err != nil {
		return nil, err
	}
	return c.GetInformer(ctx, obj, opts...)
}

func (c *managerCache) newTyped(gvk schema.GroupVersionKind) (client.Object, error) {
	typed, err := c.opts.Scheme.New(gvk)
	if err != nil {
		return nil, err
	}
	obj, ok := typed.(client.Object)
	if !ok {
		return nil, fmt.Errorf("a %T has no metadata", typed)
	}
	return obj, nil
}

func (c *managerCache) RemoveInformer(ctx context.Context, obj client.Object) error {
	gvk, err := apiutil.GVKForObject(obj, c.opts.Scheme)
	if err != nil {
		return err
	}
	id := kindID{gvk, reflect.TypeOf(obj)}
	c.mu.Lock()
	if k := c.kinds[id]; k != nil {
		k.stop()
		delete(c.kinds, id)
	}
	c.mu.Unlock()
	return c.stock.RemoveInformer(ctx, obj)
}

func (c *managerCache) IndexField(ctx context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	k, err := c.kindOf(obj, true)
	if err != nil {
		return err
	}
	if k.shared {
		if err := c.stock.IndexField(ctx, obj, field, extract); err != nil {
			return err
		}
	}
	return k.addIndexers(toolscache.Indexers{fieldIndex(field): func(item any) ([]string, error) { return extract(item.(client.Object)), nil }})
}

// kindOf returns obj's kind. If watch is set, the first call has the kind watched from then on.
func (c *managerCache) kindOf(obj client.Object, watch bool) (*cachedKind, error) {
	gvk, err := apiutil.GVKForObject(obj, c.opts.Scheme)
	if err != nil {
		return nil, err
	}
	id := kindID{gvk, reflect.TypeOf(obj)}
	c.mu.RLock()
	k := c.kinds[id]
	c.mu.RUnlock()
	if k != nil {
		return k, nil
	}
	if !watch {
		return nil, &cache.ErrResourceNotCached{GVK: gvk}
	}
	namespaced, err := apiutil.IsGVKNamespaced(gvk, c.opts.Mapper)
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kinds[id] == nil {
		c.kinds[id] = newCachedKind(c, id, namespaced)
		close(c.kindAdded)
		c.kindAdded = make(chan struct{})
	}
	return c.kinds[id], nil
}

func (c *managerCache) allKinds() (kinds []*cachedKind, added <-chan struct{}) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.kinds)), c.kindAdded
}

// watchNamespace watches every sharded kind in one namespace, those that are added later too.
func (c *managerCache) watchNamespace(ctx context.Context, key Key, warm func()) {
	var running, listing sync.WaitGroup
	defer running.Wait()
	watched := sets.New[*cachedKind]()
	for first := true; ctx.Err() == nil; first = false {
		kinds, added := c.allKinds()
		for _, k := range kinds {
			if k.shared || watched.Has(k) {
				continue
			}
			watched.Insert(k)
			listed := func() {}
			if first {
				listing.Add(1)
				listed = sync.OnceFunc(listing.Done)
			}
			running.Go(func() { defer listed(); k.watch(ctx, key, listed) })
		}
		if first {
			running.Go(func() {
				if listing.Wait(); ctx.Err() == nil {
					warm()
				}
			})
		}
		select {
		case <-ctx.Done():
		case <-added:
		}
	}
}

func (c *managerCache) addWeights(weights *handover.Weights) {
	kinds, _ := c.allKinds()
	for _, k := range kinds {
		k.mu.RLock()
		for _, feed := range k.feeds {
			weights[feed.key.Partition()] += watchWeight + feed.size
		}
		k.mu.RUnlock()
	}
}
