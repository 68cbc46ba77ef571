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
	"github.com/shardfleet/shardfleet/controllers/cluster/room"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/fair"
	"github.com/shardfleet/shardfleet/shard"
)

// concurrency is how many of a worker's Jobs are worked on at once.
const concurrency = 8

// dispatcher works on the Workloads of one worker, for as long as one connection lasts.
type dispatcher struct {
	*controller
	session worker.Session
	arbiter *room.Arbiter
	// opened is when the connection was made, by the hub's clock.
	opened  time.Time
	queue   workqueue.TypedRateLimitingInterface[client.ObjectKey]
	written control.OwnWrites[client.ObjectKey]
	// burst counts the changes to copies, and starts the rounds that have a copy to make.
	burst, starts control.BurstDetector
	// keepAfter is nil, or as in [attempt.Policy].
	keepAfter atomic.Pointer[time.Time]
}

// serve is the controller's [worker.Service].
func (c *controller) serve(ctx context.Context, session worker.Session) {
	d := &dispatcher{controller: c, session: session, opened: c.replica.HubTime(), queue: fair.Keys(retryLimiter[client.ObjectKey]())}
	d.burst, d.starts = control.NewBurstDetector(calmChanges, calmChanges), control.NewBurstDetector(calmStarts, startSlack)
	var running sync.WaitGroup
	d.arbiter = c.rooms.Start(ctx, &running, session, d.queue.Add)
	c.dispatchers.Store(session.Name, d)
	defer c.dispatchers.Delete(session.Name)

	d.enqueuePlaced(ctx)
	for _, copies := range session.Copies {
		copies.Subscribe(func(changes []worker.Change, listed bool) { d.copiesChanged(ctx, changes, listed) })
	}

	fenced := c.replica.Reconciler(func(reconcile.Request) shard.Key { return keyof.Cluster(session.Name) }, d)
	running.Go(func() { d.limitRetention(ctx) })
	for range concurrency {
		running.Go(func() {
			for d.next(ctx, fenced) {
			}
		})
	}
	<-ctx.Done()
	d.queue.ShutDown()
	running.Wait()
}

func (d *dispatcher) copiesChanged(ctx context.Context, changes []worker.Change, listed bool) {
	if listed {
		d.enqueuePlaced(ctx)
		return
	}
	d.burst.Count(len(changes), time.Now())
	for _, change := range changes {
		// The Workload that the copy named before is included, as someone may have taken its name off.
		for _, name := range slices.Compact([]string{change.After.Stamp.Name, change.Before.Stamp.Name}) {
			// A worker can name Workloads without end. One that is not cached yet will come by the router.
			key := client.ObjectKey{Namespace: change.Name.Namespace, Name: name}
			if name != "" && d.workloads.Get(ctx, key, &v1alpha1.QueuedWorkload{}) == nil {
				d.queue.AddAfter(key, d.burst.Delay(time.Now(), calmCoalesce, coalesce))
			}
		}
	}
}

func (d *dispatcher) enqueuePlaced(ctx context.Context) {
	for _, w := range d.placedOn(ctx, d.session.Name) {
		d.queue.AddAfter(client.ObjectKeyFromObject(w), coalesce)
	}
}

func (d *dispatcher) next(ctx context.Context, fenced reconcile.Reconciler) bool {
	name, shutdown := d.queue.Get()
	if shutdown {
		return false
	}
	defer d.queue.Done(name)

	result, err := fenced.Reconcile(ctx, reconcile.Request{NamespacedName: name})
	switch {
	case ctx.Err() != nil:
		return false
	case err != nil:
		if !errors.Is(err, errChanged) {
			d.metrics.failed(d.session.Name)
			log.FromContext(ctx).Error(err, "Cannot dispatch a Job", "workload", name.String())
		}
		d.queue.AddRateLimited(name)
	case result.RequeueAfter > 0:
		d.queue.AddAfter(name, result.RequeueAfter)
		fallthrough
	default:
		d.queue.Forget(name)
	}
	return true
}

// Reconcile works on one Workload.
func (d *dispatcher) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	r, err := d.newRound(ctx, placement{d.session.Name, req.NamespacedName})
	if r == nil {
		d.written.Forget(req.NamespacedName)
		return reconcile.Result{}, err
	}
	if d.written.CacheBehind(req.NamespacedName, r.workload.ResourceVersion) {
		return reconcile.Result{}, nil
	}
	if r.worker.Abandoned() || r.worker.UID != d.session.UID {
		return reconcile.Result{}, nil
	}

	r.session, r.arbiter, r.connected = &d.session, d.arbiter, d.opened
	r.worker.ClusterID, r.worker.LostSince = d.session.ClusterID, time.Time{}
	r.policy.KeepAfter = ptr.Deref(d.keepAfter.Load(), time.Time{})
	read, start := r.workload.ResourceVersion, time.Now()
	if a := r.workload.Status.Assignment; a != nil && a.CopyUID == "" {
		d.starts.Count(1, start)
	}
	r.policy.Busy = d.starts.On(start)
	after, err := r.run(ctx)
	reconcileSeconds.Observe(time.Since(start).Seconds())
	if r.workload.ResourceVersion != read {
		d.written.Record(req.NamespacedName, r.workload.ResourceVersion)
	}
	return reconcile.Result{RequeueAfter: after}, err
}
