// Package intake is the part of a namespace's owner that concerns queues. It keeps a QueuedWorkload
// for each queued Job, suspends and resumes the Jobs that run on the hub, and sums up LocalQueues.
package intake

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/fair"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=localqueues;clusterqueues,verbs=list;watch
// +kubebuilder:rbac:groups=shardfleet.dev,resources=localqueues/status,verbs=update
// +kubebuilder:rbac:groups="",resources=limitranges,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;patch;delete
// +kubebuilder:rbac:groups="",resources=resourcequotas,verbs=list
// +kubebuilder:rbac:groups="",resources=events,verbs=create
// +kubebuilder:rbac:groups=scheduling.k8s.io,resources=priorityclasses,verbs=list;watch
// +kubebuilder:rbac:groups=node.k8s.io,resources=runtimeclasses,verbs=list;watch

const (
	jobWorkers        = 16
	localQueueWorkers = 4
)

// Setup adds the controllers to mgr, for the namespaces in replica's shard. It makes no request.
// backoff follows the first failed start of a Job on the hub.
func Setup(mgr manager.Manager, replica *shard.Replica, kinds jobkind.Registry, backoff time.Duration) error {
	c, err := newCaches(mgr, replica, kinds)
	if err != nil {
		return err
	}
	return errors.Join(setupJobs(mgr, c, backoff), setupLocalQueues(mgr, c), setupDefaults(mgr, c))
}

func newController(mgr manager.Manager, name string, workers int) *builder.Builder {
	return builder.ControllerManagedBy(mgr).Named(name).WithOptions(controller.Options{
		MaxConcurrentReconciles: workers,
		NewQueue:                fair.Requests,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, slowestRetry),
	})
}

func setupJobs(mgr manager.Manager, c *caches, backoff time.Duration) error {
	// An object with no namespace may bear on the Jobs of any.
	reprice := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
		return c.jobsBehind(ctx, c.localQueues(ctx, obj.GetNamespace(), ""))
	})
	r := newJobReconciler(c, backoff)
	b := newController(mgr, "intake", jobWorkers).
		WatchesRawSource(c.workloads.Source(control.OnChange(func(before, w *v1alpha1.QueuedWorkload, q control.Queue) {
			if r.burst.Count(1, time.Now()); before == nil {
				c.reselect(w.Namespace)
			}
			q.Add(requestFor(w.Namespace, w.Spec.Job))
		}))).
		Watches(&v1alpha1.LocalQueue{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
			c.reselect(obj.GetNamespace())
			return c.jobsBehind(ctx, []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(obj)}})
		}), builder.WithPredicates(respecified)).
		Watches(&v1alpha1.ClusterQueue{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
			return c.jobsBehind(ctx, c.localQueues(ctx, "", obj.GetName()))
		}), builder.WithPredicates(respecified)).
		Watches(control.MetadataOf("Namespace"), handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
			return c.jobsBehind(ctx, c.localQueues(ctx, obj.GetName(), ""))
		}), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&corev1.LimitRange{}, reprice).
		Watches(&schedulingv1.PriorityClass{}, reprice).
		Watches(&nodev1.RuntimeClass{}, reprice)
	for _, jobs := range c.jobs {
		b = b.WatchesRawSource(jobs.Source(control.OnChange(func(before, after client.Object, q control.Queue) {
			for _, obj := range []client.Object{before, after} {
				if job, ok := obj.(*digest); ok && (job.queue != "" || job.runOn != "") {
					q.Add(requestFor(job.Namespace, referenceTo(job)))
				}
			}
		})))
	}
	return b.Complete(c.replica.Reconciler(shard.ByNamespace, r))
}

// respecified also passes the update that, after a relist, stands for a deletion and a creation.
var respecified = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() || e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration()
}}

func setupLocalQueues(mgr manager.Manager, c *caches) error {
	conditionsChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, _ := e.ObjectOld.(*v1alpha1.ClusterQueue)
		after, _ := e.ObjectNew.(*v1alpha1.ClusterQueue)
		return before == nil || after == nil || !equality.Semantic.DeepEqual(before.Status.Conditions, after.Status.Conditions)
	}}
	return newController(mgr, "localqueue", localQueueWorkers).
		WatchesRawSource(c.replica.Source(&v1alpha1.LocalQueue{}, shard.ByNamespace)).
		WatchesRawSource(c.workloads.Source(control.OnChange(func(before, after *v1alpha1.QueuedWorkload, q control.Queue) {
			for _, w := range []*v1alpha1.QueuedWorkload{before, after} {
				if w != nil && w.Spec.LocalQueue != "" {
					q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: w.Namespace, Name: w.Spec.LocalQueue}}, statusDelay)
				}
			}
		}))).
		Watches(&v1alpha1.ClusterQueue{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
			return c.localQueues(ctx, "", obj.GetName())
		}), builder.WithPredicates(predicate.Or(respecified, conditionsChanged))).
		Complete(c.replica.Reconciler(shard.ByNamespace, localQueueReconciler{c, cache.NewExpiring()}))
}

// localQueues names the shard's LocalQueues, narrowed to a namespace and a ClusterQueue where given.
func (c *caches) localQueues(ctx context.Context, namespace, clusterQueue string) []reconcile.Request {
	var list v1alpha1.LocalQueueList
	if err := c.shared.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		// That is only while starting or stopping, and a start looks at everything.
		log.FromContext(ctx).V(1).Info("Cannot list LocalQueues", "err", err)
	}
	var requests []reconcile.Request
	for i := range list.Items {
		local := &list.Items[i]
		if (clusterQueue == "" || local.Spec.ClusterQueue == clusterQueue) && c.replica.Owns(shard.NamespaceKey(local.Namespace)) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(local)})
		}
	}
	return requests
}

// jobsBehind names the unfinished Jobs of some LocalQueues.
func (c *caches) jobsBehind(ctx context.Context, localQueues []reconcile.Request) []reconcile.Request {
	var requests []reconcile.Request
	for _, local := range localQueues {
		for _, w := range c.workloadsIn(ctx, local.Namespace) {
			if w.Spec.LocalQueue == local.Name && w.Status.Outcome == nil {
				requests = append(requests, requestFor(w.Namespace, w.Spec.Job))
			}
		}
	}
	return requests
}
