package workload

import (
	"cmp"
	"fmt"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// maxDoublings caps the backoff at 64 times its first value.
const maxDoublings = 6

// ownDeadlineGrace covers the time from an assignment to the start, from which a Job's controller counts.
// Longer lets one that starts late delay a Job for which room is held.
const ownDeadlineGrace = 30 * time.Second

// StartPolicy limits how long and how often a Job tries to start, on the hub and on workers alike.
type StartPolicy struct {
	StartTimeout time.Duration
	MaxAttempts  int32
	// Backoff follows the first failed start, and doubles with each further one.
	Backoff time.Duration
}

// StartPolicyOf applies the defaults to a queue's policy, which is zero if the queue is gone.
func StartPolicyOf(queue v1alpha1.StartPolicy, backoff time.Duration) StartPolicy {
	return StartPolicy{control.DurationOr(queue.Timeout, v1alpha1.DefaultStartTimeout), cmp.Or(queue.MaxAttempts, v1alpha1.DefaultMaxAttempts), backoff}
}

// AfterFailure returns how long w waits if its present attempt fails. If that would be the last, it
// returns why the Job fails instead.
func (p StartPolicy) AfterFailure(w *v1alpha1.QueuedWorkload, cause string) (backoff time.Duration, exhausted string) {
	if failed := w.Status.FailedStarts + 1; failed >= p.MaxAttempts {
		return 0, fmt.Sprintf("attempt %d of %d failed: %s", failed, p.MaxAttempts, cause)
	}
	return p.Backoff << min(w.Status.FailedStarts, maxDoublings), ""
}

// TimeStarting returns how much of the start timeout an assigned Workload has used.
func TimeStarting(w *v1alpha1.QueuedWorkload, now time.Time) time.Duration {
	a := w.Status.Assignment
	return now.Sub(cmp.Or(a.Dispatched, &a.Time).Time)
}

// FailsStart reports whether an eviction, which may be nil, counts against the Job's attempts.
func FailsStart(e *v1alpha1.Eviction) bool {
	return e != nil && (e.Reason == v1alpha1.ReasonStartTimeout || e.Reason == v1alpha1.ReasonRejected)
}

// Deadline returns when an assigned Workload's run time is up, or zero if it has no limit.
func Deadline(w *v1alpha1.QueuedWorkload) time.Time {
	return DeadlineFrom(w, w.Status.Assignment.Time.Time)
}

// DeadlineFrom returns what the deadline would be if w were assigned at the given time.
func DeadlineFrom(w *v1alpha1.QueuedWorkload, assigned time.Time) time.Time {
	if w.Spec.MaxRunTime == nil {
		return time.Time{}
	}
	return After(assigned, w.Spec.MaxRunTime.Duration)
}

// After returns when an assignment has surely lasted so long. Its time is stored in whole seconds, which must not shorten that.
func After(assigned time.Time, lasting time.Duration) time.Time {
	return assigned.Truncate(time.Second).Add(time.Second + lasting)
}

// StopTime returns when the fleet stops an assigned Workload, or zero if never. own is the deadline that the Job
// has now, or zero. If that is its limit, its controller is left to end it, as it would without a queue.
func StopTime(w *v1alpha1.QueuedWorkload, own time.Duration) time.Time {
	if w.Spec.MaxRunTime != nil && own == w.Spec.MaxRunTime.Duration {
		return Deadline(w).Add(ownDeadlineGrace)
	}
	return Deadline(w)
}

// Overdue reports whether the [StopTime] has come.
func Overdue(w *v1alpha1.QueuedWorkload, own time.Duration, now time.Time) bool {
	return w.Spec.MaxRunTime != nil && !now.Before(StopTime(w, own))
}

// OverdueMessage is for the user of a Job that is stopped for that.
func OverdueMessage(w *v1alpha1.QueuedWorkload) string {
	return fmt.Sprintf("the %s has had its maximum run time, %s, which is the least of its annotation %s, its activeDeadlineSeconds and its queue's maxRunTime",
		w.Spec.Job.Kind, w.Spec.MaxRunTime.Duration, v1alpha1.MaxRunTimeAnnotation)
}

// Overran reports whether an assigned Workload is evicted for its run time, and so is to fail.
func Overran(w *v1alpha1.QueuedWorkload) bool {
	e := w.Status.Assignment.Eviction
	return e != nil && e.Reason == v1alpha1.ReasonDeadlineExceeded
}
