package worker

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

const (
	// maxKeptBytes bounds the trimmed objects of one collection, by [weigh]'s estimate.
	maxKeptBytes = 64 << 20
	// maxKeyBytes is more than Kubernetes allows for a namespace and a name.
	maxKeyBytes = 512
	// firstPageSize suits Nodes, which are the largest of what is listed.
	firstPageSize = 100
)

// Object is an object that knows its size on the wire.
type Object interface {
	client.Object
	Size() int
}

// Collection is [listwatch.Trimmed] for a worker. A list fails, and a watch ends, before the collection
// grows past what a replica will keep. trim may be called twice with one object. plural is for messages.
func Collection[T Object](c *Connection, plural string, kind T, trim func(T) T, opts ...client.ListOption) listwatch.Source[T] {
	kept := &tally{}
	source := listwatch.Trimmed(c.Client, kind, trim, opts...)
	open := source.Watch

	source.List = func(ctx context.Context) ([]T, string, error) {
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		kept.reset()
		// A name that is listed twice is held twice, so each item counts.
		listed := 0
		objects, version, err := listwatch.Trimmed(&pager{c.Client, firstPageSize}, kind, func(obj T) T {
			obj = trim(obj)
			listed += weigh(obj)
			if err := kept.put(obj); err != nil || listed > maxKeptBytes {
				stop(errTooMany)
			}
			return obj
		}, opts...).List(ctx)
		if cause := context.Cause(ctx); is[excessError](cause) {
			c.noteExcess("list "+plural, cause)
			return nil, "", cause
		}
		return objects, version, err
	}

	source.Watch = func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
		inner, err := open(ctx, opts)
		if err != nil {
			return nil, err
		}
		return listwatch.Checked(inner, func(e watch.Event) *apierrors.StatusError {
			switch obj, ok := e.Object.(T); {
			case !ok || e.Type == watch.Bookmark:
			case e.Type == watch.Deleted:
				kept.remove(obj)
			default:
				if err := kept.put(trim(obj)); err != nil {
					c.noteExcess("watch "+plural, err)
					return apierrors.NewRequestEntityTooLargeError(err.Error())
				}
			}
			return nil
		}), nil
	}
	return source
}

// Each lists a collection that its caller keeps in a form of its own. visit returns how many bytes it keeps
// so far, and the list fails at the same bound as a [Collection]'s.
func Each[T client.Object](ctx context.Context, c *Connection, plural string, kind T, visit func(T) int, opts ...client.ListOption) (version string, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	version, err = listwatch.Each(ctx, &pager{c.Client, firstPageSize}, kind, opts, func(obj T) {
		if visit(obj) > maxKeptBytes {
			stop(errTooMany)
		}
	})
	if cause := context.Cause(ctx); is[excessError](cause) {
		c.noteExcess("list "+plural, cause)
		return "", cause
	}
	return version, err
}

// Bounded ends a watch on such a collection once the bytes that are kept of it have passed that bound.
func (c *Connection) Bounded(inner watch.Interface, plural string, kept func() int) watch.Interface {
	return listwatch.Checked(inner, func(watch.Event) *apierrors.StatusError {
		if kept() <= maxKeptBytes {
			return nil
		}
		c.noteExcess("watch "+plural, errTooMany)
		return apierrors.NewRequestEntityTooLargeError(errTooMany.Error())
	})
}

var errTooMany = excessError(fmt.Sprintf("they would take over %d MiB of a replica's memory, or have impossible names", maxKeptBytes>>20))

// pager asks for smaller pages while they are too large, since tenants decide how large a Job is.
type pager struct {
	client.WithWatch
	size int64
}

func (p *pager) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	for ; p.size > 1; p.size = max(p.size/4, 1) {
		err := p.WithWatch.List(context.WithValue(ctx, mayRetrySmaller{}, true), list, append(slices.Clip(opts), client.Limit(p.size))...)
		if !is[excessError](err) {
			return err
		}
	}
	return p.WithWatch.List(ctx, list, append(slices.Clip(opts), client.Limit(1))...)
}

// tally is the weight of each object in a collection.
type tally struct {
	mu      sync.Mutex // guards the fields below
	weights map[client.ObjectKey]int
	total   int
}

func (t *tally) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.weights, t.total = map[client.ObjectKey]int{}, 0
}

func (t *tally) put(obj Object) error {
	key, weight := client.ObjectKeyFromObject(obj), weigh(obj)
	t.mu.Lock()
	defer t.mu.Unlock()
	total := t.total - t.weights[key] + weight
	if total > maxKeptBytes || len(key.Namespace)+len(key.Name) > maxKeyBytes {
		return errTooMany
	}
	t.weights[key], t.total = weight, total
	return nil
}

func (t *tally) remove(obj Object) {
	key := client.ObjectKeyFromObject(obj)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total -= t.weights[key]
	delete(t.weights, key)
}

// weigh estimates the memory that an object takes: its text, its struct, and each entry of a map or list.
func weigh(obj Object) int {
	const perObject, perEntry = 512, 64
	entries := len(obj.GetLabels()) + len(obj.GetAnnotations()) + len(obj.GetOwnerReferences()) + len(obj.GetFinalizers())
	switch obj := obj.(type) {
	case *corev1.Node:
		entries += len(obj.Status.Capacity) + len(obj.Status.Allocatable) + len(obj.Spec.Taints)
	case *corev1.ConfigMap:
		entries += len(obj.Data) + len(obj.BinaryData)
	}
	return obj.Size() + perObject + perEntry*entries
}
