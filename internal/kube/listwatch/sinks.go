package listwatch

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Named returns the collection that holds only the named object, while it exists.
func Named[T client.Object](c client.WithWatch, kind T, name client.ObjectKey) Source[T] {
	return Of(c, kind, client.InNamespace(name.Namespace), client.MatchingFields{"metadata.name": name.Name})
}

// RunOne is [Run] for a [Named] source. It calls observe with each state of the object, which is nil
// while there is none.
func RunOne[T client.Object](ctx context.Context, source Source[T], observe func(T)) {
	Run(ctx, source, one[T](observe))
}

type one[T client.Object] func(T)

func (o one[T]) Put(obj T) { o(obj) }
func (o one[T]) Delete(T)  { o.Replace(nil, "") }

func (o one[T]) Replace(objects []T, _ string) {
	var obj T
	if len(objects) > 0 {
		obj = objects[0]
	}
	o(obj)
}

// Into returns a Sink that keeps in values what convert makes of each object. It hands each change to
// apply, which must make it, and may hold a lock meanwhile.
func Into[T client.Object, V any](values *map[client.ObjectKey]V, convert func(T) V, apply func(change func())) Sink[T] {
	return into[T, V]{values, convert, apply}
}

type into[T client.Object, V any] struct {
	values  *map[client.ObjectKey]V
	convert func(T) V
	apply   func(change func())
}

func (s into[T, V]) Replace(objects []T, _ string) {
	values := make(map[client.ObjectKey]V, len(objects))
	for _, obj := range objects {
		values[client.ObjectKeyFromObject(obj)] = s.convert(obj)
	}
	s.apply(func() { *s.values = values })
}

func (s into[T, V]) Put(obj T) {
	value := s.convert(obj)
	s.apply(func() { (*s.values)[client.ObjectKeyFromObject(obj)] = value })
}

func (s into[T, V]) Delete(obj T) {
	s.apply(func() { delete(*s.values, client.ObjectKeyFromObject(obj)) })
}
