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
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
	"github.com/shardfleet/shardfleet/internal/kube/control"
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

// queueMemory only saves requests and holds metrics: a new owner does without.
type queueMemory struct {
	assigner *assign.Assigner
	counters *counters
	// pauseUntil is when the next step may begin. The pause lets one step handle many events.
	pauseUntil time.Time
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	m := r.memory.Get(req.Name) // This comes first, so that no change after the reads is missed.
	if pause := time.Until(m.pauseUntil); pause > 0 {
		return reconcile.Result{RequeueAfter: pause}, nil
	}
	s, version, err := r.read(ctx, req.Name)
	if apierrors.IsNotFound(err) {
		r.memory.Forget(req.Name) // The owners of its Jobs' namespaces tell their users.
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	out, err := m.assigner.Step(ctx, s, version)
	m.pauseUntil = time.Now().Add(max(control.BatchDelay, time.Duration(len(out.Waiting))*pausePerWaiter))
	observe(ctx, m.counters, s.Now, &out)
	recheck := m.assigner.Explain(ctx, s, &out, err == nil)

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

// read reads the caches. It fails with NotFound if there is no such queue.
func (r *reconciler) read(ctx context.Context, name string) (s scheduler.Snapshot, version string, err error) {
	s = scheduler.Snapshot{
		Queue: &v1alpha1.ClusterQueue{}, Now: r.replica.HubTime(),
		Namespaces: map[string]labels.Set{}, LocalQueues: map[types.NamespacedName]*v1alpha1.LocalQueue{},
	}
	if err := r.shared.Get(ctx, client.ObjectKey{Name: name}, s.Queue); err != nil {
		return s, version, err
	}
	if s.Workloads, version, err = r.workloads.Snapshot(ctx, keyof.Queue(name)); err != nil {
		return s, version, err
	}
	for _, w := range s.Workloads {
		key := types.NamespacedName{Namespace: w.Namespace, Name: w.Spec.LocalQueue}
		if _, read := s.LocalQueues[key]; read || w.Status.Outcome != nil {
			continue
		}
		s.LocalQueues[key] = nil
		local, namespace := &v1alpha1.LocalQueue{}, control.MetadataOf("Namespace")
		if err = r.shared.Get(ctx, key, local, client.UnsafeDisableDeepCopy); err == nil {
			s.LocalQueues[key] = local
			if err = r.shared.Get(ctx, client.ObjectKey{Name: w.Namespace}, namespace, client.UnsafeDisableDeepCopy); err == nil {
				s.Namespaces[w.Namespace] = namespace.Labels
			}
		}
		if client.IgnoreNotFound(err) != nil {
			return s, version, err
		}
	}
	var clusters v1alpha1.RemoteClusterList
	err = r.shared.List(ctx, &clusters, client.UnsafeDisableDeepCopy)
	s.Clusters = clusters.Items
	return s, version, err
}

// observe logs and counts what a step wrote.
func observe(ctx context.Context, t *counters, now time.Time, out *assign.Outcome) {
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
