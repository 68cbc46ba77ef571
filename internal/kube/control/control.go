// Package control is the wiring that the fleet's control loops share.
package control

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

const (
	// BatchDelay lets events that come together be handled together.
	BatchDelay = 20 * time.Millisecond

	parallelWrites = 16
)

// Queue is a controller's work queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Request returns the request for a cluster-scoped name.
func Request(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
}

// Options caps the backoff far below controller-runtime's default, as users' work may be waiting.
func Options(workers int) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](BatchDelay, 10*time.Second),
	}
}

// OnChange calls changed for every event. before is nil for a creation or a deletion.
func OnChange[T client.Object](changed func(before, obj T, q Queue)) handler.TypedEventHandler[T, reconcile.Request] {
	var none T
	return handler.TypedFuncs[T, reconcile.Request]{
		CreateFunc: func(_ context.Context, e event.TypedCreateEvent[T], q Queue) { changed(none, e.Object, q) },
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[T], q Queue) { changed(e.ObjectOld, e.ObjectNew, q) },
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[T], q Queue) { changed(none, e.Object, q) },
	}
}

// InParallel writes a few items at a time, and returns an error or nil for each.
func InParallel[T any](items []T, write func(T) error) []error {
	errs := make([]error, len(items))
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for i, item := range items {
		writes.Go(func() error { errs[i] = write(item); return nil })
	}
	_ = writes.Wait()
	return errs
}

// MetadataOf is [listwatch.Metadata] for a core kind.
func MetadataOf(kind string) *metav1.PartialObjectMetadata {
	return listwatch.Metadata(corev1.SchemeGroupVersion.WithKind(kind))
}

// Find returns into, filled, or nil if there is no such object.
func Find[T client.Object](ctx context.Context, reader client.Reader, name client.ObjectKey, into T, opts ...client.GetOption) (found T, err error) {
	if err := reader.Get(ctx, name, into, opts...); err != nil {
		return found, client.IgnoreNotFound(err)
	}
	return into, nil
}

// Untrack has the update of obj clear its managedFields, after which the API server keeps none. For a kind that
// only the fleet writes, they tell nothing, and are costly to compute, store and send.
func Untrack(obj metav1.Object) { obj.SetManagedFields([]metav1.ManagedFieldsEntry{{}}) }

// Sooner returns the shorter of two delays, where zero means never.
func Sooner(a, b time.Duration) time.Duration {
	if b > 0 && (a == 0 || b < a) {
		return b
	}
	return a
}

// DurationOr returns an optional field's value.
func DurationOr(d *metav1.Duration, fallback time.Duration) time.Duration {
	if d == nil {
		return fallback
	}
	return d.Duration
}

// WithoutManagedFields trims an object for a cache.
func WithoutManagedFields[T client.Object](obj T) T {
	obj.SetManagedFields(nil)
	return obj
}

// Go runs a goroutine until ctx ends or stop is called. stop waits for it, and may be called again.
func Go(ctx context.Context, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	return func() { cancel(); running.Wait() }
}

// Retry calls try until it succeeds, and logs each failure under message. It reports false if ctx ends first.
func Retry(ctx context.Context, pause time.Duration, message string, try func() error) bool {
	for err := try(); err != nil; err = try() {
		if ctx.Err() == nil {
			log.FromContext(ctx).Error(err, message)
		}
		if !notify.Sleep(ctx.Done(), pause) {
			return false
		}
	}
	return true
}

// Default fills in an option that is zero, and refuses one that is negative.
func Default[T ~int | ~int64 | ~float32](option *T, fallback T, name string) error {
	if *option = cmp.Or(*option, fallback); *option < 0 {
		return fmt.Errorf("the %s must not be negative", name)
	}
	return nil
}

// OneIf is a condition as a gauge shows it.
func OneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
