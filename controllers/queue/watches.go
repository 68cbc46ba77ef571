package queue

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// replaced passes the update as which a relist shows an object that was deleted and made again.
var replaced = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() }}

// enqueue requests the queues that an object concerns or used to. Their rests gather events into batches.
func enqueue[T any](queuesOf func(T) []string) handler.TypedEventHandler[T, reconcile.Request] {
	add := func(q control.Queue, objects ...T) {
		for _, obj := range objects {
			for _, name := range queuesOf(obj) {
				q.Add(control.Request(name))
			}
		}
	}
	return handler.TypedFuncs[T, reconcile.Request]{
		CreateFunc: func(_ context.Context, e event.TypedCreateEvent[T], q control.Queue) { add(q, e.Object) },
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[T], q control.Queue) {
			add(q, e.ObjectOld, e.ObjectNew)
		},
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[T], q control.Queue) { add(q, e.Object) },
	}
}
