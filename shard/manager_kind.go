package shard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// cachedKind is one kind in a sharded manager's cache.
type cachedKind struct {
	cache      *managerCache
	gvk        schema.GroupVersionKind
	empty      client.Object
	namespaced bool
	// shared means that the stock cache holds the objects, and that there are no feeds.
	shared bool
	// configs has the operator's settings by namespace. The empty name stands for all that are not named.
	configs map[string]cache.Config
	// life ends when the kind's informer is removed.
	life context.Context
	stop context.CancelFunc

	mu        sync.RWMutex // guards the fields below, and the feeds' own
	indexers  toolscache.Indexers
	feeds     map[string]*namespaceFeed
	listeners []*listener
}

func newCachedKind(c *managerCache, id kindID, namespaced bool) *cachedKind {
	k := &cachedKind{
		cache: c, gvk: id.gvk, empty: reflect.New(id.form.Elem()).Interface().(client.Object),
		namespaced: namespaced, shared: !namespaced || c.sharedKinds.Has(id.gvk.GroupKind()),
		configs:  configsByNamespace(c.opts, c.byObject[id.gvk], namespaced),
		indexers: toolscache.Indexers{}, feeds: map[string]*namespaceFeed{},
	}
	k.empty.GetObjectKind().SetGroupVersionKind(id.gvk)
	k.life, k.stop = context.WithCancel(c.life)
	return k
}

// configsByNamespace applies the defaults in the order that [cache.Options] documents.
func configsByNamespace(opts cache.Options, kind cache.ByObject, namespaced bool) map[string]cache.Config {
	if !namespaced {
		opts.DefaultNamespaces = nil
	}
	configs := maps.Clone(kind.Namespaces)
	if configs == nil {
		configs = maps.Clone(opts.DefaultNamespaces)
	}
	if len(configs) == 0 {
		configs, opts.DefaultNamespaces = map[string]cache.Config{cache.AllNamespaces: {}}, nil
	}
	for namespace, c := range configs {
		named := opts.DefaultNamespaces[namespace]
		c.LabelSelector = cmp.Or(c.LabelSelector, kind.Label, named.LabelSelector, opts.DefaultLabelSelector)
		c.FieldSelector = cmp.Or(c.FieldSelector, kind.Field, named.FieldSelector, opts.DefaultFieldSelector, fields.Everything())
		c.SyncPeriod = cmp.Or(c.SyncPeriod, kind.SyncPeriod, named.SyncPeriod, opts.SyncPeriod, new(stockSyncPeriod))
		for _, transform := range []toolscache.TransformFunc{kind.Transform, named.Transform, opts.DefaultTransform} {
			if c.Transform == nil {
				c.Transform = transform
			}
		}
		configs[namespace] = c
	}
	return configs
}

// configFor reports false if the operator's cache leaves the namespace out.
func (k *cachedKind) configFor(namespace string) (cache.Config, bool) {
	config, ok := k.configs[namespace]
	if !ok {
		config, ok = k.configs[cache.AllNamespaces]
	}
	return config, ok
}

// transformer keeps an object as it is if the transform fails, since dropping it would look like a deletion.
func (k *cachedKind) transformer(ctx context.Context, config cache.Config) func(client.Object) client.Object {
	return func(obj client.Object) client.Object {
		if partial, ok := obj.(*metav1.PartialObjectMetadata); ok {
			partial.SetGroupVersionKind(k.gvk) // A watch does not say of which kind it is the metadata.
		}
		if config.Transform == nil {
			return obj
		}
		result, err := config.Transform(obj)
		if transformed, ok := result.(client.Object); ok && err == nil {
			return transformed
		}
		log.FromContext(ctx).Error(err, "The cache's transform gave no object", "kind", k.gvk.Kind, "object", client.ObjectKeyFromObject(obj))
		return obj
	}
}

func (k *cachedKind) addIndexers(indexers toolscache.Indexers) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for name := range indexers {
		if k.indexers[name] != nil {
			return fmt.Errorf("indexer conflict: %s already has %q", k.gvk.Kind, name)
		}
	}
	maps.Copy(k.indexers, indexers)
	for _, feed := range k.feeds {
		if err := feed.objects.AddIndexers(indexers); err != nil {
			return err
		}
	}
	return nil
}

// publish needs mu held, at least for reading.
func (k *cachedKind) publish(e objectEvent) {
	for _, l := range k.listeners {
		l.push(e)
	}
}

// each visits the cached objects of some partitions, with mu held for reading.
func (k *cachedKind) each(partitions partition.Set, visit func(client.Object)) {
	shared := k.listShared()
	k.mu.RLock()
	defer k.mu.RUnlock()
	for _, item := range shared {
		if obj := item.(client.Object); partitions.Has(ownerKey(client.ObjectKeyFromObject(obj)).Partition()) {
			visit(obj)
		}
	}
	for _, feed := range k.feeds {
		if feed.current() && partitions.Has(feed.key.Partition()) {
			for _, item := range feed.objects.List() {
				visit(item.(client.Object))
			}
		}
	}
}

// listShared returns a shared kind's objects, unless nobody listens: the read would start an informer.
func (k *cachedKind) listShared() (items []runtime.Object) {
	k.mu.RLock()
	wanted := k.shared && len(k.listeners) > 0
	k.mu.RUnlock()
	if !wanted {
		return nil
	}
	list, err := listwatch.NewList(k.cache.opts.Scheme, k.empty)
	if err == nil {
		err = k.cache.stock.List(k.life, list, client.UnsafeDisableDeepCopy)
	}
	if err == nil {
		items, err = meta.ExtractList(list)
	}
	if err != nil && k.life.Err() == nil {
		k.cache.replica.mgr.GetLogger().Error(err, "Cannot resync gained partitions", "kind", k.gvk.Kind)
	}
	return items
}
