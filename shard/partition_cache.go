package shard

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// PartitionCacheOptions say how a kind is labelled.
type PartitionCacheOptions[T client.Object] struct {
	// Key gives an object's key.
	Key func(T) Key
	// Label names the label in which the objects' writer keeps that key's partition, in decimal.
	Label string
	// Trim is as in [NamespaceCacheOptions], and must also keep what Key reads.
	Trim func(T) T
}

// NewPartitionCache caches a kind with a single watch that selects the shard's partitions by label.
// It suits kinds that only the fleet writes. Controllers that ask for the same kind and label share
// one cache, which has the first one's options.
func NewPartitionCache[T client.Object](r *Replica, kind T, opts PartitionCacheOptions[T]) (*Cache[T], error) {
	return newPartitionCache(r, kind, metav1.NamespaceAll, opts)
}

func newPartitionCache[T client.Object](r *Replica, kind T, namespace string, opts PartitionCacheOptions[T]) (*Cache[T], error) {
	if opts.Key == nil {
		return nil, errors.New("a partition cache needs Key")
	}
	if problems := validation.IsQualifiedName(opts.Label); len(problems) > 0 {
		return nil, fmt.Errorf("partition label %q is not valid: %s", opts.Label, strings.Join(problems, "; "))
	}
	cache, err := newCache(r, kind, opts.Label, opts.Key)
	if err != nil {
		return nil, err
	}
	for _, other := range r.followers {
		if f, ok := other.(*partitionFeed[T]); ok && f.label == opts.Label && f.cache.gvk == cache.gvk {
			return f.cache, nil
		}
	}
	f := &partitionFeed[T]{
		cache: cache, label: opts.Label, wake: notify.New(), abortList: func() {},
		watches: openWatches.WithLabelValues(cache.gvk.GroupKind().String(), opts.Label),
		source: func(partitions partition.Set) listwatch.Source[T] {
			return listwatch.Trimmed(r.client, kind, opts.Trim, client.InNamespace(namespace), selectPartitions(opts.Label, partitions))
		},
	}
	cache.feed = f
	r.followers = append(r.followers, f)
	return cache, nil
}

func selectPartitions(label string, partitions partition.Set) client.ListOption {
	values := make([]string, 0, partitions.Len())
	for p := range partitions.All() {
		values = append(values, strconv.Itoa(p))
	}
	requirement, err := labels.NewRequirement(label, selection.In, values)
	if err != nil {
		panic(err) // The label was checked, and no caller passes an empty set.
	}
	return client.MatchingLabelsSelector{Selector: labels.NewSelector().Add(*requirement)}
}

// partitionFeed moves one watch from set to set without listing a partition twice.
type partitionFeed[T client.Object] struct {
	cache   *Cache[T]
	label   string
	source  func(partition.Set) listwatch.Source[T]
	watches prometheus.Gauge
	wake    notify.Signal

	mu        sync.Mutex // guards the fields below
	scope     partition.Set
	watched   partition.Set // listed, and in the watch's selector
	listing   partition.Set
	abortList context.CancelFunc
}

func (f *partitionFeed[T]) rescope(scope partition.Set) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.scope.Minus(scope).Empty() {
		f.abortList() // A release must not wait for a list.
	}
	f.scope = scope
	f.wake.Raise()
}

func (f *partitionFeed[T]) status() (warm, busy partition.Set) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.watched, f.watched.Union(f.listing)
}

func (f *partitionFeed[T]) run(ctx context.Context) {
	stopWatch := func() {}
	defer func() { stopWatch() }()
	for ctx.Err() == nil {
		listCtx, abort := context.WithCancel(ctx)
		f.mu.Lock()
		next, gained := f.scope, f.scope.Minus(f.watched)
		if !f.watched.Minus(next).Empty() {
			// Let go first, and list in the next round.
			next, gained = next.Minus(gained), partition.Set{}
			f.wake.Raise()
		}
		f.listing, f.abortList = gained, abort
		unchanged := next == f.watched
		f.mu.Unlock()

		// The partitions that stay keep their watch while the gained ones are listed.
		listed, version, err := f.list(listCtx, gained)
		if err == nil && !unchanged {
			stopWatch()
			f.cache.update(func(s *store[T]) []change[T] { return s.reshape(next, gained, listed, version) })
			stopWatch = f.watch(ctx, next)
		} else if err != nil && listCtx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot list gained partitions", "kind", f.cache.gvk.Kind)
			time.AfterFunc(errorRetry, f.wake.Raise)
		}
		abort()

		f.mu.Lock()
		if f.listing = (partition.Set{}); err == nil {
			f.watched = next
		}
		f.mu.Unlock()
		f.cache.replica.progress.Raise()
		f.wake.Wait(ctx.Done())
	}
}

func (f *partitionFeed[T]) list(ctx context.Context, partitions partition.Set) ([]T, string, error) {
	if partitions.Empty() {
		return nil, "", nil
	}
	return f.source(partitions).List(ctx)
}

// watch resumes from the oldest version in the store, and lists only if the server cannot.
func (f *partitionFeed[T]) watch(ctx context.Context, partitions partition.Set) (stop func()) {
	if partitions.Empty() {
		return func() {}
	}
	sink := &partitionSink[T]{cache: f.cache, partitions: partitions}
	source := sink.resuming(f.source(partitions))

	return control.Go(ctx, func(ctx context.Context) {
		f.watches.Inc()
		defer f.watches.Dec()
		listwatch.Run(ctx, source, sink)
	})
}

// covers cannot know the key of an object that it lacks. It takes the caller's own partition, so
// that a gain does not pause the others.
func (f *partitionFeed[T]) covers(ctx context.Context, _ string) error {
	needed := f.cache.replica.tenures.partitions()
	if t := tenureFrom(ctx); t != nil {
		needed = partition.Of(t.partition)
	}
	for p := range needed.All() {
		if f.cache.store.partitionVersions[p] == "" {
			return fmt.Errorf("%s in partition %d: %w", f.cache.gvk.Kind, p, ErrNotSynced)
		}
	}
	return nil
}

func (f *partitionFeed[T]) explain(_ context.Context, key Key) error {
	if !f.cache.replica.Owns(key) {
		return fmt.Errorf("%s: %w", key, ErrNotOwned)
	}
	return fmt.Errorf("%s of %s: %w", f.cache.gvk.Kind, key, ErrNotSynced)
}
