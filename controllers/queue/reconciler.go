package queue

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/controllers/queue/internal/assign"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/order"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/shard"
)

// caches is what the owners of both kinds of pool read.
type caches struct {
	replica *shard.Replica
	// shared holds every Cohort, ClusterQueue, LocalQueue, RemoteCluster and ClusterQuota, and every namespace's metadata.
	shared    client.Reader
	workloads *workloadcache.Cache
	quotas    *quotaspec.Catalog
	offers    *offers
}

// reconciler does the work of the owners of one kind of pool: Cohorts, or ClusterQueues.
type reconciler struct {
	*caches
	key func(name string) shard.Key
	// readPool fills in a view's Cohort and Queues. It fails with NotFound if there is no such pool.
	readPool   func(ctx context.Context, name string, v *assign.View) error
	memory     *control.Memory[poolMemory]
	trigger    remotecluster.Trigger
	forecaster *forecaster
}

// poolMemory only saves work and holds metrics: a new owner does without.
type poolMemory struct {
	assigner assign.Assigner
	backlog  order.Backlog
	cursor   shard.Cursor
	counters counters
	// pauseUntil is when the next step may begin. The pause lets one step handle many events.
	pauseUntil time.Time
	// waiting means that Jobs wait, and placing that some of them are for workers.
	waiting, placing atomic.Bool
}

func isPlacing(m *poolMemory) bool { return m.placing.Load() }

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	m := r.memory.Get(req.Name) // This comes first, so that no change after the reads is missed.
	if pause := time.Until(m.pauseUntil); pause > 0 {
		return reconcile.Result{RequeueAfter: pause}, nil
	}
	v, err := r.read(ctx, req.Name, m)
	switch {
	case apierrors.IsNotFound(err):
		r.forecaster.stepped(req.Name)
		r.memory.Forget(req.Name) // The owners of its Jobs' namespaces tell their users.
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	case v.Offers == nil && m.placing.Load():
		return reconcile.Result{}, nil // Their list brings the next step.
	}
	out, err := m.assigner.Step(ctx, v)
	m.pauseUntil = time.Now().Add(max(control.BatchDelay, time.Duration(len(out.Waiting)+int(out.Totals.ReservingWorkloads))*pausePerJudged))
	m.counters.observe(ctx, v.Now, &out)
	r.forecaster.stepped(req.Name)
	recheck := m.assigner.Explain(ctx, v, &out, err == nil)

	switch {
	case errors.Is(err, assign.ErrBehind):
		return reconcile.Result{RequeueAfter: behindRetry}, nil
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: conflictRetry}, nil
	case err != nil:
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

func (r *reconciler) read(ctx context.Context, name string, m *poolMemory) (v assign.View, err error) {
	v.Now, v.Backlog = r.replica.HubTime(), &m.backlog
	v.Tenants = &tenants{ctx: ctx, shared: r.shared, catalog: r.quotas, quotas: map[string][]quotaspec.Entry{}}
	if err := r.readPool(ctx, name, &v); err != nil {
		return v, err
	}
	delta, err := r.workloads.Since(ctx, r.key(name), &m.cursor)
	if err != nil {
		return v, err
	}
	if v.Version = delta.ResourceVersion; delta.Whole {
		m.backlog.Sync(delta.Objects)
	} else {
		m.backlog.Apply(delta.Objects, delta.Gone)
	}

	var waiting []*v1alpha1.QueuedWorkload
	for _, run := range m.backlog.Runs() {
		waiting = append(waiting, run.Head())
	}
	m.waiting.Store(len(waiting) > 0)
	m.placing.Store(len(waiting) > 0 && slices.ContainsFunc(v.Queues, func(q *v1alpha1.ClusterQueue) bool { return q.Spec.RunOn != v1alpha1.RunOnHub }))
	if m.placing.Load() {
		v.Offers = r.offers.get()
	}
	if err := r.readLocalQueues(ctx, &v, slices.Concat(waiting, m.backlog.Holders())); err != nil {
		return v, err
	}
	var clusters v1alpha1.RemoteClusterList
	err = r.shared.List(ctx, &clusters, client.UnsafeDisableDeepCopy)
	v.Clusters = clusters.Items
	return v, err
}

func (c *caches) readLocalQueues(ctx context.Context, v *assign.View, workloads []*v1alpha1.QueuedWorkload) error {
	v.Namespaces, v.LocalQueues = map[string]labels.Set{}, map[types.NamespacedName]*v1alpha1.LocalQueue{}
	for _, w := range workloads {
		key := order.LocalQueueOf(w)
		if _, read := v.LocalQueues[key]; read {
			continue
		}
		v.LocalQueues[key] = nil
		local, namespace := &v1alpha1.LocalQueue{}, control.MetadataOf("Namespace")
		err := c.shared.Get(ctx, key, local, client.UnsafeDisableDeepCopy)
		if err == nil {
			v.LocalQueues[key] = local
			if err = c.shared.Get(ctx, client.ObjectKey{Name: w.Namespace}, namespace, client.UnsafeDisableDeepCopy); err == nil {
				v.Namespaces[w.Namespace] = namespace.Labels
			}
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (c *caches) readQueue(ctx context.Context, name string, v *assign.View) error {
	q, cohort := &v1alpha1.ClusterQueue{}, &v1alpha1.Cohort{}
	if err := c.shared.Get(ctx, client.ObjectKey{Name: name}, q); err != nil {
		return err
	}
	v.Queues = []*v1alpha1.ClusterQueue{q}
	err := c.shared.Get(ctx, client.ObjectKey{Name: q.Status.Cohort}, cohort, client.UnsafeDisableDeepCopy)
	if err == nil {
		v.Cohort = cohort
	}
	return client.IgnoreNotFound(err)
}

func (c *caches) readCohort(ctx context.Context, name string, v *assign.View) (err error) {
	v.Cohort = &v1alpha1.Cohort{}
	if err := c.shared.Get(ctx, client.ObjectKey{Name: name}, v.Cohort); err != nil {
		return err
	}
	v.Queues, err = c.queuesOf(ctx, name)
	return err
}

// queuesOf returns the cache's own queues that are in a cohort, or on their way there.
func (c *caches) queuesOf(ctx context.Context, cohort string) (queues []*v1alpha1.ClusterQueue, err error) {
	var all v1alpha1.ClusterQueueList
	err = c.shared.List(ctx, &all, client.UnsafeDisableDeepCopy)
	for i := range all.Items {
		if slices.Contains(cohortsOf(&all.Items[i]), cohort) {
			queues = append(queues, &all.Items[i])
		}
	}
	return queues, err
}

// cohortsOf returns the cohorts that a queue is in or on its way to. Any may be empty.
func cohortsOf(q *v1alpha1.ClusterQueue) []string {
	if move := q.Status.Move; move != nil {
		return []string{q.Spec.Cohort, q.Status.Cohort, move.To}
	}
	return []string{q.Spec.Cohort, q.Status.Cohort}
}

// pools returns the owned pools that pass a test.
func (r *reconciler) pools(test func(*poolMemory) bool) (names []string) {
	for name, m := range r.memory.Owned() {
		if test(m) {
			names = append(names, name)
		}
	}
	return names
}

func (r *reconciler) wake(test func(*poolMemory) bool) {
	for _, name := range r.pools(test) {
		r.trigger.Enqueue(name)
	}
}
