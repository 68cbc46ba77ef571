package intake

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Reasons of the evictions that a namespace's owner asks for.
const (
	reasonSuspended = "Suspended"
	reasonEdited    = "Edited"
	reasonLate      = "Late"
)

// state is all that a decision about one Job depends on.
type state struct {
	// job is nil if it is gone, replaced or being deleted. workload is nil if there is none.
	job      *digest
	workload *v1alpha1.QueuedWorkload
	surroundings
	// pods is nil until the unfinished pods of a Job on the hub have been listed.
	pods *podList
	// busy means that the replica is handling a burst of Jobs.
	busy bool
	// now is by the hub's clock.
	now time.Time
	// backoff follows the first failed start on the hub.
	backoff time.Duration
}

// action is one write, or none. Each is conditional on the resourceVersion that was read.
type action string

const (
	wait action = ""

	createWorkload action = "create the Workload"
	updateWorkload action = "update the Workload"
	deleteWorkload action = "delete the Workload"

	// These write to a Job that runs on the hub.
	startJob   action = "start the Job"
	suspendJob action = "suspend the Job"
	releaseJob action = "release the Job"
	abortJob   action = "abort the Job"
	stopPods   action = "stop the Job's pods"
	// findPods is no write. It asks for the decision to be made again, with the pods.
	findPods action = "list the Job's pods"

	// showWaiting writes the status of a Job for which no worker's owner speaks.
	showWaiting action = "show that the Job waits"
	deleteJob   action = "delete the expired Job"
)

type step struct {
	action action
	// workload is what to create, or to update to.
	workload *v1alpha1.QueuedWorkload
	// doubtful marks a step that would do harm if a cache lagged. It is taken only after live reads.
	doubtful bool
	// news is for the Job's user, once the step is taken.
	news *note
	// after, if set, is when to decide again.
	after time.Duration
}

func decide(s state) step {
	next := s.nextStep()
	// A deletion changes the phase by no transition, and an earlier release stored none.
	if w := s.workload; next.action == wait && w != nil && w.Status.Assignment != nil && w.Status.Phase != workload.PhaseOf(w) {
		next.action, next.workload = updateWorkload, w.DeepCopy()
		workload.Wait(next.workload, w.Status.Reason)
	}
	return next
}

func (s state) nextStep() step {
	switch w := s.workload; {
	case s.job != nil && !s.job.expiry.IsZero() && (w == nil || w.Status.Outcome != nil):
		return s.expire()
	case w == nil && (s.job == nil || s.job.runOn == "" || s.job.queue == "" || s.job.result != ""):
		return step{}
	case w == nil:
		w = newWorkload(s.job)
		setSpec(w, s.specFor(s.job))
		return step{action: createWorkload, workload: w}
	case (s.job == nil || s.job.runOn == "") && w.DeletionTimestamp == nil:
		return step{action: deleteWorkload, doubtful: true}
	case w.DeletionTimestamp == nil && w.Status.Outcome == nil && !slices.Contains(w.Finalizers, v1alpha1.CopyFinalizer):
		// An uninstall took it off.
		return s.change(func(w *v1alpha1.QueuedWorkload) { w.Finalizers = append(w.Finalizers, v1alpha1.CopyFinalizer) })
	case w.Status.Assignment == nil:
		return s.unassigned()
	case w.Status.Assignment.Cluster == nil:
		next := s.assignedToHub()
		if s.job != nil {
			next.after = control.Sooner(next.after, workload.StopTime(w, s.job.deadline).Sub(s.now))
		}
		return next
	default:
		return s.assignedToWorker()
	}
}

// change returns the step that applies edit to the Workload, if that changes it.
func (s state) change(edit func(*v1alpha1.QueuedWorkload)) step {
	w := s.workload.DeepCopy()
	if edit(w); equality.Semantic.DeepEqual(w, s.workload) {
		return step{}
	}
	return step{action: updateWorkload, workload: w}
}

func (s state) unassigned() step {
	if job := s.job; job != nil && job.runOn == v1alpha1.RunOnHub && job.result == "" {
		switch {
		case !job.suspended:
			return step{action: suspendJob, doubtful: true}
		case job.attempt != 0 && !job.released && job.stopped:
			return step{action: releaseJob, doubtful: true}
		}
	}
	if next := s.change(s.rest); next.action != wait {
		return next
	}
	return s.show()
}

// show says on a Job without a copy that it waits, as kubectl would otherwise call it running.
func (s state) show() step {
	if s.job == nil || !s.job.unshown || s.workload.Status.Outcome != nil {
		return step{}
	}
	switch age := s.now.Sub(s.job.CreationTimestamp.Time); {
	case s.job.held:
	case age < showAfter:
		return step{after: showAfter - age}
	case age < showAfterInBurst && s.busy:
		return step{after: showAfter}
	}
	return step{action: showWaiting, doubtful: true}
}

// expire honours the TTL of a finished Job, which its own controller does not for one that it did not run.
func (s state) expire() step {
	left := s.job.expiry.Sub(s.now)
	if left <= 0 {
		return step{action: deleteJob, doubtful: true}
	}
	var next step
	if w := s.workload; w != nil && w.Status.Assignment == nil {
		next = s.change(s.rest)
	}
	next.after = left
	return next
}

// rest ends any assignment, and brings the Workload up to date with its Job.
func (s state) rest(w *v1alpha1.QueuedWorkload) {
	workload.Release(w)
	switch job := s.job; {
	case job == nil || w.Status.Outcome != nil:
	case job.result != "":
		workload.Finish(w, v1alpha1.Outcome{Result: job.result, Time: metav1.NewTime(s.now)})
	case w.DeletionTimestamp == nil:
		setSpec(w, s.specFor(job))
	}
	workload.LetGo(w)
}

// assignedToWorker leaves it to the worker's owner to end an assignment that is charged, and to pass
// an edit on to a copy.
func (s state) assignedToWorker() step {
	w, job := s.workload, s.job
	a := w.Status.Assignment
	undecided := job != nil && job.result == "" && w.Status.Outcome == nil
	var eviction *v1alpha1.Eviction
	if undecided {
		eviction = s.objection(v1alpha1.RunOnWorkers, job.hash == w.Spec.SpecHash || a.CopyUID != "")
	}
	switch {
	case !a.Charged && (!undecided || eviction != nil || a.Eviction != nil || w.DeletionTimestamp != nil):
		return s.change(s.rest)
	case !undecided:
		return step{}
	}
	if next := s.follow(eviction); next.action != wait || a.CopyUID != "" {
		return next
	}
	return s.show()
}

// objection returns why the Job, as it is now, cannot keep an assignment to run in the given place.
func (s state) objection(runOn v1alpha1.RunOn, asPriced bool) *v1alpha1.Eviction {
	switch job := s.job; {
	case job.held:
		return &v1alpha1.Eviction{Reason: reasonSuspended, Message: fmt.Sprintf("the %s was suspended", job.Kind)}
	case job.runOn != runOn:
		return &v1alpha1.Eviction{Reason: events.ReasonRunsElsewhere, Message: fmt.Sprintf("the %s was not made to run on %s", job.Kind, place(runOn))}
	case job.queue != s.workload.Spec.LocalQueue:
		return &v1alpha1.Eviction{Reason: reasonEdited, Message: fmt.Sprintf("the %s was moved to LocalQueue %q", job.Kind, job.queue)}
	case !asPriced:
		return &v1alpha1.Eviction{Reason: reasonEdited, Message: fmt.Sprintf("the %s's spec was edited, so it is queued again", job.Kind)}
	}
	return nil
}

// follow changes what may change under an assignment.
func (s state) follow(eviction *v1alpha1.Eviction) step {
	next := s.change(func(w *v1alpha1.QueuedWorkload) {
		spec := w.Spec
		if spec.Suspended, spec.JobRevision = s.job.held, s.job.revision; s.job.invalid == nil {
			spec.LostWorker = s.job.choices.LostWorker
		}
		if workload.Respecify(w, spec); eviction != nil {
			workload.Evict(w, eviction.Reason, eviction.Message)
		}
	})
	next.doubtful = next.action != wait
	return next
}
