package convert

import (
	"cmp"
	"slices"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

func (c *converter) preemption(v *manifest.Value, inCohort bool) v1alpha1.Preemption {
	within := readEnum(v.Field("withinClusterQueue"), v1alpha1.PreemptNever, v1alpha1.PreemptLowerPriority, v1alpha1.PreemptLowerOrNewerEqualPriority)
	reclaimAt := v.Field("reclaimWithinCohort")
	reclaim := cmp.Or(readEnum(reclaimAt, v1alpha1.ReclaimNever, v1alpha1.ReclaimLowerPriority, v1alpha1.ReclaimAny), v1alpha1.ReclaimNever)
	if reclaim != v1alpha1.ReclaimNever && !inCohort {
		c.note(reclaimAt, noCohort)
	}

	policy, threshold := v.Field("borrowWithinCohort", "policy"), v.Field("borrowWithinCohort", "maxPriorityThreshold")
	if threshold.Int(); threshold.Present() && policy.Peek() != "LowerPriority" {
		c.note(threshold, "it has no effect without the policy LowerPriority")
	}
	if readEnum(policy, "Never", "LowerPriority") == "LowerPriority" {
		c.loseIf(inCohort, policy, "a Job that must borrow waits for idle room, and evicts nothing in other queues: give its queue the quota that it must have", noCohort)
	}
	return v1alpha1.Preemption{WithinQueue: omitDefault(within, v1alpha1.PreemptNever), Reclaim: reclaim}
}

// flavorOrder reports whatever would have Kueue give a Job another flavor than the one that it gets here.
func (c *converter) flavorOrder(v *manifest.Value, groups [][]*offer, spec *v1alpha1.ClusterQueueSpec) {
	choice := slices.ContainsFunc(groups, func(group []*offer) bool { return len(group) > 1 })
	borrows := spec.Cohort != ""
	preempts := spec.Preemption.WithinQueue != "" || borrows && spec.Preemption.Reclaim != v1alpha1.ReclaimNever

	// Borrow and Preempt are what v1beta1 called MayStopSearch.
	fungibility := v.Field("flavorFungibility")
	if at := fungibility.Field("whenCanBorrow"); readEnum(at, "MayStopSearch", "Borrow", "TryNextFlavor") == "TryNextFlavor" {
		c.loseIf(choice && borrows, at, "a Job takes the first flavor with room, even if it borrows there",
			"it has no effect without a cohort and a choice of flavors")
	}
	if at := fungibility.Field("whenCanPreempt"); omitDefault(readEnum(at, "MayStopSearch", "Preempt", "TryNextFlavor"), "TryNextFlavor") != "" {
		c.loseIf(choice && preempts, at, "a Job tries every flavor before it preempts",
			"it has no effect without preemption and a choice of flavors")
	}
	if at := fungibility.Field("preference"); readEnum(at, "BorrowingOverPreemption", "PreemptionOverBorrowing") == "PreemptionOverBorrowing" {
		c.loseIf(choice && borrows && preempts, at, "a Job borrows before it preempts",
			"it has no effect without a cohort, preemption and a choice of flavors")
	}
	if at := v.Field("concurrentAdmissionPolicy"); at.Present() {
		c.lose(at, "a Job stays in the flavor in which it has started")
	}

	for _, group := range groups {
		first := slices.IndexFunc(group, (*offer).hasDevices)
		if first < 0 {
			continue
		}
		if i := slices.IndexFunc(group[first:], func(o *offer) bool { return !o.hasDevices() }); i >= 0 {
			c.lose(group[first].at.Field("name"), "pods that request no device try %s before %s, which has some: list the flavors in that order", group[first+i].name, group[first].name)
		}
	}
}
