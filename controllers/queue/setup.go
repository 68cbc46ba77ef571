package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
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
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=clusterqueues,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=shardfleet.dev,resources=cohorts,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=shardfleet.dev,resources=clusterqueues/status;cohorts/status,verbs=update
// +kubebuilder:rbac:groups=shardfleet.dev,resources=localqueues;remoteclusters;clusterquotas;workeroffers,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch

const queueWorkers = 8

// Setup adds the controller to mgr, for the namespaces, queues and cohorts in replica's shard. It makes no request.
func Setup(mgr manager.Manager, replica *shard.Replica, opts Options) error {
	opts, err := opts.complete()
	if err != nil {
		return fmt.Errorf("invalid options for queues: %w", err)
	}
	return errors.Join(intake.Setup(mgr, replica, opts.Kinds, opts.Backoff), setupPools(mgr, replica))
}

// setupPools adds the work of the owners of queues and of cohorts.
func setupPools(mgr manager.Manager, replica *shard.Replica) error {
	workloads, err := workloadcache.ByQueue(replica)
	if err != nil {
		return err
	}
	c := &caches{replica: replica, shared: mgr.GetCache(), workloads: workloads, quotas: quotaspec.NewCatalog(mgr.GetCache(), replica.Namespace())}
	queues, cohorts := c.newReconciler(keyof.Queue, c.readQueue, assign.ForQueue), c.newReconciler(keyof.Cohort, c.readCohort, assign.ForCohort)
	c.offers = &offers{
		hub: replica.Client(), asked: make(chan struct{}, 1),
		needed:  func() bool { return len(queues.pools(isPlacing))+len(cohorts.pools(isPlacing)) > 0 },
		changed: func() { queues.wake(isPlacing); cohorts.wake(isPlacing) },
	}

	inCohort := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, cohort client.Object) (requests []reconcile.Request) {
		members, _ := c.queuesOf(ctx, cohort.GetName()) // Only a cache that has not started fails, and then every queue is still to come.
		for _, q := range members {
			requests = append(requests, control.Request(q.Name))
		}
		return requests
	})
	onlyGone := predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}
	return errors.Join(
		mgr.Add(c.offers), metrics.Registry.Register(collector{queues, cohorts}),
		queues.addForecaster(mgr, "clusterqueue-forecast", keyof.QueueRequest), cohorts.addForecaster(mgr, "cohort-forecast", keyof.CohortRequest),
		queues.add(mgr, keyof.QueueRequest, builder.ControllerManagedBy(mgr).Named("clusterqueue").
			WatchesRawSource(replica.Source(&v1alpha1.ClusterQueue{}, keyof.QueueRequest)).
			Watches(&v1alpha1.Cohort{}, inCohort, builder.WithPredicates(onlyGone))),
		cohorts.add(mgr, keyof.CohortRequest, builder.ControllerManagedBy(mgr).Named("cohort").
			WatchesRawSource(replica.Source(&v1alpha1.Cohort{}, keyof.CohortRequest)).
			Watches(&v1alpha1.ClusterQueue{}, enqueue(func(_ context.Context, q client.Object) []string { return cohortsOf(q.(*v1alpha1.ClusterQueue)) }))),
	)
}

func (c *caches) newReconciler(key func(string) shard.Key, read func(context.Context, string, *assign.View) error, assigner func(assign.Hub, string) assign.Assigner) *reconciler {
	writer := events.Writer{Replica: c.replica, Controller: v1alpha1.QueueLabel, Manager: workload.QueueManager}
	return &reconciler{caches: c, key: key, readPool: read, memory: &control.Memory[poolMemory]{
		Owns: func(name string) bool { return c.replica.Owns(key(name)) },
		Create: func(string) *poolMemory {
			return &poolMemory{assigner: assigner(hub{c.replica.Client(), writer}, c.replica.Name())}
		},
	}}
}

// add completes a controller with the watches that both kinds of pool need.
func (r *reconciler) add(mgr manager.Manager, keyOf shard.KeyFunc, b *builder.Builder) error {
	ours := func(queue, cohort string) []string {
		if key := keyof.Pool(queue, cohort); key == r.key(key.Name) {
			return []string{key.Name}
		}
		return nil
	}
	ofWorkload := enqueue(func(_ context.Context, w *v1alpha1.QueuedWorkload) []string {
		return ours(w.Spec.ClusterQueue, w.Spec.Cohort)
	})
	ofLocalQueue := enqueue(func(ctx context.Context, local client.Object) []string {
		var q v1alpha1.ClusterQueue // One that is missing will bring a step when it comes.
		_ = r.shared.Get(ctx, client.ObjectKey{Name: local.(*v1alpha1.LocalQueue).Spec.ClusterQueue}, &q, client.UnsafeDisableDeepCopy)
		return ours(q.Name, q.Status.Cohort)
	})
	waiting := enqueue(func(context.Context, client.Object) []string {
		return r.pools(func(m *poolMemory) bool { return m.waiting.Load() })
	})
	placing := enqueue(func(context.Context, client.Object) []string { return r.pools(isPlacing) })
	// A relist shows an object that was deleted and made again as an update.
	replaced := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() }}
	return errors.Join(mgr.Add(r.memory), b.WithOptions(control.Options(queueWorkers)).
		WatchesRawSource(r.workloads.Source(ofWorkload)).
		WatchesRawSource(&r.trigger).
		Watches(&v1alpha1.LocalQueue{}, ofLocalQueue, builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, replaced))).
		Watches(&v1alpha1.RemoteCluster{}, placing, builder.WithPredicates(predicate.Funcs{UpdateFunc: placementChanged})).
		Watches(control.MetadataOf("Namespace"), waiting, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Complete(r.replica.Reconciler(keyOf, r)))
}

// placementChanged reports whether anything has changed that package place reads of a RemoteCluster.
func placementChanged(e event.UpdateEvent) bool {
	read := func(obj client.Object) v1alpha1.RemoteCluster {
		c := *obj.(*v1alpha1.RemoteCluster)
		status := v1alpha1.RemoteClusterStatus{Collection: c.Status.Collection, VirtualNode: c.Status.VirtualNode}
		if active := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.RemoteClusterActive); active != nil {
			status.Conditions = append(status.Conditions, *active)
		}
		c.ResourceVersion, c.Status = "", status
		return c
	}
	return !equality.Semantic.DeepEqual(read(e.ObjectOld), read(e.ObjectNew))
}

// enqueue requests the pools that an object concerns, or did before an update.
func enqueue[T any](poolsOf func(context.Context, T) []string) handler.TypedEventHandler[T, reconcile.Request] {
	return handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, obj T) (requests []reconcile.Request) {
		for _, name := range slices.DeleteFunc(poolsOf(ctx, obj), func(name string) bool { return name == "" }) {
			requests = append(requests, control.Request(name))
		}
		return requests
	})
}
