package attempt

import (
	"fmt"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const (
	// poll paces a wait for what no event announces.
	poll = 500 * time.Millisecond
	// A copy that is not ready is first diagnosed after firstDiagnosis, and then ever less often.
	firstDiagnosis    = 5 * time.Second
	maxDiagnosisDelay = 2 * time.Minute

	reasonSuspended  = "Suspended"
	reasonJobDeleted = "JobDeleted"
)

// Decide returns the next step.
func Decide(s State) Step {
	offline := s.Worker.Lost() || s.Worker.Abandoned()
	switch a := s.assignment(); {
	case s.hasCopy() && !s.Copy.Deleting && (s.Copy.Strange || s.Restored):
		return s.afterRestore()
	case s.Workload.Status.Outcome != nil:
		return s.afterOutcome()
	case !a.Charged:
		return Step{Action: Wait}
	case s.Job != nil && s.Job.Finished:
		return Step{Action: Finish, Result: s.Job.Result}
	case a.CopyUID == "" && (offline || s.unwanted() || s.Worker.Leaving != "" || s.Worker.UID != a.Cluster.UID):
		// A copy that is not recorded has not started and never will, so it is left to collection.
		return s.release()
	case a.CopyUID == "":
		return s.beforeCopy()
	case s.Worker.Abandoned():
		return s.end(v1alpha1.ReasonOrphaned, fmt.Sprintf("worker %q has left the fleet; the Job may still be running there", a.Cluster.Name))
	case s.Worker.Lost():
		return s.whileLost()
	case !s.hasCopy():
		return s.withoutCopy()
	default:
		return s.withCopy()
	}
}

// Rejected returns the step to take when the worker has refused to create or start the copy.
func Rejected(s State, why string) Step {
	message := fmt.Sprintf("worker %q rejected the Job: %s", s.assignment().Cluster.Name, why)
	if s.assignment().CopyUID != "" {
		return Step{Action: Evict, Reason: v1alpha1.ReasonRejected, Message: message}
	}
	return s.retry(v1alpha1.ReasonRejected, message)
}

// Stalled returns the step to take when the copy cannot be created or started just now.
func Stalled(s State, why string) Step {
	a := s.assignment()
	if s.Now.Sub(s.startedTrying()) < s.Policy.StartTimeout {
		return Step{Action: Wait, After: poll}
	}
	message := fmt.Sprintf("the Job did not start on worker %q within %s: %s", a.Cluster.Name, s.Policy.StartTimeout, why)
	if a.CopyUID != "" {
		return Step{Action: Evict, Reason: v1alpha1.ReasonStartTimeout, Message: message}
	}
	return s.retry(v1alpha1.ReasonStartTimeout, message)
}

func (s State) assignment() *v1alpha1.Assignment { return s.Workload.Status.Assignment }

func (s State) hasCopy() bool { return s.Copy != nil && s.Copy.UID == s.assignment().CopyUID }

func (s State) startedTrying() time.Time {
	a := s.assignment()
	if a.Dispatched != nil {
		return a.Dispatched.Time
	}
	return a.Time.Time
}

// recalled reports whether the attempt must end, for a reason that cannot be withdrawn.
func (s State) recalled() bool {
	return s.assignment().Eviction != nil || s.Workload.DeletionTimestamp != nil || s.Job == nil
}

func (s State) suspended() bool { return s.Workload.Spec.Suspended || s.Job.Suspended }

func (s State) unwanted() bool { return s.recalled() || s.suspended() || s.Job.Edited }

func (s State) beforeCopy() Step {
	switch c := s.Copy; {
	case !s.Worker.Protected:
		return Step{Action: Wait, After: poll}
	case c == nil && s.Job.RanHere:
		return s.end(v1alpha1.ReasonCopyLost, fmt.Sprintf(
			"the Job was restored from a backup, and its copy is gone from worker %q; it may have finished, so it is not run again: "+
				"to run it, create it without the annotation %s", s.assignment().Cluster.Name, v1alpha1.WorkerAnnotation))
	case c == nil:
		return Step{Action: Create}
	case c.Adoptable && !c.Deleting:
		return Step{Action: Record}
	case c.Claim == Foreign:
		return Rejected(s, "it already has one of that name, which this hub did not make")
	case c.Claim == Leftover || c.Deleting:
		return Stalled(s, "an earlier copy is still there")
	default:
		return Step{Action: Record}
	}
}

// afterRestore settles whose a recorded copy is, when a restore has changed the UIDs on the hub.
func (s State) afterRestore() Step {
	switch {
	case s.Job != nil:
		return Step{Action: Adopt}
	case !s.Copy.Strange:
		return Step{Action: Disown}
	default:
		return Step{Action: Release}
	}
}

func (s State) withCopy() Step {
	a, c := s.assignment(), s.Copy
	switch {
	case c.Deleting:
		// Its status now tells of the deletion, which counts pods as failed.
		return Step{Action: Wait}
	case s.Job == nil:
		return Step{Action: TakeBack}
	case c.Result == "" && s.recalled():
		return Step{Action: TakeBack}
	case c.Result == "" && s.suspended():
		return Step{Action: Evict, Reason: reasonSuspended, Message: "the Job is suspended"}
	case c.Result == "" && s.Worker.Leaving == v1alpha1.DeletionEvict:
		return Step{Action: Evict, Reason: v1alpha1.ReasonWorkerRemoved, Message: fmt.Sprintf("worker %q is leaving the fleet", a.Cluster.Name)}
	case c.Result == "" && c.Untouched:
		return Step{Action: Start}
	case s.Job.Behind:
		return Step{Action: Report}
	case c.Finished:
		return Step{Action: Finish, Result: c.Result}
	case c.Result == "" && !a.Started && c.Ready:
		return Step{Action: MarkStarted}
	case c.Result == "" && !a.Started:
		return s.whileStarting()
	case a.Problem != "":
		return Step{Action: Tell}
	default:
		return Step{Action: Wait}
	}
}

func (s State) whileStarting() Step {
	a := s.assignment()
	age := s.Now.Sub(s.startedTrying())
	left := s.Policy.StartTimeout - age
	switch {
	case left <= 0:
		message := fmt.Sprintf("the pods were not all ready on worker %q within %s", a.Cluster.Name, s.Policy.StartTimeout)
		if a.Problem != "" {
			message += ": " + a.Problem
		}
		return Step{Action: Evict, Reason: v1alpha1.ReasonStartTimeout, Message: message}
	case age < firstDiagnosis:
		return Step{Action: Wait, After: min(left, firstDiagnosis-age)}
	default:
		return Step{Action: Diagnose, After: min(left, age, maxDiagnosisDelay)}
	}
}

// withoutCopy ends an attempt whose recorded copy is gone.
func (s State) withoutCopy() Step {
	a := s.assignment()
	// If another cluster now answers, the copy was not taken back, whoever asked for that.
	if s.recalled() && a.ClusterID == s.Worker.ClusterID {
		return s.release()
	}
	message := fmt.Sprintf("the Job's copy is gone from worker %q", a.Cluster.Name)
	if s.Policy.RequeueLost {
		return s.retry(v1alpha1.ReasonCopyLost, message)
	}
	return s.end(v1alpha1.ReasonCopyLost, message+"; it may have finished, so it is not run again")
}

func (s State) whileLost() Step {
	a := s.assignment()
	message := fmt.Sprintf("worker %q cannot be reached", a.Cluster.Name)
	left := s.Policy.LostTimeout - s.Now.Sub(s.Worker.LostSince)
	if s.Policy.RequeueLost && left <= 0 {
		return s.requeue(v1alpha1.ReasonWorkerLost, fmt.Sprintf("%s since %s; the Job may still be running there", message, s.Worker.LostSince.UTC().Format(time.RFC3339)))
	}
	if s.Policy.RequeueLost {
		message += fmt.Sprintf("; the Job is requeued if that lasts %s", s.Policy.LostTimeout)
	} else {
		message, left = message+"; the Job waits for it", 0
	}
	if a.Problem != message {
		return Step{Action: Tell, Reason: v1alpha1.ReasonWorkerLost, Message: message}
	}
	return Step{Action: Wait, After: left}
}

func (s State) afterOutcome() Step {
	outcome := s.Workload.Status.Outcome
	if s.Job != nil && !s.Job.Finished {
		return Step{Action: Conclude}
	}
	left := s.Policy.retention(outcome.Result) - s.Now.Sub(outcome.Time.Time)
	keep := left > 0 && s.Job != nil && s.Workload.DeletionTimestamp == nil && s.Worker.Leaving == ""
	switch c := s.Copy; {
	case s.Worker.Lost() && keep && s.assignment().CopyUID != "":
		return Step{Action: Wait, After: left}
	case s.Worker.Lost(), s.Worker.Abandoned(), !s.hasCopy(), outcome.Reason == v1alpha1.ReasonOrphaned:
		return Step{Action: Release}
	case c.Deleting:
		return Step{Action: Wait}
	case !c.Finished:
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
	case e.Reason == v1alpha1.ReasonStartTimeout || e.Reason == v1alpha1.ReasonRejected:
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
	case s.Job != nil && s.Job.Result != "":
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
	failed := s.Workload.Status.FailedStarts + 1
	if failed >= s.Policy.MaxAttempts {
		return s.end(v1alpha1.ReasonAttemptsExhausted, fmt.Sprintf("attempt %d of %d failed: %s", failed, s.Policy.MaxAttempts, message))
	}
	return Step{Action: Retry, Reason: reason, Message: message, After: workload.Backoff(s.Policy.Backoff, failed)}
}

// end fails the Job, unless it had already been seen to succeed.
func (s State) end(reason, message string) Step {
	result := v1alpha1.ResultFailed
	if s.Job != nil && s.Job.Result != "" {
		result = s.Job.Result
	}
	return Step{Action: Finish, Result: result, Reason: reason, Message: message}
}
