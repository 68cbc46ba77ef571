package listwatch

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// pageSize bounds how many untrimmed objects a list holds at once.
const pageSize = 500

// Source is a collection of objects on an API server.
type Source[T client.Object] struct {
	// List returns the whole collection and the resourceVersion from which to watch it.
	List func(ctx context.Context) ([]T, string, error)
	// Watch streams changes.
	Watch func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error)

	trim func(T) T
}

// Of returns the objects of kind's type that opts select. Its lists are consistent reads.
func Of[T client.Object](c client.WithWatch, kind T, opts ...client.ListOption) Source[T] {
	return Trimmed(c, kind, nil, opts...)
}

// Trimmed is [Of] with every object passed through trim, unless that is nil.
func Trimmed[T client.Object](c client.WithWatch, kind T, trim func(T) T, opts ...client.ListOption) Source[T] {
	if trim == nil {
		trim = func(obj T) T { return obj }
	}
	return Source[T]{
		trim: trim,
		List: func(ctx context.Context) ([]T, string, error) {
			var objects []T
			version, err := Each(ctx, c, kind, opts, func(obj T) { objects = append(objects, trim(obj)) })
			if err != nil {
				return nil, "", err
			}
			return objects, version, nil
		},
		Watch: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
			list, err := NewList(c.Scheme(), kind)
			if err != nil {
				return nil, err
			}
			return c.Watch(ctx, list, append(slices.Clip(opts), &client.ListOptions{Raw: &raw})...)
		},
	}
}

// Each visits the objects that opts select, holding one page at a time, and returns the list's resourceVersion.
func Each[T client.Object](ctx context.Context, c client.Client, kind T, opts []client.ListOption, visit func(T)) (string, error) {
	return each(ctx, c, kind, opts, metav1.ListOptions{}, visit)
}

// EachOfFew is [Each] for a few objects among many, in any namespace. A server whose cache lags answers a consistent
// list from etcd, by decoding every object of the kind, and a few such lists at once keep it lagging. So this learns
// the present version from a namespace that has next to none, and then asks for no older one, which only the cache serves.
func EachOfFew[T client.Object](ctx context.Context, c client.Client, kind T, opts []client.ListOption, visit func(T)) (string, error) {
	present, err := Each(ctx, c, kind, append(slices.Clip(opts), client.InNamespace(metav1.NamespaceSystem)), func(T) {})
	if err != nil {
		return "", err
	}
	return each(ctx, c, kind, opts, metav1.ListOptions{ResourceVersion: present, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}, visit)
}

// each adds raw to the request for the first page.
func each[T client.Object](ctx context.Context, c client.Client, kind T, opts []client.ListOption, raw metav1.ListOptions, visit func(T)) (string, error) {
	for next := ""; ; raw = (metav1.ListOptions{}) {
		page, err := NewList(c.Scheme(), kind)
		if err != nil {
			return "", err
		}
		if err := c.List(ctx, page, append(slices.Clip(opts), &client.ListOptions{Raw: &raw, Limit: pageSize, Continue: next})...); err != nil {
			return "", err
		}
		// Items are copied out, or one long-lived object would keep its whole page in memory.
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			visit(item.(T))
			return nil
		})
		if next = page.GetContinue(); err != nil || next == "" {
			return page.GetResourceVersion(), err
		}
	}
}

// NewList returns an empty list for objects like kind.
func NewList(scheme *runtime.Scheme, kind client.Object) (client.ObjectList, error) {
	gvk, err := apiutil.GVKForObject(kind, scheme)
	if err != nil {
		return nil, err
	}
	gvk.Kind += "List"

	var list client.ObjectList
	switch kind.(type) {
	case *metav1.PartialObjectMetadata:
		list = &metav1.PartialObjectMetadataList{}
	case *unstructured.Unstructured:
		list = &unstructured.UnstructuredList{}
	default:
		typed, err := scheme.New(gvk)
		list, _ = typed.(client.ObjectList)
		return list, err
	}
	list.GetObjectKind().SetGroupVersionKind(gvk)
	return list, nil
}

// Checked passes events on until one fails check. It then ends with that error, which calls for a new list.
// watch.Filter would leak its goroutine if stopped with an event undelivered.
func Checked(inner watch.Interface, check func(watch.Event) *apierrors.StatusError) watch.Interface {
	events := make(chan watch.Event)
	outer := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer inner.Stop()
		var failure *apierrors.StatusError
		for failure == nil {
			select {
			case <-outer.StopChan():
				return
			case e, ok := <-inner.ResultChan():
				if !ok {
					return
				}
				if failure = check(e); failure != nil {
					e = watch.Event{Type: watch.Error, Object: &failure.ErrStatus}
				}
				select {
				case <-outer.StopChan():
					return
				case events <- e:
				}
			}
		}
	}()
	return outer
}
