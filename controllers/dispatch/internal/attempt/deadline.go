package attempt

import (
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const reasonLate = "Late"

func (s State) stopTime() time.Time { return workload.StopTime(s.Workload, s.Job.Deadline) }

func (s State) overdue() bool { return workload.Overdue(s.Workload, s.Job.Deadline, s.Now) }

// evictOverdue ends an attempt whose run time is up. That fails no Job which was never started.
func (s State) evictOverdue() Step {
	if s.Copy.Untouched {
		return Step{Action: Evict, Reason: reasonLate, Message: "its run time had passed before it could be started"}
	}
	return Step{Action: Evict, Reason: v1alpha1.ReasonDeadlineExceeded, Message: workload.OverdueMessage(s.Workload)}
}

// stopOverrun fails a Job for its run time, and keeps its copy. The pods are stopped before the copy is
// suspended, as its controller deletes those that still run then, and their logs with them.
func (s State) stopOverrun() Step {
	c, eviction := s.Copy, s.assignment().Eviction
	mayRun := c.Result == "" && !c.Suspended
	switch {
	case mayRun && (s.Pods == PodsGone || s.Pods == PodsHidden || s.Now.Sub(s.stopTime()) >= logsGrace):
		return Step{Action: Suspend}
	case s.Pods == PodsHidden:
		return Step{Action: TakeBack}
	case s.Pods != PodsGone:
		return s.awaitPods(true)
	case !c.Finished && !c.Stopped:
		return Step{Action: Wait, After: stayingPoll}
	}
	return s.end(eviction.Reason, eviction.Message)
}
