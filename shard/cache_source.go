package shard

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// Source gives h the changes to objects of owned keys. When a key is gained its objects arrive as
// created, as from an informer's first list; when it is lost nothing arrives, as they still exist. The handler runs on the watch's
// goroutine, so it must be quick, and must not change the objects.
func (c *Cache[T]) Source(h handler.TypedEventHandler[T, reconcile.Request], predicates ...predicate.TypedPredicate[T]) source.Source {
	return &cacheSource[T]{cache: c, handler: h, filter: predicate.And(predicates...)}
}

type cacheSource[T client.Object] struct {
	cache   *Cache[T]
	handler handler.TypedEventHandler[T, reconcile.Request]
	filter  predicate.TypedPredicate[T]
}

func (s *cacheSource[T]) String() string { return "shard of " + s.cache.gvk.Kind }

// Start misses nothing: a change is stored before ownership is checked, and a gain is recorded
// before the store is replayed.
func (s *cacheSource[T]) Start(ctx context.Context, q queue) error {
	s.cache.mu.Lock()
	s.cache.subscribers = append(s.cache.subscribers, func(c change[T]) { s.deliver(ctx, q, c) })
	s.cache.mu.Unlock()
	s.cache.replica.subscribe(func(gained partition.Set) { s.replay(ctx, q, gained) })
	s.replay(ctx, q, s.cache.replica.tenures.partitions())
	return nil
}

func (s *cacheSource[T]) replay(ctx context.Context, q queue, partitions partition.Set) {
	var objects []T
	store := s.cache.store
	store.mu.RLock()
	for key, held := range store.byKey {
		if partitions.Has(key.Partition()) {
			for _, obj := range held {
				objects = append(objects, obj)
			}
		}
	}
	store.mu.RUnlock()
	for _, obj := range objects {
		e := event.TypedCreateEvent[T]{Object: obj, IsInInitialList: true}
		if s.cache.replica.Owns(store.keyOf(obj)) && s.filter.Create(e) {
			s.handler.Create(ctx, e, q)
		}
	}
}

func (s *cacheSource[T]) deliver(ctx context.Context, q queue, c change[T]) {
	owns := func(obj T) bool { return s.cache.replica.Owns(s.cache.store.keyOf(obj)) }
	was, is := c.existed && owns(c.before), c.exists && owns(c.after)

	// After a relist, one name may stand for a different object.
	if was && is && c.before.GetUID() == c.after.GetUID() {
		if e := (event.TypedUpdateEvent[T]{ObjectOld: c.before, ObjectNew: c.after}); s.filter.Update(e) {
			s.handler.Update(ctx, e, q)
		}
		return
	}
	if e := (event.TypedDeleteEvent[T]{Object: c.before}); was && s.filter.Delete(e) {
		s.handler.Delete(ctx, e, q)
	}
	if e := (event.TypedCreateEvent[T]{Object: c.after}); is && s.filter.Create(e) {
		s.handler.Create(ctx, e, q)
	}
}
