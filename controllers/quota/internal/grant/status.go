package grant

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// report recomputes status from the shares.
func (t *tally) report(status *v1alpha1.ClusterQuotaStatus, v View, shard string) {
	status.Shard, status.Scarce = shard, t.scarce
	status.Hard = t.quota.Spec.Hard
	status.Used = resources.Only(t.sum(func(h *holder) resources.List { return h.committed }), t.quota.Spec.Hard)
	status.Namespaces = int32(len(v.Namespaces))
	status.WaitingPods, status.SetAside = 0, nil
	for _, h := range t.holders {
		status.WaitingPods += h.Status.WaitingPods
		if h.setAside != nil {
			status.SetAside = append(status.SetAside, *h.setAside)
		}
	}

	condition := metav1.Condition{
		Type: v1alpha1.ClusterQuotaEnforced, Status: metav1.ConditionFalse,
		ObservedGeneration: t.quota.Generation, LastTransitionTime: metav1.NewTime(v.Now).Rfc3339Copy(),
	}
	if condition.Reason, condition.Message = t.verdict(v); condition.Reason == v1alpha1.ReasonEnforcing {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&status.Conditions, condition)
}

func (t *tally) verdict(v View) (reason, message string) {
	hard := t.quota.Spec.Hard
	used := resources.Only(t.sum(func(h *holder) resources.List { return h.Status.Used }), hard)
	excess := resources.Left(used, hard)
	switch {
	case t.quota.Err != nil:
		return v1alpha1.ReasonInvalidSpec, fmt.Sprintf("%.1000s", t.quota.Err.Error())
	case len(t.unreported) > 0:
		return v1alpha1.ReasonCounting, "waiting for the usage of " + some(t.unreported)
	case !t.quota.Enforces() && len(excess) > 0:
		return v1alpha1.ReasonAuditing, fmt.Sprintf("nothing is held back; if enforced, %.1000s would have had to wait", resources.String(excess))
	case !t.quota.Enforces():
		return v1alpha1.ReasonAuditing, "nothing is held back; usage is within the limits"
	case !v.Covered:
		return v1alpha1.ReasonWebhookNotReady, cmp.Or(v.CoverageProblem, "the API server does not call the fleet's webhooks for this quota yet")
	}
	if bypassed := t.inState(v, v1alpha1.ShareBypassed); len(bypassed) > 0 {
		return v1alpha1.ReasonBypassed, fmt.Sprintf("the label %s suspends enforcement in %s", v1alpha1.BypassLabel, some(bypassed))
	}
	if ungated := t.inState(v, v1alpha1.ShareCounted); len(ungated) > 0 {
		return v1alpha1.ReasonCounting, "waiting for the gate to be confirmed in " + some(ungated)
	}

	// Usage may stand above a lowered limit, but nothing may be left that could add to it.
	claimed := t.sum((*holder).claim)
	for _, name := range resources.Names(hard) {
		if resources.Less(hard[name], claimed[name]) && resources.Less(used[name], claimed[name]) {
			return v1alpha1.ReasonReclaiming, fmt.Sprintf("taking back grants of %s that exceed the limit", name)
		}
	}
	if len(excess) > 0 {
		return v1alpha1.ReasonEnforcing, fmt.Sprintf("usage is over the limit by %.1000s; nothing is evicted, and nothing that needs more is admitted", resources.String(excess))
	}
	return v1alpha1.ReasonEnforcing, "every selected namespace is gated and counted"
}

func (t *tally) inState(v View, state v1alpha1.ShareState) (namespaces []string) {
	for _, h := range t.holders {
		if terminating, selected := v.Namespaces[h.Namespace]; selected && !terminating && h.Status.State == state {
			namespaces = append(namespaces, h.Namespace)
		}
	}
	return namespaces
}

// some names the first few namespaces.
func some(namespaces []string) string {
	if len(namespaces) == 1 {
		return "namespace " + namespaces[0]
	}
	return "namespaces " + events.Few(namespaces, 3)
}
