package shard

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Reconciler runs inner for the requests whose key this replica owns, and drops the others. The
// context permits fenced writes, and is cancelled when the key is lost. A request is retried
// quietly while the Lease is overdue, or if inner returns [ErrNotSynced].
func (r *Replica) Reconciler(keyOf KeyFunc, inner reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		ctx, release, err := r.Acquire(ctx, keyOf(req))
		if err != nil {
			return reconcile.Result{}, nil // The owner has this request too.
		}
		defer release()
		t := tenureFrom(ctx)
		if !r.tenures.mayWrite(t.incarnation) {
			return reconcile.Result{RequeueAfter: leaseRetry}, nil
		}

		result, err := inner.Reconcile(ctx, req)
		switch {
		case err == nil:
			return result, nil
		case t.ctx.Err() != nil:
			return reconcile.Result{}, nil
		case errors.Is(err, ErrNotSynced):
			return reconcile.Result{RequeueAfter: syncRetry}, nil
		case !r.tenures.mayWrite(t.incarnation):
			return reconcile.Result{RequeueAfter: leaseRetry}, nil
		}
		return result, err
	})
}

// Source enqueues the objects of a small kind in the manager's cache whose keys this replica owns:
// when they change and, at low priority, when their keys are gained.
func (r *Replica) Source(kind client.Object, keyOf KeyFunc) source.SyncingSource {
	r.shared = append(r.shared, kind)
	owned := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []reconcile.Request {
		if req := requestFor(obj); r.Owns(keyOf(req)) {
			return []reconcile.Request{req}
		}
		return nil
	})
	return sharedSource{source.Kind(r.mgr.GetCache(), kind, owned), r, kind, keyOf, owned}
}

type sharedSource struct {
	source.SyncingSource
	replica *Replica
	kind    client.Object
	keyOf   KeyFunc
	owned   handler.EventHandler
}

func (s sharedSource) String() string { return fmt.Sprintf("shard of %v", s.SyncingSource) }

func (s sharedSource) Start(ctx context.Context, q queue) error {
	s.replica.subscribe(func(gained partition.Set) {
		err := s.replica.eachShared(ctx, s.kind, func(obj client.Object) {
			if gained.Has(s.keyOf(requestFor(obj)).Partition()) {
				s.owned.Create(ctx, event.CreateEvent{Object: obj, IsInInitialList: true}, q)
			}
		})
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot resync gained partitions", "source", s.String())
		}
	})
	return s.SyncingSource.Start(ctx, q)
}

// eachShared visits a kind in the manager's cache without copying it.
func (r *Replica) eachShared(ctx context.Context, kind client.Object, visit func(client.Object)) error {
	list, err := listwatch.NewList(r.mgr.GetScheme(), kind)
	if err != nil {
		return err
	}
	if err := r.mgr.GetCache().List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		visit(item.(client.Object))
		return nil
	})
}

func requestFor(obj client.Object) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj)}
}
