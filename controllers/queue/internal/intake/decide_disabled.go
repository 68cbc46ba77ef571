package intake

import (
	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// decideDisabled frees the room of a Workload whose kind is not enabled, as far as it has no pods. It
// ends nothing, for the kind may be enabled again, or not yet on this replica.
func decideDisabled(s state) step {
	w := s.workload
	told := warning(events.ReasonKindDisabled, workload.DisabledMessage(w))
	switch a := w.Status.Assignment; {
	case w.Status.Outcome != nil, a != nil && a.Charged && a.Cluster != nil:
		return step{} // The worker's owner sees to it.
	case a == nil || !a.Charged:
		next := s.change(func(w *v1alpha1.QueuedWorkload) {
			spec := w.Spec
			spec.ClusterQueue, spec.Cohort, spec.Obstacle = "", "", &v1alpha1.Obstacle{Reason: told.reason, Message: told.message}
			workload.Release(w)
			setSpec(w, spec)
		})
		next.news = told
		return next
	case a.Problem != told.message:
		return s.telling(told, 0)
	case s.pods == nil:
		return step{action: findPods}
	default:
		idle := len(s.pods.items) == 0 && !s.pods.orphanedJobs && s.now.Sub(a.Time.Time) >= workload.DisabledPoll
		next := s.change(func(w *v1alpha1.QueuedWorkload) { workload.Hold(w, workload.WhileDisabled(w, idle)) })
		next.after = workload.DisabledPoll
		return next
	}
}
