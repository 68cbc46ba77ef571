package queue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/queue/internal/assign"
	"github.com/shardfleet/shardfleet/controllers/queue/internal/intake"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=clusterqueues,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=shardfleet.dev,resources=clusterqueues/status,verbs=update
// +kubebuilder:rbac:groups=shardfleet.dev,resources=localqueues;remoteclusters,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch

const queueWorkers = 8

// Setup adds the controller to mgr, for the namespaces and queues in replica's shard. It makes no request.
func Setup(mgr manager.Manager, replica *shard.Replica, opts Options) error {
	opts, err := opts.complete()
	if err != nil {
		return fmt.Errorf("invalid options for queues: %w", err)
	}
	return errors.Join(intake.Setup(mgr, replica, opts.Kinds, opts.Backoff), setupQueues(mgr, replica))
}

// setupQueues adds the work of a queue's owner.
func setupQueues(mgr manager.Manager, replica *shard.Replica) error {
	workloads, err := workloadcache.ByQueue(replica)
	if err != nil {
		return err
	}
	r := &reconciler{replica: replica, shared: mgr.GetCache(), workloads: workloads, memory: &control.Memory[queueMemory]{
		Owns: func(name string) bool { return replica.Owns(keyof.Queue(name)) },
		Create: func(name string) *queueMemory {
			writer := events.Writer{Replica: replica, Controller: v1alpha1.QueueLabel, Manager: workload.QueueManager}
			return &queueMemory{assigner: assign.New(hub{replica.Client(), writer}, replica.Name()), counters: newCounters(name)}
		},
	}}
	if err := errors.Join(mgr.Add(r.memory), metrics.Registry.Register(collector{r})); err != nil {
		return err
	}

	ofWorkload := enqueue(func(w *v1alpha1.QueuedWorkload) []string { return []string{w.Spec.ClusterQueue} })
	ofLocalQueue := enqueue(func(q client.Object) []string { return []string{q.(*v1alpha1.LocalQueue).Spec.ClusterQueue} })
	all := enqueue(func(client.Object) []string { return slices.Collect(maps.Keys(r.memory.Owned())) })
	// A relist shows an object that was deleted and made again as an update.
	replaced := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() }}
	return builder.ControllerManagedBy(mgr).
		Named("clusterqueue").
		WithOptions(control.Options(queueWorkers)).
		WatchesRawSource(replica.Source(&v1alpha1.ClusterQueue{}, keyof.QueueRequest)).
		WatchesRawSource(workloads.Source(ofWorkload)).
		Watches(&v1alpha1.LocalQueue{}, ofLocalQueue, builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, replaced))).
		Watches(&v1alpha1.RemoteCluster{}, all).
		Watches(control.MetadataOf("Namespace"), all, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Complete(replica.Reconciler(keyof.QueueRequest, r))
}

// enqueue requests the queues that an object concerns, or did before an update.
func enqueue[T any](queuesOf func(T) []string) handler.TypedEventHandler[T, reconcile.Request] {
	return handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, obj T) (requests []reconcile.Request) {
		for _, name := range queuesOf(obj) {
			requests = append(requests, control.Request(name))
		}
		return requests
	})
}
