package quota

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/quota/internal/grant"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/shard"
)

// quotaReconciler does the work of a quota's owner.
type quotaReconciler struct {
	*controller
	shares *shard.Cache[*v1alpha1.QuotaShare]
	memory *control.Memory[quotaMemory]
}

type quotaMemory struct {
	granter *grant.Granter
	// pauseUntil is when the next step may begin.
	pauseUntil time.Time

	// A quota may have thousands of namespaces, so they are kept until they may have changed.
	quota    atomic.Pointer[quotaspec.Quota]
	stale    atomic.Bool
	selected map[string]bool
}

func (r *quotaReconciler) namespaceChanged(before, namespace *metav1.PartialObjectMetadata, q control.Queue) {
	for name, m := range r.memory.Owned() {
		if quota := m.quota.Load(); quota != nil && (quota.Selects(namespace) || before != nil && quota.Selects(before)) {
			m.stale.Store(true)
			q.AddAfter(control.Request(name), control.BatchDelay)
		}
	}
}

func (r *quotaReconciler) followNotices(_ context.Context, q control.Queue) error {
	r.board.Subscribe(func(notice string) {
		if notice == notices.DemandsName {
			for _, d := range r.board.Demands(r.replica.HubTime()) {
				q.Add(control.Request(d.Quota))
			}
			return
		}
		for name := range r.memory.Owned() {
			q.Add(control.Request(name))
		}
	})
	return nil
}

func (r *quotaReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	v := grant.View{Object: &v1alpha1.ClusterQuota{}, Now: r.replica.HubTime(), Spacing: r.totals.statusSpacing()}
	if err := r.shared.Get(ctx, req.NamespacedName, v.Object); err != nil {
		r.memory.Forget(req.Name)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if !r.board.Synced() {
		return reconcile.Result{}, shard.ErrNotSynced
	}
	// This comes before the status, so that no generation is Enforced while the backstop ignores it.
	if changed, err := r.label(ctx, v.Object); changed {
		return result(conflictRetry, client.IgnoreNotFound(err))
	}
	m := r.memory.Get(req.Name)
	if pause := time.Until(m.pauseUntil); pause > 0 {
		return result(pause, nil)
	}
	v.Quota = r.catalog.Compile(v.Object)
	v.Covered, v.CoverageProblem = r.board.Covers(v.Quota.UID, v.Quota.Generation)
	v.Demands = slices.DeleteFunc(r.board.Demands(v.Now), func(d notices.Demand) bool { return d.Quota != req.Name })
	var errShares, errNamespaces error
	v.Shares, v.SharesVersion, errShares = r.shares.Snapshot(ctx, keyof.QuotaRequest(req))
	v.Namespaces, errNamespaces = r.selected(ctx, m, v.Quota, v.Object.CreationTimestamp)
	if err := errors.Join(errShares, errNamespaces); err != nil {
		return reconcile.Result{}, err
	}

	recheck, err := m.granter.Step(ctx, v)
	m.pauseUntil = time.Now().Add(time.Duration(len(v.Shares)) * pausePerShare)
	if recheck == 0 {
		recheck = r.opts.RecountInterval
	}
	for _, d := range v.Demands {
		recheck = min(recheck, d.Since.Add(notices.DemandLifetime).Sub(v.Now)+time.Second)
	}
	return result(recheck, err)
}

// label keeps [v1alpha1.LabelsOnlyLabel] true to the quota's selector.
func (r *quotaReconciler) label(ctx context.Context, quota *v1alpha1.ClusterQuota) (changed bool, err error) {
	labelsOnly := len(quota.Spec.Selector.Annotations) == 0
	if labelsOnly == (quota.Labels[v1alpha1.LabelsOnlyLabel] == "true") {
		return false, nil
	}
	return true, setFlags(ctx, r.replica.Client(), quota, map[string]bool{v1alpha1.LabelsOnlyLabel: labelsOnly}, quotaManager)
}

// selected returns the quota's namespaces that count, each with whether it is terminating.
func (r *quotaReconciler) selected(ctx context.Context, m *quotaMemory, quota *quotaspec.Quota, created metav1.Time) (map[string]bool, error) {
	if stale := m.stale.Swap(false); m.quota.Swap(quota) == quota && !stale {
		return m.selected, nil
	}
	namespaces, err := r.catalog.Namespaces(ctx, quota)
	m.selected = make(map[string]bool, len(namespaces))
	for i := range namespaces {
		if counts(&namespaces[i], created) {
			m.selected[namespaces[i].Name] = namespaces[i].DeletionTimestamp != nil
		}
	}
	if err != nil {
		m.stale.Store(true)
	}
	return m.selected, err
}

// counts reports whether a quota waits for a namespace's report. One that was already terminating when
// the quota was created can take no share, and so would never give one.
func counts(namespace metav1.Object, quotaCreated metav1.Time) bool {
	deleted := namespace.GetDeletionTimestamp()
	return deleted == nil || quotaCreated.Before(deleted) && namespace.GetLabels()[v1alpha1.DrainedLabel] != "true"
}
