package intake

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/events"
)

// Reasons of the evictions that a namespace's owner asks for.
const (
	reasonSuspended = "Suspended"
	reasonEdited    = "Edited"
)

// showAfter is how long a Job is queued before its status says so. A shorter wait is not worth a write.
const showAfter = 20 * time.Second

// state is all that a decision about one Job depends on.
type state struct {
	// job is nil if it is gone, replaced or being deleted. workload is nil if there is none.
	job      *digest
	workload *v1alpha1.QueuedWorkload
	surroundings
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

	// showWaiting writes the status of a Job for which no worker's owner speaks.
	showWaiting action = "show that the Job waits"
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
	switch w := s.workload; {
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
		return s.assignedToHub()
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
	if next := s.change(s.rest); next.action != wait || s.job == nil || !s.job.unshown || s.workload.Status.Outcome != nil {
		return next
	}
	if left := showAfter - s.now.Sub(s.job.CreationTimestamp.Time); left > 0 && !s.job.held {
		return step{after: left}
	}
	return step{action: showWaiting, doubtful: true}
}

// rest ends any assignment, and brings the Workload up to date with its Job.
func (s state) rest(w *v1alpha1.QueuedWorkload) {
	w.Unassign()
	switch job := s.job; {
	case job == nil || w.Status.Outcome != nil:
	case job.result != "":
		w.Status.Outcome = &v1alpha1.Outcome{Result: job.result, Time: metav1.NewTime(s.now)}
	case w.DeletionTimestamp == nil:
		spec := s.specFor(job)
		if spec.SpecHash != w.Spec.SpecHash || spec.Obstacle != nil || spec.Suspended {
			w.Status.QuotaWait = nil
		}
		setSpec(w, spec)
	}
	if w.DeletionTimestamp != nil || w.Status.Outcome != nil {
		w.Finalizers = slices.DeleteFunc(w.Finalizers, func(name string) bool { return name == v1alpha1.CopyFinalizer })
	}
}

// assignedToWorker leaves it to the worker's owner to end an assignment that is charged.
func (s state) assignedToWorker() step {
	w, job := s.workload, s.job
	a := w.Status.Assignment
	undecided := job != nil && job.result == "" && w.Status.Outcome == nil
	var eviction *v1alpha1.Eviction
	if undecided {
		eviction = s.objection(v1alpha1.RunOnWorkers, job.hash == w.Spec.SpecHash)
	}
	switch {
	case !a.Charged && (!undecided || eviction != nil || a.Eviction != nil || w.DeletionTimestamp != nil):
		return s.change(s.rest)
	case !undecided:
		return step{}
	default:
		return s.follow(eviction)
	}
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

// follow changes what may change under an assignment. The first eviction stands.
func (s state) follow(eviction *v1alpha1.Eviction) step {
	next := s.change(func(w *v1alpha1.QueuedWorkload) {
		if w.Spec.Suspended = s.job.held; s.job.invalid == nil {
			w.Spec.LostWorker = s.job.choices.LostWorker
		}
		if a := w.Status.Assignment; a.Eviction == nil {
			a.Eviction = eviction
		}
	})
	next.doubtful = next.action != wait
	return next
}
