package attempt

import (
	"fmt"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// finish records a Job's result, which frees its room, once nothing of it runs.
func (s State) finish(result v1alpha1.Result) Step {
	switch {
	case s.assignment().CopyUID == "", s.Worker.Abandoned():
	case s.Worker.Lost() && !s.Job.OutlivedByPods:
		return Step{Action: Finish, Result: result, Message: "it ended while its worker could not be reached"}
	case s.Worker.Lost():
		return s.whileLost()
	case s.hasCopy() && s.Copy.Deleting:
		return Step{Action: Wait}
	case s.hasCopy() && !s.Copy.Finished:
		return Step{Action: TakeBack} // Someone else has ended the hub's Job.
	case s.Pods != PodsGone:
		// The pods that outlast a success may still be saving their work.
		return s.awaitPods(result == v1alpha1.ResultFailed || s.recalled() || s.Worker.Draining || s.Worker.Leaving == v1alpha1.DeletionEvict)
	case !s.Job.Finished:
		return Step{Action: Finish, Result: result, Message: "it ended with a status that the hub does not accept"}
	}
	return Step{Action: Finish, Result: result}
}

// awaitPods holds the room for pods that have outlasted their copy or its end.
func (s State) awaitPods(stop bool) Step {
	worker := s.assignment().Cluster.Name
	switch {
	case s.Pods == PodsUnread:
		return Step{Action: FindPods}
	case s.Pods == PodsStopping:
		return Step{Action: Wait, After: stoppingPoll}
	case s.Pods == PodsStuck:
		return s.telling(events.ReasonPodsRemain, fmt.Sprintf("on worker %q, %s", worker, workload.StuckMessage), stayingPoll)
	case s.Pods == PodsStaying && stop:
		return Step{Action: StopPods, After: stoppingPoll}
	case s.Pods == PodsStaying && s.Job != nil && s.Now.Sub(s.Job.Ended).Abs() < stayingPoll:
		return Step{Action: Wait, After: stoppingPoll} // Its operator is probably about to delete them.
	case s.Pods == PodsStaying:
		return s.telling(events.ReasonPodsRemain, fmt.Sprintf(
			"some of the Job's pods still run on worker %q, and it holds its room until they end; to stop them, delete the Job", worker), stayingPoll)
	case s.hasCopy() && (s.recalled() || s.Now.Sub(s.Job.Ended) >= s.Policy.StartTimeout):
		return Step{Action: TakeBack}
	default:
		return s.telling(events.ReasonPodsRemain, fmt.Sprintf(
			"some of the Job's pods may still run on worker %q, which does not let the fleet list them, so its copy and logs are deleted "+
				"%s after its end; to keep them, have an administrator run shardfleet join again", worker, s.Policy.StartTimeout), stayingPoll)
	}
}

// Retained returns how much longer a finished Job's copy stays, if that can be told without reading either.
// An outcome that needs explaining may have left something to do.
func Retained(w *v1alpha1.QueuedWorkload, worker Worker, policy Policy, now time.Time) time.Duration {
	outcome := w.Status.Outcome
	if outcome == nil || outcome.Reason+outcome.Message != "" || w.Status.Assignment.CopyUID == "" || w.DeletionTimestamp != nil || worker.Leaving != "" {
		return 0
	}
	return max(0, policy.retention(outcome)-now.Sub(outcome.Time.Time))
}

func (s State) afterOutcome() Step {
	outcome := s.Workload.Status.Outcome
	if s.Job != nil && !s.Job.Finished {
		return Step{Action: Conclude}
	}
	left := s.Policy.retention(outcome) - s.Now.Sub(outcome.Time.Time)
	keep := left > 0 && s.Job != nil && s.Workload.DeletionTimestamp == nil && s.Worker.Leaving == ""
	switch c := s.Copy; {
	case s.Worker.Lost() && keep && s.assignment().CopyUID != "":
		return Step{Action: Wait, After: left}
	case s.Worker.Lost(), s.Worker.Abandoned(), !s.hasCopy(), outcome.Reason == v1alpha1.ReasonOrphaned:
		return Step{Action: Release}
	case c.Deleting:
		return Step{Action: Wait}
	case !c.Finished && (!c.Suspended || !workload.Overran(s.Workload)):
		// Someone else has ended the hub's Job, and its quota is free.
		return Step{Action: TakeBack}
	case keep:
		return Step{Action: Wait, After: left}
	default:
		return Step{Action: Delete}
	}
}

// release ends an attempt of which nothing runs.
func (s State) release() Step {
	switch e := s.assignment().Eviction; {
	case e == nil:
		return s.requeue("", "")
	case e.Reason == v1alpha1.ReasonDeclined:
		return s.decline(e.Message)
	case workload.FailsStart(e):
		return s.retry(e.Reason, e.Message)
	default:
		return s.requeue(e.Reason, e.Message)
	}
}

// requeue gives the Workload back to its queue, unless the Job can never run again.
func (s State) requeue(reason, message string) Step {
	switch {
	case s.Job == nil && s.Workload.DeletionTimestamp == nil:
		return s.end(reasonJobDeleted, "the Job was deleted")
	case s.Job != nil && (s.Job.Result != "" || workload.Overran(s.Workload)):
		return s.end(reason, message)
	default:
		return Step{Action: Release, Reason: reason, Message: message}
	}
}

// retry is requeue for an attempt that counts against the limit.
func (s State) retry(reason, message string) Step {
	step := s.requeue(reason, message)
	if step.Action != Release {
		return step
	}
	backoff, exhausted := s.Policy.AfterFailure(s.Workload, message)
	if exhausted != "" {
		return s.end(v1alpha1.ReasonAttemptsExhausted, exhausted)
	}
	return Step{Action: Retry, Reason: reason, Message: message, After: backoff}
}

// end fails the Job, unless it had already been seen to succeed.
func (s State) end(reason, message string) Step {
	result := v1alpha1.ResultFailed
	if s.Job != nil && s.Job.Result != "" {
		result = s.Job.Result
	}
	return Step{Action: Finish, Result: result, Reason: reason, Message: message}
}
