package queue

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/queue/internal/assign"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// reconciler does the work of a queue's owner.
type reconciler struct {
	replica *shard.Replica
	// shared holds every ClusterQueue, LocalQueue and RemoteCluster, and every namespace's metadata.
	shared    client.Reader
	workloads *workloadcache.Cache
	memory    *control.Memory[queueMemory]
}

// queueMemory only saves requests and counts events: a new owner does without.
type queueMemory struct {
	keeper    *assign.Keeper
	announcer events.Announcer
	tally     *tally
	// restUntil is when the next step may begin.
	restUntil time.Time
}

// announceRetry keeps Events that are refused out of others' way.
const announceRetry = time.Minute

// restPerWaiter spaces the steps that pass over a backlog, so that their part of the CPU stays the same as it grows.
const restPerWaiter = 60 * time.Microsecond

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	m := r.memory.Get(req.Name) // This comes first, so that no change after the reads is missed.
	if rest := time.Until(m.restUntil); rest > 0 {
		return reconcile.Result{RequeueAfter: rest}, nil
	}
	v, err := r.view(ctx, req.Name)
	if apierrors.IsNotFound(err) {
		r.memory.Forget(req.Name) // The owners of its Jobs' namespaces tell their users.
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	out, err := m.keeper.Step(ctx, v)
	m.restUntil = time.Now().Add(max(control.BatchDelay, time.Duration(len(out.Waiting))*restPerWaiter))
	observe(ctx, m.tally, v.Now, &out)
	writer := events.Writer{Replica: r.replica, Controller: v1alpha1.QueueLabel, Manager: workload.QueueManager}
	announce(ctx, &m.announcer, writer, v, &out)

	// Losing a race is routine, and no error. The winner's event usually comes before the retry.
	switch {
	case errors.Is(err, assign.ErrBehind):
		return reconcile.Result{RequeueAfter: 5 * control.BatchDelay}, nil
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: time.Second}, nil
	case err != nil:
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{RequeueAfter: out.Recheck}, nil
}

// view reads the caches. It fails with NotFound if there is no such queue.
func (r *reconciler) view(ctx context.Context, name string) (v assign.View, err error) {
	v = assign.View{
		Queue: &v1alpha1.ClusterQueue{}, Now: r.replica.HubTime(),
		Namespaces: map[string]labels.Set{}, LocalQueues: map[types.NamespacedName]*v1alpha1.LocalQueue{},
	}
	if err := r.shared.Get(ctx, client.ObjectKey{Name: name}, v.Queue); err != nil {
		return v, err
	}
	if v.Workloads, v.WorkloadsVersion, err = r.workloads.Snapshot(ctx, keyof.Queue(name)); err != nil {
		return v, err
	}
	for _, w := range v.Workloads {
		key := types.NamespacedName{Namespace: w.Namespace, Name: w.Spec.LocalQueue}
		if _, read := v.LocalQueues[key]; read || w.Status.Outcome != nil {
			continue
		}
		v.LocalQueues[key] = nil
		local, namespace := &v1alpha1.LocalQueue{}, control.MetadataOf("Namespace")
		if err = r.shared.Get(ctx, key, local, client.UnsafeDisableDeepCopy); err == nil {
			v.LocalQueues[key] = local
			if err = r.shared.Get(ctx, client.ObjectKey{Name: w.Namespace}, namespace, client.UnsafeDisableDeepCopy); err == nil {
				v.Namespaces[w.Namespace] = namespace.Labels
			}
		}
		if client.IgnoreNotFound(err) != nil {
			return v, err
		}
	}
	var clusters v1alpha1.RemoteClusterList
	err = r.shared.List(ctx, &clusters, client.UnsafeDisableDeepCopy)
	v.Clusters = clusters.Items
	return v, err
}

// observe logs and counts what a step wrote.
func observe(ctx context.Context, t *tally, now time.Time, out *assign.Outcome) {
	for _, w := range out.Assigned {
		log.FromContext(ctx).V(1).Info("Assigned", "workload", klog.KObj(w), "attempt", w.Status.Attempt, "cluster", w.Status.Assignment.Cluster)
		t.assignments.Inc()
		if w.Status.Attempt == 1 {
			t.wait.Observe(max(0, now.Sub(w.Spec.Created.Time).Seconds()))
		}
	}
	for _, w := range out.Evicted {
		reason := w.Status.Assignment.Eviction.Reason
		log.FromContext(ctx).V(1).Info("Evicting", "workload", klog.KObj(w), "reason", reason)
		t.evictions.WithLabelValues(reason).Inc()
	}
}
