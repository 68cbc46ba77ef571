// Package fair lets namespaces take turns, so that one tenant's backlog does not keep another waiting.
package fair

import (
	"container/list"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Requests is a controller's NewQueue option.
func Requests(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	return newQueue(name, limiter, func(req reconcile.Request) string { return req.Namespace })
}

// Keys returns a work queue that has no metrics.
func Keys(limiter workqueue.TypedRateLimiter[client.ObjectKey]) workqueue.TypedRateLimitingInterface[client.ObjectKey] {
	return newQueue("", limiter, func(key client.ObjectKey) string { return key.Namespace })
}

func newQueue[T comparable](name string, limiter workqueue.TypedRateLimiter[T], namespaceOf func(T) string) workqueue.TypedRateLimitingInterface[T] {
	queue := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[T]{Name: name, Queue: newTurns(namespaceOf)})
	return workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[T]{
		DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[T]{Name: name, Queue: queue}),
	})
}

// First returns up to n of items, taking from each namespace in turn.
func First[T any](n int, items []T, namespaceOf func(T) string) []T {
	t := newTurns(namespaceOf)
	for _, item := range items {
		t.Push(item)
	}
	first := make([]T, min(n, len(items)))
	for i := range first {
		first[i] = t.Pop()
	}
	return first
}

// turns is a [workqueue.Queue] that is first in, first out within a namespace. The first item of a
// namespace waits for at most one of each other namespace.
type turns[T any] struct {
	namespaceOf func(T) string
	// order holds the namespaces that have items, the next one first.
	order  list.List
	items  map[string][]T
	length int
}

func newTurns[T any](namespaceOf func(T) string) *turns[T] {
	return &turns[T]{namespaceOf: namespaceOf, items: map[string][]T{}}
}

func (t *turns[T]) Touch(T)  {}
func (t *turns[T]) Len() int { return t.length }

func (t *turns[T]) Push(item T) {
	namespace := t.namespaceOf(item)
	if len(t.items[namespace]) == 0 {
		t.order.PushBack(namespace)
	}
	t.items[namespace] = append(t.items[namespace], item)
	t.length++
}

func (t *turns[T]) Pop() T {
	front := t.order.Front()
	namespace, _ := front.Value.(string)
	items := t.items[namespace]
	item := items[0]
	clear(items[:1])
	if t.length--; len(items) == 1 {
		delete(t.items, namespace)
		t.order.Remove(front)
	} else {
		t.items[namespace] = items[1:]
		t.order.MoveToBack(front)
	}
	return item
}
