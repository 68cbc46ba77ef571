// Package usage is the part of a namespace's owner that counts what its queued Jobs use. It keeps the
// namespace's UsageLedger, copies that to its UsageReport, and lets Workloads go once they are counted.
package usage

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=usageledgers,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=shardfleet.dev,resources=usagereports,verbs=get;create;update
// +kubebuilder:rbac:groups=shardfleet.dev,resources=clusterqueues,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=list;watch

const workers = 8

// Setup adds the controller to mgr, for the namespaces in replica's shard. It makes no request.
func Setup(mgr manager.Manager, replica *shard.Replica, opts Options) error {
	opts, err := opts.complete()
	if err != nil {
		return err
	}
	r := &reconciler{replica: replica, shared: mgr.GetCache(), interval: opts.Interval, schedules: control.Memory[schedule]{
		Create: func(string) *schedule { return &schedule{} },
		Owns:   func(namespace string) bool { return replica.Owns(shard.NamespaceKey(namespace)) },
	}}
	if r.workloads, err = workloadcache.ByNamespace(replica); err != nil {
		return err
	}
	r.ledgers, err = shard.NewPartitionCache(replica, &v1alpha1.UsageLedger{}, shard.PartitionCacheOptions[*v1alpha1.UsageLedger]{
		Key:   func(l *v1alpha1.UsageLedger) shard.Key { return shard.NamespaceKey(l.Name) },
		Label: v1alpha1.NamespacePartitionLabel,
		Trim: func(l *v1alpha1.UsageLedger) *v1alpha1.UsageLedger {
			l.Usage.Series = nil
			return control.WithoutManagedFields(l)
		},
	})
	if err != nil {
		return err
	}
	if err := mgr.Add(&r.schedules); err != nil {
		return err
	}

	soon := func(namespace string, q control.Queue) {
		q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace}}, changeDelay)
	}
	return builder.ControllerManagedBy(mgr).
		Named("usage").
		WithOptions(control.Options(workers)).
		WatchesRawSource(r.workloads.Source(control.OnChange(func(_, w *v1alpha1.QueuedWorkload, q control.Queue) {
			if workload.InUse(w) || len(w.Status.Spent) > 0 {
				soon(w.Namespace, q)
			}
		}))).
		WatchesRawSource(r.ledgers.Source(control.OnChange(func(_, l *v1alpha1.UsageLedger, q control.Queue) { soon(l.Name, q) }))).
		Watches(&v1alpha1.ClusterQueue{}, r.queueObserver()).
		Watches(control.MetadataOf("Namespace"), handler.Funcs{}).
		Complete(replica.Reconciler(shard.ByNamespace, r))
}

// queueObserver follows what every queue borrows, and requests nothing.
func (r *reconciler) queueObserver() handler.Funcs {
	observe := func(obj client.Object, respecified bool) {
		queue := obj.(*v1alpha1.ClusterQueue)
		if r.borrowing.Observe(queue.Name, &queue.Status, r.replica.HubTime()); respecified {
			startCounters(queue)
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, _ control.Queue) { observe(e.Object, true) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ control.Queue) {
			observe(e.ObjectNew, e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration())
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ control.Queue) {
			name := e.Object.GetName()
			r.borrowing.Observe(name, &v1alpha1.ClusterQueueStatus{}, r.replica.HubTime())
			time.AfterFunc(deletedQueueMemory, func() {
				if apierrors.IsNotFound(r.shared.Get(context.WithoutCancel(ctx), client.ObjectKey{Name: name}, &v1alpha1.ClusterQueue{})) {
					r.borrowing.Forget(name)
					dropCounters(name)
				}
			})
		},
	}
}
