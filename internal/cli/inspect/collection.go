package inspect

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// forbiddenRetry spares the hub, and its audit log, a refusal every second.
const forbiddenRetry = time.Minute

// collection is one list in [Facts].
type collection interface {
	list(ctx context.Context)
	follow(ctx context.Context)
	// fill waits for the first list, or until ctx ends.
	fill(ctx context.Context, facts *Facts)
}

type objects[T client.Object] struct {
	what   string
	source listwatch.Source[T]
	sink   listwatch.Sink[T]
	field  func(*Facts) *[]T
	// tried is closed when the first list has ended, well or not.
	tried     chan struct{}
	markTried func()

	mu     sync.Mutex // guards byName and err
	byName map[client.ObjectKey]T
	err    error
}

func collect[T client.Object](h *Hub, what string, kind T, trim func(T), field func(*Facts) *[]T, opts ...client.ListOption) collection {
	trimmed := func(obj T) T {
		obj.SetManagedFields(nil)
		if trim != nil {
			trim(obj)
		}
		return obj
	}
	o := &objects[T]{what: what, field: field, tried: make(chan struct{}), err: errors.New("still being listed")}
	o.sink = listwatch.Into(&o.byName, func(obj T) T { return obj }, o.change)
	o.markTried = sync.OnceFunc(func() { close(o.tried) })
	o.source = listwatch.Trimmed(h.watcher, kind, trimmed, opts...)
	o.source.List = listwatch.Trimmed(h, kind, trimmed, opts...).List
	return o
}

func (o *objects[T]) list(ctx context.Context) {
	if all, version, err := o.source.List(ctx); err != nil {
		o.fail(err)
	} else {
		o.sink.Replace(all, version)
	}
}

func (o *objects[T]) follow(ctx context.Context) {
	source := o.source
	source.List = func(ctx context.Context) ([]T, string, error) {
		all, version, err := o.source.List(ctx)
		if err != nil {
			o.fail(err)
		}
		if apierrors.IsForbidden(err) {
			notify.Sleep(ctx.Done(), forbiddenRetry)
		}
		return all, version, err
	}
	listwatch.Run(ctx, source, o.sink)
}

func (o *objects[T]) fill(ctx context.Context, facts *Facts) {
	select {
	case <-o.tried:
	case <-ctx.Done():
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err != nil {
		facts.UnreadKinds = append(facts.UnreadKinds, NewUnread(o.what, o.err))
		return
	}
	sorted := slices.SortedFunc(maps.Values(o.byName), func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), compareNames(a.GetName(), b.GetName()))
	})
	*o.field(facts) = append(*o.field(facts), sorted...)
}

func (o *objects[T]) fail(err error) { o.change(func() { o.err = err }) }

// change ends any failure, unless edit notes another.
func (o *objects[T]) change(edit func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.err = nil
	edit()
	o.markTried()
}
