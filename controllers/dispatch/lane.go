package dispatch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/fair"
	"github.com/shardfleet/shardfleet/shard"
)

const (
	// laneWidth is how many of a worker's Jobs are worked on at once.
	laneWidth = 8
	// coalesce lets a copy's changes that come close together cost one write.
	coalesce = 200 * time.Millisecond

	firstRetry   = 50 * time.Millisecond
	slowestRetry = 10 * time.Second
)

// lane works on the Workloads of one worker, for as long as one connection lasts.
type lane struct {
	*controller
	session worker.Session
	// opened is when the connection was made, by the hub's clock.
	opened  time.Time
	queue   workqueue.TypedRateLimitingInterface[client.ObjectKey]
	written control.OwnWrites[client.ObjectKey]
	// keepAfter is nil, or as in [attempt.Policy].
	keepAfter atomic.Pointer[time.Time]
}

// serve is the controller's [worker.Service].
func (c *controller) serve(ctx context.Context, session worker.Session) {
	l := &lane{controller: c, session: session, opened: c.replica.HubTime(), queue: fair.Keys(retryLimiter[client.ObjectKey]())}
	c.lanes.Store(session.Name, l)
	defer c.lanes.Delete(session.Name)

	l.enqueuePlaced(ctx)
	for _, copies := range session.Copies {
		copies.Subscribe(func(changes []worker.Change, listed bool) { l.copiesChanged(ctx, changes, listed) })
	}

	fenced := c.replica.Reconciler(func(reconcile.Request) shard.Key { return keyof.Cluster(session.Name) }, l)
	var running sync.WaitGroup
	running.Go(func() { l.limitRetention(ctx) })
	for range laneWidth {
		running.Go(func() {
			for l.next(ctx, fenced) {
			}
		})
	}
	<-ctx.Done()
	l.queue.ShutDown()
	running.Wait()
}

func (l *lane) copiesChanged(ctx context.Context, changes []worker.Change, listed bool) {
	if listed {
		l.enqueuePlaced(ctx)
		return
	}
	for _, change := range changes {
		// The Workload that the copy named before is included, as someone may have taken its name off.
		for _, name := range slices.Compact([]string{change.After.Stamp.Name, change.Before.Stamp.Name}) {
			// A worker can name Workloads without end. One that is not cached yet will come by the router.
			key := client.ObjectKey{Namespace: change.Name.Namespace, Name: name}
			if name != "" && l.workloads.Get(ctx, key, &v1alpha1.QueuedWorkload{}) == nil {
				l.queue.AddAfter(key, coalesce)
			}
		}
	}
}

func (l *lane) enqueuePlaced(ctx context.Context) {
	for _, w := range l.placedOn(ctx, l.session.Name) {
		l.queue.AddAfter(client.ObjectKeyFromObject(w), coalesce)
	}
}

func (l *lane) next(ctx context.Context, fenced reconcile.Reconciler) bool {
	name, shutdown := l.queue.Get()
	if shutdown {
		return false
	}
	defer l.queue.Done(name)

	result, err := fenced.Reconcile(ctx, reconcile.Request{NamespacedName: name})
	switch {
	case ctx.Err() != nil:
		return false
	case err != nil:
		if !errors.Is(err, errChanged) {
			l.metrics.failed(l.session.Name)
			log.FromContext(ctx).Error(err, "Cannot dispatch a Job", "workload", name.String())
		}
		l.queue.AddRateLimited(name)
	case result.RequeueAfter > 0:
		l.queue.AddAfter(name, result.RequeueAfter)
		fallthrough
	default:
		l.queue.Forget(name)
	}
	return true
}

// Reconcile works on one Workload.
func (l *lane) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	r, err := l.newRound(ctx, placement{l.session.Name, req.NamespacedName})
	if r == nil {
		l.written.Forget(req.NamespacedName)
		return reconcile.Result{}, err
	}
	if l.written.CacheBehind(req.NamespacedName, r.workload.ResourceVersion) {
		return reconcile.Result{}, nil
	}
	if r.worker.Abandoned() || r.worker.UID != l.session.UID {
		return reconcile.Result{}, nil
	}

	r.session, r.connected = &l.session, l.opened
	r.worker.ClusterID, r.worker.LostSince = l.session.ClusterID, time.Time{}
	r.policy.KeepAfter = ptr.Deref(l.keepAfter.Load(), time.Time{})
	read := r.workload.ResourceVersion
	start := time.Now()
	after, err := r.run(ctx)
	reconcileSeconds.Observe(time.Since(start).Seconds())
	if r.workload.ResourceVersion != read {
		l.written.Record(req.NamespacedName, r.workload.ResourceVersion)
	}
	return reconcile.Result{RequeueAfter: after}, err
}
