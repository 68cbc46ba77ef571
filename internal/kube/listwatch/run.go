// Package listwatch follows a collection on an API server with a bare Reflector. An informer would add
// a queue, a store and buffers to each of what may be thousands of watches.
package listwatch

import (
	"context"
	"fmt"
	"time"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Sink receives a collection's changes, one call at a time and in order. A Sink that also has the
// method UpdateResourceVersion(string) is told how far the watch has come, bookmarks included.
type Sink[T client.Object] interface {
	// Replace gives the whole collection: at the start, and whenever the watch cannot resume.
	Replace(objects []T, resourceVersion string)
	Put(obj T)
	Delete(obj T)
}

// Run feeds sink from source until ctx ends, and logs and retries every error.
func Run[T client.Object](ctx context.Context, source Source[T], sink Sink[T]) {
	lw := listThenWatch{&cache.ListWatch{
		WatchFuncWithContext: source.Watch,
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			objects, version, err := source.List(ctx)
			if err != nil {
				return nil, err
			}
			list := &metainternalversion.List{Items: make([]runtime.Object, len(objects))}
			list.ResourceVersion = version
			for i, obj := range objects {
				list.Items[i] = obj
			}
			return list, nil
		},
	}}
	logger := log.FromContext(ctx)
	kind := fmt.Sprintf("%T", *new(T))
	reflector := cache.NewReflectorWithOptions(lw, nil, store[T]{sink, source.trim}, cache.ReflectorOptions{
		Name:            "listwatch",
		TypeDescription: kind,
		Logger:          &logger,
		// The default reaches a minute, which would outlast many Leases after a hub outage.
		Backoff: &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 6, Cap: 2 * time.Second},
	})
	reflector.RunWithContext(ctx)
}

// listThenWatch opts out of streaming lists, which take several times as long for many small collections.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// store adapts a Sink to the Reflector's untyped interface.
type store[T client.Object] struct {
	sink Sink[T]
	trim func(T) T
}

func (s store[T]) Add(item any) error    { return s.deliver(item, s.sink.Put) }
func (s store[T]) Update(item any) error { return s.deliver(item, s.sink.Put) }
func (s store[T]) Delete(item any) error { return s.deliver(item, s.sink.Delete) }
func (s store[T]) Resync() error         { return nil }

func (s store[T]) deliver(item any, to func(T)) error {
	obj, ok := item.(T)
	if !ok {
		return fmt.Errorf("a watch of %T sent a %T", obj, item)
	}
	if s.trim != nil {
		obj = s.trim(obj)
	}
	to(obj)
	return nil
}

func (s store[T]) Replace(items []any, version string) error {
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T) // Run made the list.
	}
	s.sink.Replace(objects, version)
	return nil
}

func (s store[T]) UpdateResourceVersion(version string) {
	if sink, ok := s.sink.(cache.ResourceVersionUpdater); ok {
		sink.UpdateResourceVersion(version)
	}
}
