package attempt

import (
	"fmt"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Rejected returns the step to take when the worker has refused the copy for what it is.
func Rejected(s State, why string) Step {
	message := fmt.Sprintf("worker %q rejected the Job: %s", s.assignment().Cluster.Name, why)
	if s.assignment().CopyUID != "" {
		return Step{Action: Evict, Reason: v1alpha1.ReasonRejected, Message: message}
	}
	return s.retry(v1alpha1.ReasonRejected, message)
}

// Declined returns the step to take when the worker lacks something that any such Job would need.
func Declined(s State, why string) Step {
	message := fmt.Sprintf("worker %q cannot take the Job: %s", s.assignment().Cluster.Name, why)
	if s.assignment().CopyUID != "" {
		return Step{Action: Evict, Reason: v1alpha1.ReasonDeclined, Message: message}
	}
	return s.decline(message)
}

// NoRoom returns the step to take when the arbiter finds that the Job does not fit.
func NoRoom(s State, why string) Step {
	step := s.decline(why)
	if step.Action == Decline {
		step.NoRoom, step.After = true, noRoomRest
	}
	return step
}

// Stalled returns the step to take when the copy cannot be created or started just now.
func Stalled(s State, why string) Step { return s.stalled(min(patience, s.Policy.StartTimeout), why) }

func (s State) stalled(limit time.Duration, why string) Step {
	if workload.TimeStarting(s.Workload, s.Now) < limit {
		return Step{Action: Wait, After: poll}
	}
	return Declined(s, why)
}

// decline is requeue, after which this worker is not asked again for a while.
func (s State) decline(message string) Step {
	step := s.requeue(v1alpha1.ReasonDeclined, message)
	if step.Action != Release {
		return step
	}
	step.Action, step.After = Decline, Rest(s.Workload, s.Policy, s.Now)
	return step
}

// Rest returns how long a worker that lacks something for w is not asked again.
func Rest(w *v1alpha1.QueuedWorkload, policy Policy, now time.Time) time.Duration {
	return min(max(now.Sub(w.Spec.Created.Time)/restsPerAge, policy.Backoff), maxRests*policy.Backoff)
}
