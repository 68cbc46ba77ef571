package shard

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// namespaceFeed holds one kind's objects in one namespace. Its kind's lock guards it.
//
// It answers reads only from a list that began in the present term. A watch that began earlier may not have
// shown the last owner's writes yet, and a reconciler would then make a child twice. While the key is only
// warming, the watch serves to see deletions, which no later list could show.
type namespaceFeed struct {
	kind    *cachedKind
	key     Key
	objects toolscache.Indexer // by name
	size    int32
	gauge   prometheus.Gauge
	warm    func()

	// term is nil while warming. listed is closed, and synced set, when its first list has been stored.
	term   *tenure
	began  time.Time
	listed chan struct{}
	synced bool
}

func nameKey(item any) (string, error) { return item.(client.Object).GetName(), nil }

// watch feeds one namespace until ctx ends or the kind is removed.
func (k *cachedKind) watch(ctx context.Context, key Key, warm func()) {
	config, wanted := k.configFor(key.Name)
	if !wanted {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(k.life, cancel)()
	watches := openWatches.WithLabelValues(k.gvk.GroupKind().String(), "namespace")
	watches.Inc()
	defer watches.Dec()

	source := listInTurn(&k.cache.lists, k.cache.replica, key, listwatch.Trimmed(k.cache.replica.client, k.empty, k.transformer(ctx, config),
		&client.ListOptions{Namespace: key.Name, LabelSelector: config.LabelSelector, FieldSelector: config.FieldSelector}))
	f := &namespaceFeed{kind: k, key: key, warm: warm, gauge: cachedObjects.WithLabelValues(k.gvk.GroupKind().String(), "namespace")}
	k.mu.Lock()
	f.objects = toolscache.NewIndexer(nameKey, maps.Clone(k.indexers))
	k.feeds[key.Name] = f
	k.mu.Unlock()

	tenures := k.cache.replica.tenures
	for ctx.Err() == nil {
		term := tenures.of(key)
		k.mu.Lock()
		f.term, f.began, f.listed, f.synced = term, time.Now(), make(chan struct{}), false
		k.mu.Unlock()
		stop := control.Go(ctx, func(ctx context.Context) { listwatch.Run(ctx, source, listwatch.Sink[client.Object](f)) })
		for gain := tenures.nextGain(); ctx.Err() == nil && tenures.of(key) == term; gain = tenures.nextGain() {
			select {
			case <-ctx.Done():
			case <-gain:
			}
		}
		stop()
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	if errors.Is(context.Cause(ctx), errUnwanted) {
		f.removeAllBut(nil) // The namespace is gone, and the watch may not have shown its last deletions.
	}
	f.resize(-f.size)
	delete(k.feeds, key.Name)
}

// current reports whether the feed holds the namespace as its owner may act on it.
func (f *namespaceFeed) current() bool { return f.synced && f.owned() }
func (f *namespaceFeed) owned() bool   { return f.term != nil && f.term.ctx.Err() == nil }

func (f *namespaceFeed) Replace(listed []client.Object, _ string) {
	defer f.warm()
	f.kind.mu.Lock()
	defer f.kind.mu.Unlock()
	names := make(sets.Set[string], len(listed))
	for _, obj := range listed {
		names.Insert(obj.GetName())
		f.put(obj)
	}
	f.removeAllBut(names)
	if !f.synced {
		f.synced = true
		close(f.listed)
	}
}

func (f *namespaceFeed) Put(obj client.Object) {
	f.kind.cache.replica.changes.count(f.key)
	f.kind.mu.Lock()
	defer f.kind.mu.Unlock()
	f.put(obj)
}

func (f *namespaceFeed) Delete(obj client.Object) {
	f.kind.cache.replica.changes.count(f.key)
	f.kind.mu.Lock()
	defer f.kind.mu.Unlock()
	if f.get(obj.GetName()) != nil {
		f.remove(objectEvent{before: obj})
	}
}

// The store's errors are those of nameKey, which has none.

func (f *namespaceFeed) get(name string) client.Object {
	item, _, _ := f.objects.GetByKey(name)
	obj, _ := item.(client.Object)
	return obj
}

func (f *namespaceFeed) put(obj client.Object) {
	before := f.get(obj.GetName())
	if before != nil && before.GetUID() != obj.GetUID() {
		f.remove(objectEvent{before: before, missed: true})
		before = nil
	}
	if before == nil {
		f.resize(1)
	}
	_ = f.objects.Update(obj)
	switch {
	case !f.owned():
	case !f.synced:
		f.kind.publish(objectEvent{after: obj, initial: true})
	default:
		f.kind.publish(objectEvent{before: before, after: obj})
	}
}

func (f *namespaceFeed) remove(e objectEvent) {
	_ = f.objects.Delete(e.before)
	f.resize(-1)
	f.kind.publish(e)
}

func (f *namespaceFeed) removeAllBut(kept sets.Set[string]) {
	for _, name := range f.objects.ListKeys() {
		if !kept.Has(name) {
			f.remove(objectEvent{before: f.get(name), missed: true})
		}
	}
}

func (f *namespaceFeed) resize(by int32) {
	f.size += by
	f.gauge.Add(float64(by))
}
