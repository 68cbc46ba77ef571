package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/preempt"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// maxDrained bounds a step's writes while a queue drains.
const maxDrained = 256

// review evicts an assigned Workload if its queue drains. It counts its room as soon free, or as open to preemption.
func (p *pass) review(w *v1alpha1.QueuedWorkload, takes flavor.Amounts) {
	leaving := workload.PhaseOf(w) == v1alpha1.WorkloadStopping
	if why := p.drains(w); why != "" && !leaving {
		if leaving = true; len(p.Evictions) < maxDrained {
			p.evict(w, v1alpha1.EvictionQueueStopped, why)
		}
	}
	switch {
	case !p.stoppable(w):
	case leaving:
		p.soon.Add(takes)
	default:
		p.victims.Add(&preempt.Holder{QueuedWorkload: w, Takes: takes})
	}
}

// drains says which queue wants a Workload stopped, if either does.
func (p *pass) drains(w *v1alpha1.QueuedWorkload) string {
	if p.Queue.Spec.StopPolicy == v1alpha1.StopHoldAndDrain {
		return fmt.Sprintf("ClusterQueue %q has stopPolicy HoldAndDrain", p.Queue.Name)
	}
	if local := p.localQueue(w); local != nil && local.Spec.StopPolicy == v1alpha1.StopHoldAndDrain {
		return fmt.Sprintf("LocalQueue %q has stopPolicy HoldAndDrain", local.Name)
	}
	return ""
}

// stoppable reports whether an eviction would end w's assignment. If not, its room cannot be counted on.
func (p *pass) stoppable(w *v1alpha1.QueuedWorkload) bool {
	a := w.Status.Assignment
	if a.Cluster == nil {
		return w.DeletionTimestamp == nil || a.Problem == "" // Nobody stops the pods that a deleted Job has left running.
	}
	return !a.Charged || p.workers.Active(a.Cluster.UID)
}

func (p *pass) evict(w *v1alpha1.QueuedWorkload, reason, message string) {
	w = w.DeepCopy()
	workload.Evict(w, reason, message)
	p.Evictions = append(p.Evictions, w)
}

// preemptFor holds room for w, if it fits once the evictions under way have ended, or would with more.
// Nothing is remembered: the next step finds the same evictions under way, and holds the room again.
func (p *pass) preemptFor(w *v1alpha1.QueuedWorkload, find func(...flavor.Amounts) (flavor.Choice, bool)) bool {
	if p.Queue.Spec.Preemption.WithinQueue != v1alpha1.PreemptLowerPriority {
		return false
	}
	tiers, chosen, found := p.victims.Needed(w.Spec.Priority, p.soon, find)
	if !found {
		return false
	}
	// No Job is stopped for one that its ClusterQuotas would then keep waiting.
	if wait := cmp.Or(w.Status.QuotaWait, &v1alpha1.QuotaWait{}); len(tiers) > 0 && p.Queue.Spec.RunOn != v1alpha1.RunOnHub && !wait.Preempting {
		w = w.DeepCopy()
		workload.WaitForQuota(w, &v1alpha1.QuotaWait{Preempting: true, Flavors: v1alpha1.FlavorsOf(chosen.PodSets()), FullFlavors: slices.Clone(wait.FullFlavors)})
		p.Preemptors = append(p.Preemptors, w)
		return false
	}

	need := chosen.Need()
	for _, h := range tiers.Victims(p.soon, need) {
		// The preemptor may be another tenant's, so it is not named.
		p.evict(h.QueuedWorkload, v1alpha1.EvictionPreempted, fmt.Sprintf("ClusterQueue %q needs the room for a Job of priority %d", p.Queue.Name, w.Spec.Priority))
		p.soon.Add(h.Takes)
		p.victims.Remove(h)
	}
	p.soon.Subtract(need)
	return true
}
