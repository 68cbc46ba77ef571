package quota

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/controllers/quota/internal/share"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/shard"
)

// namespaceReconciler does the work of a namespace's owner.
type namespaceReconciler struct {
	*controller
	pods *shard.NamespaceCache[*corev1.Pod]
	// claims holds those of the namespaces whose quotas charge them.
	claims *shard.NamespaceCache[*resourcev1.ResourceClaim]
	// gated finds the pods left at the gate in namespaces that no quota selects any more.
	gated     *shard.Cache[*metav1.PartialObjectMetadata]
	shares    *shard.Cache[*v1alpha1.QuotaShare]
	natives   *shard.Cache[*corev1.ResourceQuota]
	workloads *workloadcache.Cache
	memory    *control.Memory[namespaceMemory]
	// burst counts the pods that this replica admits.
	burst control.BurstDetector
}

type namespaceMemory struct {
	admitter      *share.Admitter
	announcer     events.Announcer
	auditor       auditor
	refreshTotals atomic.Bool
	stepped       bool
}

func (r *namespaceReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	view, err := r.read(ctx, req.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	errLabel := r.label(ctx, view)
	if len(view.Quotas)+len(view.Shares)+len(view.Natives)+len(view.Pods)+len(view.Workloads) == 0 {
		r.memory.Forget(req.Name)
		return result(0, errLabel)
	}

	m := r.memory.Get(req.Name)
	if !m.stepped {
		// A predecessor may have left them stale. They wait their turn, or a handover would rewrite thousands of shares at once.
		for _, q := range view.StaleTotals() {
			r.totals.changed(q.Quota, int(q.Status.Namespaces), time.Now())
		}
		m.stepped = true
	}
	view.RefreshTotals, view.InBurst = m.refreshTotals.Swap(false), r.burst.On(time.Now())
	outcome, err := m.admitter.Step(ctx, view)
	r.burst.Count(len(outcome.Admitted), time.Now())
	for _, pod := range outcome.Admitted {
		podWait.Observe(max(0, view.Now.Sub(pod.CreationTimestamp.Time).Seconds()))
	}
	if err != nil && view.RefreshTotals {
		m.refreshTotals.Store(true)
	}
	if !errors.Is(err, share.ErrBehind) && !apierrors.IsConflict(err) {
		r.announce(ctx, m, view, &outcome)
	}
	outcome.RecheckIn(wait.Jitter(r.opts.RecountInterval*9/10, 0.1))
	return result(outcome.Recheck, errors.Join(err, errLabel))
}

func (r *namespaceReconciler) read(ctx context.Context, name string) (v share.View, err error) {
	if !r.board.Synced() {
		return v, shard.ErrNotSynced
	}
	namespace := control.MetadataOf("Namespace")
	if err := r.shared.Get(ctx, client.ObjectKey{Name: name}, namespace); err == nil {
		v.Namespace = namespace
		entries, err := r.catalog.Selecting(ctx, namespace)
		if err != nil {
			return v, err
		}
		for _, entry := range entries {
			covered, _ := r.board.Covers(entry.UID, entry.Generation)
			if entry.LimitsDevices() {
				classes := r.classes.current.Load()
				if classes == nil {
					return v, fmt.Errorf("DeviceClasses: %w", shard.ErrNotSynced)
				}
				entry.Quota = entry.With(classes)
			}
			v.Quotas = append(v.Quotas, share.Quota{Entry: entry, Covered: covered})
		}
	} else if !apierrors.IsNotFound(err) {
		return v, err
	}

	// Pods are read after shares, so that they are seldom the older of the two.
	key := shard.NamespaceKey(name)
	var errShares, errNatives, errWorkloads, errPods, errClaims, errNodes error
	v.Shares, v.SharesVersion, errShares = r.shares.Snapshot(ctx, key)
	v.Natives, _, errNatives = r.natives.Snapshot(ctx, key)
	v.Workloads, v.WorkloadsVersion, errWorkloads = r.workloads.Snapshot(ctx, key)
	if len(v.Quotas) > 0 {
		v.Pods, v.PodsVersion, errPods = r.pods.Snapshot(ctx, key)
	} else {
		v.Pods, errPods = r.gatedPods(ctx, key)
		v.Workloads = slices.DeleteFunc(v.Workloads, func(w *v1alpha1.QueuedWorkload) bool { return !share.Concerns(w) })
	}
	if v.ChargesClaims() {
		v.Claims, v.ClaimsVersion, errClaims = r.claims.Snapshot(ctx, key)
	}
	v.VirtualNodes, errNodes = r.virtualNodes(ctx, v.Pods)
	v.Now = r.replica.HubTime()
	return v, errors.Join(errShares, errNatives, errWorkloads, errPods, errClaims, errNodes)
}

func (r *namespaceReconciler) gatedPods(ctx context.Context, key shard.Key) ([]*corev1.Pod, error) {
	gated, _, err := r.gated.Snapshot(ctx, key)
	pods := make([]*corev1.Pod, len(gated))
	for i, pod := range gated {
		pods[i] = &corev1.Pod{ObjectMeta: pod.ObjectMeta}
		pods[i].Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.QuotaGate}}
	}
	return pods, err
}
