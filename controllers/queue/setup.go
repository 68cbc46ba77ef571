package queue

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/queue/internal/assign"
	"github.com/shardfleet/shardfleet/controllers/queue/internal/intake"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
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
			return &queueMemory{keeper: assign.NewKeeper(hub{replica.Client()}, replica.Name()), tally: newTally(name), announcer: events.Announcer{Retry: announceRetry}}
		},
	}}
	if err := errors.Join(mgr.Add(r.memory), metrics.Registry.Register(collector{r})); err != nil {
		return err
	}

	ofWorkload := enqueue(func(w *v1alpha1.QueuedWorkload) []string { return []string{w.Spec.ClusterQueue} })
	ofLocalQueue := enqueue(func(q client.Object) []string { return []string{q.(*v1alpha1.LocalQueue).Spec.ClusterQueue} })
	all := enqueue(func(client.Object) []string { return slices.Collect(maps.Keys(r.memory.Owned())) })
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
