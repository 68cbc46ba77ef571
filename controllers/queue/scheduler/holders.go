package scheduler

import (
	"fmt"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/preempt"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// maxDrained bounds a step's writes while a queue drains.
const maxDrained = 256

// review counts an assigned Workload, and evicts it if its queue drains. Its room is then either soon free, or
// open to preemption, or neither.
func (p *pass) review(w *v1alpha1.QueuedWorkload) {
	a, q := w.Status.Assignment, p.queues[w.Spec.ClusterQueue]
	if p.workers.Carry(w, a); q == nil {
		return
	}
	takes := q.flavors.Takes(w, a.PodSets)
	q.tally.count(takes, a.Charged)
	q.charge(w, takes)

	leaving := workload.PhaseOf(w) == v1alpha1.WorkloadStopping
	if why := p.drains(q, w); why != "" && !leaving {
		if leaving = true; len(p.Evictions) < maxDrained {
			drained := w.DeepCopy()
			workload.Evict(drained, v1alpha1.EvictionQueueStopped, why)
			p.Evictions = append(p.Evictions, drained)
		}
	}
	switch {
	case !p.stoppable(w):
		q.staying.Add(takes)
	case leaving:
		if p.stopping = append(p.stopping, w); a.Eviction != nil {
			p.evicting.Insert(a.Eviction.Queue)
		}
	default:
		h := &preempt.Holder{QueuedWorkload: w, Takes: takes}
		q.staying.Add(takes)
		if p.running[w.UID] = h; !p.protected(q, w) {
			p.field.Holders[q.Name] = append(p.field.Holders[q.Name], h)
		}
	}
}

// protected reports whether w has yet to run for its queue's minRunTime.
func (p *pass) protected(q *queue, w *v1alpha1.QueuedWorkload) bool {
	least := control.DurationOr(q.Spec.Preemption.MinRunTime, 0)
	return least > 0 && p.pending(workload.After(w.Status.Assignment.Time.Time, least))
}

// drains says which queue wants a Workload stopped, if either does.
func (p *pass) drains(q *queue, w *v1alpha1.QueuedWorkload) string {
	if q.Spec.StopPolicy == v1alpha1.StopHoldAndDrain {
		return fmt.Sprintf("ClusterQueue %q has stopPolicy HoldAndDrain", q.Name)
	}
	if local := p.localQueue(q, w); local != nil && local.Spec.StopPolicy == v1alpha1.StopHoldAndDrain {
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
