package batchjob

import (
	"cmp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// ShowCopy keeps what the API server lets no later attempt undo: the start time, and the highest counts.
func (b batchJob) ShowCopy(workerCopy jobkind.Job, now time.Time) {
	from, status := workerCopy.Object().(*batchv1.Job).Status.DeepCopy(), &b.job.Status
	status.Active, status.Ready, status.Terminating = from.Active, from.Ready, from.Terminating
	status.CompletedIndexes, status.FailedIndexes = from.CompletedIndexes, from.FailedIndexes
	status.Failed = max(status.Failed, from.Failed)
	if status.Succeeded < from.Succeeded || b.elastic() {
		status.Succeeded = from.Succeeded
	}
	status.StartTime = cmp.Or(status.StartTime, from.StartTime)

	if workerCopy.Suspended() {
		b.setCondition(batchv1.JobSuspended, corev1.ConditionTrue, "SuspendedOnWorker", "Job was suspended on its worker", now)
	} else {
		b.dropSuspended()
	}
	for _, c := range from.Conditions {
		if c.Type != batchv1.JobSuspended {
			b.setCondition(c.Type, c.Status, c.Reason, c.Message, c.LastTransitionTime.Time)
		}
	}
	if _, finished := b.Outcome(); finished {
		b.finish(ptr.Deref(from.CompletionTime, metav1.NewTime(now)))
	}
}

func (b batchJob) ShowWaiting(now time.Time) {
	b.showNoPods()
	// The next attempt keeps what has succeeded, and tries again what has failed.
	status := &b.job.Status
	status.FailedIndexes = nil
	if b.Suspended() {
		status.StartTime = nil
	}
	reason, message := jobkind.WaitingReason(b)
	b.setCondition(batchv1.JobSuspended, corev1.ConditionTrue, reason, message, now)
}

func (b batchJob) ShowOutcome(outcome *v1alpha1.Outcome) {
	decided, finished := b.Outcome()
	if finished {
		return
	}
	if !b.Suspended() {
		b.dropSuspended()
	}
	b.setResult(cmp.Or(decided, outcome.Result), cmp.Or(outcome.Reason, string(outcome.Result)), outcome.Message, outcome.Time.Time)
	b.finish(outcome.Time)
}

func (b batchJob) Abort(reason, message string, now time.Time) {
	// The API server lets no Job finish without a start time.
	b.job.Status.StartTime = cmp.Or(b.job.Status.StartTime, new(metav1.NewTime(now)))
	b.setCondition(batchv1.JobFailureTarget, corev1.ConditionTrue, reason, message, now)
}

// dropSuspended does not set the condition to false, which Argo CD reads as the end of the Job.
func (b batchJob) dropSuspended() {
	b.job.Status.Conditions = slices.DeleteFunc(b.job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobSuspended })
}

// setResult sets a final condition. One that is decided keeps the reason that it was decided for.
func (b batchJob) setResult(result v1alpha1.Result, reason, message string, at time.Time) {
	decided, final := resultConditions(result)
	if !b.has(decided) {
		b.setCondition(decided, corev1.ConditionTrue, reason, message, at)
	}
	c := b.job.Status.Conditions[b.conditionIndex(decided)]
	b.setCondition(final, corev1.ConditionTrue, c.Reason, c.Message, at)
}

func resultConditions(result v1alpha1.Result) (decided, final batchv1.JobConditionType) {
	if result == v1alpha1.ResultSucceeded {
		return batchv1.JobSuccessCriteriaMet, batchv1.JobComplete
	}
	return batchv1.JobFailureTarget, batchv1.JobFailed
}

// finish supplies what the API server demands of a finished Job, and an older worker may not have set.
func (b batchJob) finish(at metav1.Time) {
	b.showNoPods()
	status := &b.job.Status
	status.StartTime = cmp.Or(status.StartTime, &at)
	result, _ := b.Outcome()
	if decided, final := resultConditions(result); !b.has(decided) {
		c := status.Conditions[b.conditionIndex(final)]
		b.setCondition(decided, corev1.ConditionTrue, c.Reason, c.Message, c.LastTransitionTime.Time)
	}
	if result == v1alpha1.ResultSucceeded && status.CompletionTime == nil {
		// The two times may come from two workers' clocks.
		if status.CompletionTime = &at; at.Before(status.StartTime) {
			status.CompletionTime = status.StartTime
		}
	}
}

func (b batchJob) showNoPods() {
	status := &b.job.Status
	status.Active, status.Ready, status.Terminating, status.UncountedTerminatedPods = 0, new(int32(0)), new(int32(0)), nil
}

// elastic reports whether the API server lets status.succeeded fall.
func (b batchJob) elastic() bool {
	spec := &b.job.Spec
	return ptr.Deref(spec.CompletionMode, "") == batchv1.IndexedCompletion && ptr.Equal(spec.Completions, spec.Parallelism)
}

func (b batchJob) conditionIndex(kind batchv1.JobConditionType) int {
	return slices.IndexFunc(b.job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind })
}

func (b batchJob) setCondition(kind batchv1.JobConditionType, status corev1.ConditionStatus, reason, message string, at time.Time) {
	i := b.conditionIndex(kind)
	if i < 0 {
		i = len(b.job.Status.Conditions)
		b.job.Status.Conditions = append(b.job.Status.Conditions, batchv1.JobCondition{Type: kind})
	}
	c := &b.job.Status.Conditions[i]
	if c.Status != status {
		c.Status, c.LastProbeTime, c.LastTransitionTime = status, metav1.NewTime(at), metav1.NewTime(at)
	}
	c.Reason, c.Message = reason, message
}
