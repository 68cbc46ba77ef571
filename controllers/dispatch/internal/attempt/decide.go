package attempt

import (
	"fmt"
	"maps"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const (
	reasonSuspended  = "Suspended"
	reasonJobDeleted = "JobDeleted"
)

// Decide returns the next step.
func Decide(s State) Step {
	step := s.next()
	if s.Job != nil && s.Workload.Status.Outcome == nil && (step.Action == Wait || step.Action == Diagnose) {
		step.After = control.Sooner(step.After, s.stopTime().Sub(s.Now))
	}
	return step
}

func (s State) next() Step {
	offline := s.Worker.Lost() || s.Worker.Abandoned()
	switch a := s.assignment(); {
	case s.hasCopy() && !s.Copy.Deleting && (s.Copy.Strange || s.Restored):
		return s.afterRestore()
	case s.Workload.Status.Outcome != nil:
		return s.afterOutcome()
	case !a.Charged:
		return Step{Action: Wait}
	case s.Job != nil && s.Job.Finished:
		return s.finish(s.Job.Result)
	case a.CopyUID == "" && (offline || s.unwanted() || s.overdue() || s.Worker.Leaving != "" || s.Worker.UID != a.Cluster.UID):
		// A copy that is not recorded has not started and never will, so it is left to collection.
		return s.release()
	case a.CopyUID == "":
		return s.beforeCopy()
	case s.Worker.Abandoned():
		return s.end(v1alpha1.ReasonOrphaned, fmt.Sprintf("worker %q has left the fleet; the Job may still be running there", a.Cluster.Name))
	case s.Worker.Lost():
		return s.whileLost()
	case s.Disabled && !s.deleted():
		return s.whileDisabled()
	case !s.hasCopy():
		return s.withoutCopy()
	default:
		return s.withCopy()
	}
}

func (s State) assignment() *v1alpha1.Assignment { return s.Workload.Status.Assignment }

func (s State) hasCopy() bool { return s.Copy != nil && s.Copy.UID == s.assignment().CopyUID }

func (s State) deleted() bool { return s.Workload.DeletionTimestamp != nil || s.Job == nil }

// recalled reports whether the attempt must end, for a reason that cannot be withdrawn.
func (s State) recalled() bool { return s.assignment().Eviction != nil || s.deleted() }

func (s State) suspended() bool { return s.Workload.Spec.Suspended || s.Job.Suspended }

func (s State) unwanted() bool { return s.recalled() || s.suspended() || s.Job.Edited }

func (s State) beforeCopy() Step {
	switch c := s.Copy; {
	case s.Disabled:
		return Declined(s, "the replica that owns it has not enabled that kind")
	case !s.Worker.Protected:
		return Step{Action: Wait, After: poll}
	case c == nil && s.Job.RanHere:
		return s.end(v1alpha1.ReasonCopyLost, fmt.Sprintf(
			"the Job was restored from a backup, and its copy is gone from worker %q; it may have finished, so it is not run again: "+
				"to run it, create it without the annotation %s", s.assignment().Cluster.Name, v1alpha1.WorkerAnnotation))
	case c == nil && s.Worker.Cordoned:
		return s.release() // The queue's owner had not seen that yet.
	case c == nil:
		return Step{Action: Create}
	case c.Adoptable && !c.Deleting:
		return Step{Action: Record}
	case c.Claim == Foreign:
		return Rejected(s, "it already has one of that name, which this hub did not make")
	case c.Claim == Leftover || c.Deleting:
		return s.stalled(s.Policy.StartTimeout, "an earlier copy is still there")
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
	case workload.Overran(s.Workload) && c.Result != v1alpha1.ResultSucceeded && !s.deleted():
		return s.stopOverrun()
	case c.Result == "" && s.overdue() && !s.recalled():
		return s.evictOverdue()
	case c.Result == "" && s.recalled() && c.Unsaved && !s.deleted():
		return Step{Action: SaveProgress}
	case c.Result == "" && s.recalled():
		return Step{Action: TakeBack}
	case c.Result == "" && s.suspended():
		return Step{Action: Evict, Reason: reasonSuspended, Message: "the Job is suspended"}
	case c.Result == "" && s.Worker.Leaving == v1alpha1.DeletionEvict:
		return Step{Action: Evict, Reason: v1alpha1.ReasonWorkerRemoved, Message: fmt.Sprintf("worker %q is leaving the fleet", a.Cluster.Name)}
	case c.Result == "" && s.Worker.Draining:
		return Step{Action: Evict, Reason: v1alpha1.ReasonWorkerDrained, Message: fmt.Sprintf("worker %q is being drained", a.Cluster.Name)}
	case c.Result == "" && c.Untouched && !workload.Held(s.Workload).Covers(c.Needs):
		return Declined(s, "its room was given back while its kind was disabled")
	case c.Result == "" && c.Untouched:
		return Step{Action: Start}
	case c.Result == "" && c.Outdated:
		return Step{Action: Revise}
	case c.Result == "" && c.Suspended && a.Started:
		return Step{Action: Resume}
	case s.Job.Behind:
		return Step{Action: Report}
	case c.Finished:
		return s.finish(c.Result)
	case c.Result != "":
		return s.telling("", "", 0)
	default:
		return s.whileRunning()
	}
}

// whileRunning has a copy that is as close to the hub's Job as the worker allows.
func (s State) whileRunning() Step {
	a, c := s.assignment(), s.Copy
	switch counts := workload.ToHold(s.Workload, c.Needs); {
	case !workload.Held(s.Workload).Covers(c.Needs):
		return Step{Action: Evict, Reason: v1alpha1.ReasonRejected, Message: fmt.Sprintf("worker %q gives the Job more pods than it holds room for", a.Cluster.Name)}
	case !a.Started && c.Ready && !c.Suspended:
		return Step{Action: MarkStarted}
	case !a.Started:
		return s.unlessUnscheduled(s.whileStarting())
	case !maps.Equal(counts, workload.Held(s.Workload)):
		return Step{Action: Hold, Counts: counts}
	case s.Unscheduled.Why != "":
		return s.whileDisplaced()
	default:
		return s.telling(events.ReasonEditNotApplied, c.Unapplied, 0)
	}
}

// whileDisabled goes by the pods, which are all that can be understood of the Job. It leaves the rest as
// it is, for the kind may be enabled again.
func (s State) whileDisabled() Step {
	if s.Pods == PodsUnread {
		return Step{Action: FindPods}
	}
	idle := s.Pods == PodsGone && (s.assignment().Started || workload.TimeStarting(s.Workload, s.Now) >= s.Policy.StartTimeout)
	if counts := workload.WhileDisabled(s.Workload, idle); !maps.Equal(counts, workload.Held(s.Workload)) {
		return Step{Action: Hold, Counts: counts}
	}
	return s.telling(events.ReasonKindDisabled, workload.DisabledMessage(s.Workload), workload.DisabledPoll)
}

// telling waits, once the user has been told of a problem. An empty one is over.
func (s State) telling(reason, problem string, after time.Duration) Step {
	switch {
	case s.assignment().Problem == problem:
		return Step{Action: Wait, After: after}
	case problem == "":
		return Step{Action: Tell}
	}
	return Step{Action: Tell, Reason: reason, Message: problem}
}

func (s State) whileStarting() Step {
	a := s.assignment()
	age := workload.TimeStarting(s.Workload, s.Now)
	left, first := s.Policy.StartTimeout-age, firstDiagnosis
	if s.Policy.Busy {
		first = max(first, min(busyDiagnosis, s.Policy.StartTimeout/2))
	}
	switch {
	case left <= 0:
		message := fmt.Sprintf("the pods were not all ready on worker %q within %s", a.Cluster.Name, s.Policy.StartTimeout)
		if a.Problem != "" {
			message += ": " + a.Problem
		}
		return Step{Action: Evict, Reason: v1alpha1.ReasonStartTimeout, Message: message}
	case age < first:
		return Step{Action: Wait, After: min(left, first-age)}
	default:
		return Step{Action: Diagnose, After: min(left, age, maxDiagnosisDelay)}
	}
}

// withoutCopy ends an attempt whose recorded copy is gone.
func (s State) withoutCopy() Step {
	a := s.assignment()
	// If another cluster now answers, the copy was not taken back, whoever asked for that.
	if a.ClusterID == s.Worker.ClusterID {
		switch {
		case s.Pods != PodsGone:
			return s.awaitPods(s.recalled() || s.suspended())
		case s.recalled():
			return s.release()
		}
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
	return s.telling(v1alpha1.ReasonWorkerLost, message, left)
}
