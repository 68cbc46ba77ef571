package intake

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// assignedToHub starts and stops a Job on the hub. An assignment ends only once the Job itself
// records that it has stopped, so neither a stale cache nor a late write can leave it running unpaid.
func (s state) assignedToHub() step {
	w, job := s.workload, s.job
	a := w.Status.Assignment
	switch {
	case job == nil || job.runOn != v1alpha1.RunOnHub:
		next := s.change(s.rest)
		next.doubtful = true
		return next
	case job.finished:
		return s.change(s.finish)
	case job.result != "":
		return step{} // Its pods are stopping, and it cannot run again.
	case a.Eviction != nil || w.DeletionTimestamp != nil:
		return s.takeBack()
	}

	started := job.attempt == w.Status.Attempt
	eviction := s.objection(v1alpha1.RunOnHub, job.hash == w.Spec.SpecHash || s.withinPrice())
	switch {
	case eviction != nil:
		return s.follow(eviction)
	case started && (job.suspended || job.released):
		return s.follow(&v1alpha1.Eviction{Reason: reasonSuspended, Message: fmt.Sprintf("the %s was suspended", job.Kind)})
	case !started && !job.suspended:
		return step{action: suspendJob, doubtful: true}
	case !started && !s.mayHavePods():
		return step{action: startJob, doubtful: true}
	case a.Started:
		return step{}
	case started && job.ready:
		return s.change(func(w *v1alpha1.QueuedWorkload) { w.Status.Assignment.Started = true })
	}

	timeout, _ := s.startPolicy()
	if left := timeout - s.now.Sub(a.Time.Time); left > 0 {
		return step{after: left}
	}
	return s.follow(&v1alpha1.Eviction{Reason: v1alpha1.ReasonStartTimeout, Message: fmt.Sprintf("the pods were not all ready within %s", timeout)})
}

func (s state) mayHavePods() bool { return s.job.attempt != 0 && !s.job.released && !s.job.stopped }

// withinPrice reports whether an edited Job needs no more than it was assigned for.
func (s state) withinPrice() bool {
	now, _, _ := s.price(s.job.podSets)
	return slices.EqualFunc(now, s.workload.Spec.PodSets, func(now, then v1alpha1.PodSet) bool {
		// A default priority that has changed since is no edit.
		now.Template.Spec.Priority, now.Template.Spec.PriorityClassName = then.Template.Spec.Priority, then.Template.Spec.PriorityClassName
		return now.Name == then.Name && now.Count <= then.Count && equality.Semantic.DeepEqual(now.Template, then.Template)
	})
}

func (s state) startPolicy() (timeout time.Duration, maxAttempts int32) {
	var policy v1alpha1.StartPolicy
	if s.cluster != nil {
		policy = s.cluster.Spec.Start
	}
	timeout = cmp.Or(policy.Timeout, &metav1.Duration{Duration: v1alpha1.DefaultStartTimeout}).Duration
	return timeout, cmp.Or(policy.MaxAttempts, v1alpha1.DefaultMaxAttempts)
}

func (s state) failedStart() bool {
	e := s.workload.Status.Assignment.Eviction
	return e != nil && (e.Reason == v1alpha1.ReasonStartTimeout || e.Reason == v1alpha1.ReasonRejected)
}

// exhaustion returns why the Job must fail, or nil if it may try again.
func (s state) exhaustion() *note {
	status := &s.workload.Status
	if _, limit := s.startPolicy(); s.failedStart() && status.FailedStarts+1 >= limit {
		return warning(v1alpha1.ReasonAttemptsExhausted,
			fmt.Sprintf("attempt %d of %d failed: %s", status.FailedStarts+1, limit, status.Assignment.Eviction.Message))
	}
	return nil
}

func (s state) takeBack() step {
	job, status := s.job, &s.workload.Status
	switch end := s.exhaustion(); {
	case !job.suspended:
		return step{action: suspendJob, doubtful: true}
	case s.mayHavePods():
		return step{}
	case job.attempt != status.Attempt || !job.released:
		return step{action: releaseJob, doubtful: true}
	case end != nil:
		return step{action: abortJob, doubtful: true, news: end}
	}

	next := s.change(func(w *v1alpha1.QueuedWorkload) {
		if s.failedStart() {
			w.Status.FailedStarts++
			w.Status.NotBefore = &metav1.Time{Time: s.now.Add(workload.Backoff(s.backoff, w.Status.FailedStarts))}
		}
		s.rest(w)
	})
	next.doubtful = true
	if e := status.Assignment.Eviction; e != nil && e.Reason != reasonSuspended {
		next.news = warning(e.Reason, fmt.Sprintf("attempt %d has ended: %s", status.Attempt, e.Message))
	}
	return next
}

func (s state) finish(w *v1alpha1.QueuedWorkload) {
	s.rest(w)
	if end := s.exhaustion(); end != nil && s.job.result == v1alpha1.ResultFailed {
		w.Status.Outcome.Reason, w.Status.Outcome.Message = end.reason, end.message
	}
}
