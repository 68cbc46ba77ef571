package bench

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// arrivals notes when each object was first seen in some state.
type arrivals struct {
	mu      sync.Mutex // guards the rest
	at      map[client.ObjectKey]time.Time
	order   []client.ObjectKey
	changed chan struct{}
}

// watchFor follows one kind on some clusters until the benchmark ends.
func watchFor[T client.Object](b *testing.B, kind T, state func(T) bool, clusters ...*controlplane.Cluster) *arrivals {
	a := &arrivals{at: map[client.ObjectKey]time.Time{}, changed: make(chan struct{})}
	for _, cluster := range clusters {
		listed := make(chan struct{})
		sink := lookout[T]{a, state, sync.OnceFunc(func() { close(listed) })}
		background(b, func(ctx context.Context) { listwatch.Run(ctx, listwatch.Of(cluster.Client, kind), sink) })
		<-listed
	}
	return a
}

func (a *arrivals) note(name client.ObjectKey) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, known := a.at[name]; !known {
		a.at[name], a.order = time.Now(), append(a.order, name)
		close(a.changed)
		a.changed = make(chan struct{})
	}
}

func (a *arrivals) count() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.order)
}

// of waits for an object.
func (a *arrivals) of(ctx context.Context, name client.ObjectKey) (at time.Time, err error) {
	err = a.await(ctx, name.String(), func() (seen bool) {
		at, seen = a.at[name]
		return seen
	})
	return at, err
}

// nth waits for the arrival that has i others before it.
func (a *arrivals) nth(ctx context.Context, i int) (name client.ObjectKey, at time.Time, err error) {
	err = a.await(ctx, fmt.Sprint("arrival ", i+1), func() bool {
		if i < len(a.order) {
			name, at = a.order[i], a.at[a.order[i]]
		}
		return i < len(a.order)
	})
	return name, at, err
}

// await calls arrived with the lock held.
func (a *arrivals) await(ctx context.Context, what string, arrived func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		a.mu.Lock()
		done, changed := arrived(), a.changed
		a.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		}
	}
}

type lookout[T client.Object] struct {
	*arrivals
	state  func(T) bool
	listed func()
}

func (l lookout[T]) Delete(obj T) { l.Put(obj) }

func (l lookout[T]) Put(obj T) {
	if l.state(obj) {
		l.note(client.ObjectKeyFromObject(obj))
	}
}

func (l lookout[T]) Replace(objects []T, _ string) {
	for _, obj := range objects {
		l.Put(obj)
	}
	l.listed()
}
