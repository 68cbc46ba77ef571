package dispatch

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/collect"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/kube/fair"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// offlineWriters is how many Workloads of lost and deleted workers are worked on at once.
const offlineWriters = 8

// placement is a Workload on a worker. As a request, it is named worker/workload.
type placement struct {
	worker   string
	workload client.ObjectKey
}

func requestsFor(workloads ...*v1alpha1.QueuedWorkload) []reconcile.Request {
	requests := make([]reconcile.Request, len(workloads))
	for i, w := range workloads {
		requests[i].Namespace, requests[i].Name = w.Namespace, cmp.Or(workload.Cluster(w), workload.HeldCluster(w))+"/"+w.Name
	}
	return requests
}

func placementOf(req reconcile.Request) placement {
	worker, name, _ := strings.Cut(req.Name, "/")
	return placement{worker, client.ObjectKey{Namespace: req.Namespace, Name: name}}
}

// setupRouter has every change on the hub that concerns a placed Workload reach route.
func (c *controller) setupRouter(mgr manager.Manager, collection *collect.Controller) error {
	keyOf := func(req reconcile.Request) shard.Key { return keyof.Cluster(placementOf(req).worker) }
	return builder.ControllerManagedBy(mgr).
		Named("dispatch").
		WithOptions(runtimecontroller.Options{MaxConcurrentReconciles: offlineWriters, NewQueue: fair.Requests, RateLimiter: retryLimiter[reconcile.Request]()}).
		WatchesRawSource(c.workloads.Source(handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, w *v1alpha1.QueuedWorkload) []reconcile.Request {
			return requestsFor(w)
		}))).
		WatchesRawSource(collection.Source()).
		Watches(&v1alpha1.RemoteCluster{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, cluster client.Object) []reconcile.Request {
			return requestsFor(c.placedOn(ctx, cluster.GetName())...)
		}), builder.WithPredicates(predicate.Funcs{UpdateFunc: workerChanged})).
		Watches(&v1alpha1.ClusterQueue{}, handler.EnqueueRequestsFromMapFunc(c.queued), builder.WithPredicates(predicate.Funcs{UpdateFunc: policyChanged})).
		Complete(c.replica.Reconciler(keyOf, reconcile.Func(c.route)))
}

func retryLimiter[T comparable]() workqueue.TypedRateLimiter[T] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[T](firstRetry, slowestRetry)
}

func workerChanged(e event.UpdateEvent) bool {
	before, _ := e.ObjectOld.(*v1alpha1.RemoteCluster)
	after, _ := e.ObjectNew.(*v1alpha1.RemoteCluster)
	return describe(before) != describe(after)
}

func policyChanged(e event.UpdateEvent) bool {
	policies := func(obj client.Object) []any {
		queue, _ := obj.(*v1alpha1.ClusterQueue)
		return []any{queue.Spec.Start, queue.Spec.LostWorker, queue.Spec.Retention}
	}
	return !equality.Semantic.DeepEqual(policies(e.ObjectOld), policies(e.ObjectNew))
}

// queued returns the requests for a ClusterQueue's Workloads on this replica's workers.
func (c *controller) queued(ctx context.Context, queue client.Object) []reconcile.Request {
	var clusters v1alpha1.RemoteClusterList
	if err := c.shared.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return nil // Only a cache that has not started fails, and then every Workload is still to come.
	}
	var requests []reconcile.Request
	for i := range clusters.Items {
		for _, w := range c.placedOn(ctx, clusters.Items[i].Name) {
			if w.Spec.ClusterQueue == queue.GetName() {
				requests = append(requests, requestsFor(w)...)
			}
		}
	}
	return requests
}

// route hands a Workload to its worker's dispatcher, or does what can be done without the worker.
func (c *controller) route(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	p := placementOf(req)
	r, err := c.newRound(ctx, p)
	d := c.dispatchers.Get(p.worker)
	if d != nil {
		d.arbiter.Changed()
	}
	if r == nil || r.workload.Status.Assignment == nil {
		if d != nil && err == nil {
			d.queue.Add(p.workload) // The dispatcher has a hold to answer, or may have something to forget.
		}
		return reconcile.Result{}, err
	}
	// A dispatcher that has just connected is newer than any report of loss.
	if d != nil && !r.worker.Abandoned() {
		if a := r.workload.Status.Assignment; a.CopyUID != "" && a.Eviction == nil && r.workload.DeletionTimestamp == nil {
			d.queue.AddAfter(p.workload, coalesce) // Mostly our own write, which the copy's event will soon follow.
		} else {
			d.queue.Add(p.workload)
		}
		if r.worker.Lost() {
			return reconcile.Result{RequeueAfter: slowestRetry}, nil // The connection may fail again with no change of status.
		}
		return reconcile.Result{}, nil
	}
	if !r.worker.Lost() && !r.worker.Abandoned() {
		return reconcile.Result{}, nil // Either a dispatcher or a report of loss will come.
	}
	after, err := r.run(ctx)
	if errors.Is(err, errChanged) {
		return reconcile.Result{RequeueAfter: coalesce}, nil
	}
	return reconcile.Result{RequeueAfter: after}, err
}
