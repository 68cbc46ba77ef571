package shard

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// objectEvent is a creation if before is nil, and a deletion if after is.
type objectEvent struct {
	before, after client.Object
	// initial marks a creation that is only news to this replica.
	initial bool
	// missed marks a deletion that was inferred, so that before may be stale.
	missed bool
}

// listener gives one handler the events of owned keys, on a goroutine of its own so that it delays no watch.
type listener struct {
	// ResourceEventHandlerRegistration is the stock informer's for a shared kind.
	toolscache.ResourceEventHandlerRegistration
	kind    *cachedKind
	handler toolscache.ResourceEventHandler
	wake    notify.Signal
	stop    context.CancelFunc

	mu      sync.Mutex // guards pending
	pending []objectEvent
}

// listen starts a listener, which sees every object again each resync unless that is zero.
func (k *cachedKind) listen(handler toolscache.ResourceEventHandler, resync time.Duration) *listener {
	ctx, stop := context.WithCancel(k.life)
	l := &listener{ResourceEventHandlerRegistration: synced{}, kind: k, handler: handler, wake: notify.New(), stop: stop}
	k.mu.Lock()
	k.listeners = append(k.listeners, l)
	k.mu.Unlock()
	go l.run(ctx, resync)
	return l
}

func (k *cachedKind) unlisten(registration toolscache.ResourceEventHandlerRegistration) (*listener, error) {
	l, ok := registration.(*listener)
	if !ok {
		return nil, errors.New("the registration is not from this informer")
	}
	l.stop()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.listeners = slices.DeleteFunc(k.listeners, func(other *listener) bool { return other == l })
	return l, nil
}

func (l *listener) push(e objectEvent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, e)
	l.wake.Raise()
}

func (l *listener) run(ctx context.Context, resync time.Duration) {
	due := time.Tick(resync)
	for {
		select {
		case <-ctx.Done():
			return
		case <-due:
			l.kind.each(partition.Full(), func(obj client.Object) { l.push(objectEvent{before: obj, after: obj}) })
		case <-l.wake:
			// All listeners deliver at the same instants, so that changes to several kinds share a reconcile too.
			if !notify.Sleep(ctx.Done(), time.Until(time.Now().Truncate(gatherEvents).Add(gatherEvents))) {
				return
			}
			l.mu.Lock()
			events := l.pending
			l.pending = nil
			l.mu.Unlock()
			for _, e := range events {
				l.deliver(e)
			}
		}
	}
}

func (l *listener) deliver(e objectEvent) {
	switch {
	case e.after == nil && e.missed:
		l.handler.OnDelete(toolscache.DeletedFinalStateUnknown{Key: toolscache.MetaObjectToName(e.before).String(), Obj: e.before})
	case e.after == nil:
		l.handler.OnDelete(e.before)
	case !l.kind.cache.replica.Owns(ownerKey(client.ObjectKeyFromObject(e.after))):
		// Its owner is given the object on gaining the key.
	case e.before == nil:
		l.handler.OnAdd(e.after, e.initial)
	default:
		l.handler.OnUpdate(e.before, e.after)
	}
}

// synced says that there is nothing to wait for.
type synced struct{}

var closed = func() <-chan struct{} { c := make(chan struct{}); close(c); return c }()

func (synced) HasSynced() bool                          { return true }
func (synced) HasSyncedChecker() toolscache.DoneChecker { return synced{} }
func (synced) Name() string                             { return "shard" }
func (synced) Done() <-chan struct{}                    { return closed }

// namespacedInformer gives the events of the shard's namespaces. Gaining one shows its objects as created,
// and losing one shows nothing. It counts as synced at once, since no read depends on that.
type namespacedInformer struct{ kind *cachedKind }

func (i namespacedInformer) HasSynced() bool                          { return true }
func (i namespacedInformer) HasSyncedChecker() toolscache.DoneChecker { return synced{} }
func (i namespacedInformer) IsStopped() bool                          { return i.kind.life.Err() != nil }

func (i namespacedInformer) AddIndexers(indexers toolscache.Indexers) error {
	return i.kind.addIndexers(indexers)
}

func (i namespacedInformer) AddEventHandler(h toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(h, toolscache.HandlerOptions{})
}

func (i namespacedInformer) AddEventHandlerWithResyncPeriod(h toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(h, toolscache.HandlerOptions{ResyncPeriod: &period})
}

func (i namespacedInformer) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, opts toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	var resync time.Duration
	for _, config := range i.kind.configs {
		resync = control.Sooner(resync, *config.SyncPeriod)
	}
	l := i.kind.listen(h, ptr.Deref(opts.ResyncPeriod, resync))
	i.kind.each(partition.Full(), func(obj client.Object) { l.push(objectEvent{after: obj, initial: true}) })
	return l, nil
}

func (i namespacedInformer) RemoveEventHandler(registration toolscache.ResourceEventHandlerRegistration) error {
	_, err := i.kind.unlisten(registration)
	return err
}

// sharedInformer is a stock informer as a sharded controller sees it: each event is handled by its object's owner.
type sharedInformer struct {
	cache.Informer
	kind *cachedKind
}

func (i sharedInformer) AddEventHandler(h toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(h, toolscache.HandlerOptions{})
}

func (i sharedInformer) AddEventHandlerWithResyncPeriod(h toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(h, toolscache.HandlerOptions{ResyncPeriod: &period})
}

func (i sharedInformer) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, opts toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	l := i.kind.listen(h, 0)
	registration, err := i.Informer.AddEventHandlerWithOptions(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(item any, initial bool) { l.push(objectEvent{after: item.(client.Object), initial: initial}) },
		UpdateFunc: func(before, after any) {
			l.push(objectEvent{before: before.(client.Object), after: after.(client.Object)})
		},
		DeleteFunc: func(item any) {
			tombstone, missed := item.(toolscache.DeletedFinalStateUnknown)
			if missed {
				item = tombstone.Obj
			}
			// The next owner handles a deletion too, as the last may be letting go.
			if obj, ok := item.(client.Object); ok && i.kind.cache.scope.Load().Has(ownerKey(client.ObjectKeyFromObject(obj)).Partition()) {
				l.push(objectEvent{before: obj, missed: missed})
			}
		},
	}, opts)
	if err != nil {
		_, _ = i.kind.unlisten(l)
		return nil, err
	}
	l.ResourceEventHandlerRegistration = registration
	return l, nil
}

func (i sharedInformer) RemoveEventHandler(registration toolscache.ResourceEventHandlerRegistration) error {
	l, err := i.kind.unlisten(registration)
	if err != nil {
		return err
	}
	return i.Informer.RemoveEventHandler(l.ResourceEventHandlerRegistration)
}
