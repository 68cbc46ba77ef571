package listwatch

import (
	"context"
	"fmt"
	"slices"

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
		List: func(ctx context.Context) ([]T, string, error) { return listPages(ctx, c, kind, trim, opts) },
		Watch: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
			list, err := NewList(c.Scheme(), kind)
			if err != nil {
				return nil, err
			}
			return c.Watch(ctx, list, append(slices.Clip(opts), &client.ListOptions{Raw: &raw})...)
		},
	}
}

func listPages[T client.Object](ctx context.Context, c client.Client, kind T, trim func(T) T, opts []client.ListOption) ([]T, string, error) {
	var objects []T
	for next := ""; ; {
		page, err := NewList(c.Scheme(), kind)
		if err != nil {
			return nil, "", err
		}
		if err := c.List(ctx, page, append(slices.Clip(opts), client.Limit(pageSize), client.Continue(next))...); err != nil {
			return nil, "", err
		}
		// Items are copied out, or one long-lived object would keep its whole page in memory.
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			obj, ok := item.(T)
			if !ok {
				return fmt.Errorf("a list of %T holds a %T", kind, item)
			}
			objects = append(objects, trim(obj))
			return nil
		})
		if next = page.GetContinue(); err != nil || next == "" {
			return objects, page.GetResourceVersion(), err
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

	var list runtime.Object
	switch kind.(type) {
	case *metav1.PartialObjectMetadata:
		list = &metav1.PartialObjectMetadataList{}
		list.GetObjectKind().SetGroupVersionKind(gvk)
	case *unstructured.Unstructured:
		list = &unstructured.UnstructuredList{}
		list.GetObjectKind().SetGroupVersionKind(gvk)
	default:
		if list, err = scheme.New(gvk); err != nil {
			return nil, err
		}
	}
	typed, ok := list.(client.ObjectList)
	if !ok {
		return nil, fmt.Errorf("%s is not a list", gvk)
	}
	return typed, nil
}
