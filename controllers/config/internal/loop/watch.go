package loop

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/shard"
)

// Watch keeps a value for each object of a collection, and says when they may be out of date.
type Watch[V any] struct {
	wake notify.Signal
	stop func()

	mu     sync.Mutex // guards the fields below
	values map[client.ObjectKey]V
	err    error
}

// StartWatch follows source until Stop, and raises wake on each change.
func StartWatch[T client.Object, V any](ctx context.Context, source listwatch.Source[T], convert func(T) V, wake notify.Signal) *Watch[V] {
	w := &Watch[V]{wake: wake, err: shard.ErrNotSynced}
	inner := source
	source.List = func(ctx context.Context) ([]T, string, error) {
		ctx, cancel := context.WithTimeout(ctx, passTimeout)
		defer cancel()
		objects, version, err := inner.List(ctx)
		if err != nil {
			w.setError(err)
		}
		return objects, version, err
	}
	source.Watch = func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
		events, err := inner.Watch(ctx, opts)
		w.setError(err)
		return events, err
	}
	sink := listwatch.Into(&w.values, convert, w.change)
	// Errors go to the caller of Values. The watch would log what a worker sent, word for word.
	w.stop = control.Go(log.IntoContext(ctx, logr.Discard()), func(ctx context.Context) { listwatch.Run(ctx, source, sink) })
	return w
}

// Stop returns once the watch has ended. It accepts a nil Watch.
func (w *Watch[V]) Stop() {
	if w != nil {
		w.stop()
	}
}

// Values returns the whole collection, in no order, or else why it cannot: [shard.ErrNotSynced] until
// the first answer, and later the error of the last list or watch.
func (w *Watch[V]) Values() ([]V, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return nil, w.err
	}
	return slices.Collect(maps.Values(w.values)), nil
}

func (w *Watch[V]) setError(err error) { w.change(func() { w.err = err }) }

func (w *Watch[V]) change(edit func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit()
	w.wake.Raise()
}
