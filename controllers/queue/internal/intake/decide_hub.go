package intake

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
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
		return s.oncePodsEnd(next, false)
	case job.finished && job.outlivedByPods:
		// The pods that outlast a success may still be saving their work.
		return s.oncePodsEnd(s.change(s.finish), job.result == v1alpha1.ResultFailed || a.Eviction != nil)
	case job.finished:
		return s.change(s.finish)
	case job.result != "":
		return step{} // Its pods are stopping, and it cannot run again.
	case a.Eviction != nil || w.DeletionTimestamp != nil:
		return s.takeBack()
	}

	started := job.attempt == w.Status.Attempt
	eviction := s.objection(v1alpha1.RunOnHub, s.paidFor(started))
	switch {
	case workload.Overdue(w, job.deadline, s.now):
		return s.follow(s.overdue(started))
	case eviction != nil:
		return s.follow(eviction)
	case started && (job.suspended || job.released):
		return s.follow(&v1alpha1.Eviction{Reason: reasonSuspended, Message: fmt.Sprintf("the %s was suspended", job.Kind)})
	case !started && !job.suspended:
		return step{action: suspendJob, doubtful: true}
	case !started && !s.mayHavePods():
		return step{action: startJob, doubtful: true}
	case a.Started || started && job.ready:
		return s.change(func(w *v1alpha1.QueuedWorkload) {
			workload.MarkStarted(w)
			workload.Hold(w, workload.ToHold(w, job.needs))
		})
	}
	return s.whileStarting()
}

// overdue ends an attempt whose run time is up. That fails no Job which has only waited.
func (s state) overdue(started bool) *v1alpha1.Eviction {
	switch a := s.workload.Status.Assignment; {
	case !started:
		return &v1alpha1.Eviction{Reason: reasonLate, Message: "its run time had passed before it could be started, so it is queued again"}
	case !a.Started && a.Problem != "":
		return &v1alpha1.Eviction{Reason: events.ReasonWaitingForQuota, Message: "its pods have waited for a quota for all its run time, so it waits until that has room for all"}
	}
	return &v1alpha1.Eviction{Reason: v1alpha1.ReasonDeadlineExceeded, Message: workload.OverdueMessage(s.workload)}
}

// paidFor reports whether the Job needs no more than it was assigned for. The templates of one that has
// started cannot change, so only a new default could make them differ.
func (s state) paidFor(started bool) bool {
	w := s.workload
	if started {
		return workload.Held(w).Covers(s.job.needs)
	}
	return maps.Equal(workload.Held(w), workload.Priced(w)) && (s.job.hash == w.Spec.SpecHash || s.withinPrice())
}

// whileStarting lets no attempt fail for the time in which its pods wait for a quota.
func (s state) whileStarting() step {
	status := &s.workload.Status
	a := status.Assignment
	timeout, age := s.startPolicy().StartTimeout, workload.TimeStarting(s.workload, s.now)
	switch {
	case age < min(firstLook, timeout):
		return step{after: min(firstLook, timeout) - age}
	case s.pods == nil:
		return step{action: findPods, doubtful: true}
	case s.pods.allGated() && a.Problem != "" && age >= min(gateGrace, timeout) && status.QuotaWait == nil:
		// A Job whose room came once already keeps its pods at the gate, or it could lose every turn.
		return s.follow(&v1alpha1.Eviction{Reason: events.ReasonWaitingForQuota,
			Message: "all its pods wait for a ClusterQuota, so it leaves its queue's room to others until that has room"})
	case s.pods.waitForQuota() && a.Problem != "" && age >= timeout:
		// Two gangs could each have half of a quota for ever.
		return s.follow(&v1alpha1.Eviction{Reason: events.ReasonWaitingForQuota,
			Message: fmt.Sprintf("some of its pods have waited %s for a quota, so it waits until that has room for all", timeout)})
	case s.pods.waitForQuota():
		return s.telling(&note{corev1.EventTypeNormal, events.ReasonWaitingForQuota,
			"its pods wait for a quota, which costs it no attempt"}, min(age, gateGrace))
	case a.Problem != "":
		return s.change(func(w *v1alpha1.QueuedWorkload) {
			workload.Report(w, "", "")
			workload.RestartTimeout(w, s.now)
		})
	case age < timeout:
		return step{after: min(timeout-age, age, slowestLook)}
	}
	return s.follow(&v1alpha1.Eviction{Reason: v1alpha1.ReasonStartTimeout, Message: fmt.Sprintf("the pods were not all ready within %s", timeout)})
}

// oncePodsEnd returns next if the Job has no pod left that takes room.
func (s state) oncePodsEnd(next step, stop bool) step {
	switch {
	case s.pods == nil:
		return step{action: findPods, doubtful: true}
	case len(s.pods.items) == 0 && !s.pods.orphanedJobs:
		return next
	case len(s.pods.items) == 0:
		return step{after: stayingPoll}
	case len(workload.Staying(s.pods.items)) == 0 && workload.Stuck(s.pods.items, s.now):
		return s.telling(warning(events.ReasonPodsRemain, workload.StuckMessage), stayingPoll)
	case len(workload.Staying(s.pods.items)) == 0:
		return step{after: stoppingPoll}
	case stop:
		return step{action: stopPods, doubtful: true, after: stoppingPoll}
	case s.workload.DeletionTimestamp != nil && s.now.Sub(s.workload.DeletionTimestamp.Time) < stayingPoll:
		return step{after: stoppingPoll} // The garbage collector is probably about to delete them.
	case s.job != nil && s.now.Sub(s.job.ended).Abs() < stayingPoll:
		return step{after: stoppingPoll} // Or its operator is.
	}
	return s.telling(warning(events.ReasonPodsRemain, "some of its pods still run, and it holds its room until they end"), stayingPoll)
}

// telling records a problem and announces it, or else waits.
func (s state) telling(problem *note, after time.Duration) step {
	next := s.change(func(w *v1alpha1.QueuedWorkload) { workload.Report(w, problem.reason, problem.message) })
	if next.after = after; next.action != wait {
		next.news = problem
	}
	return next
}

func (s state) mayHavePods() bool { return s.job.attempt != 0 && !s.job.released && !s.job.stopped }

// withinPrice reports whether an edited Job needs no more than it was assigned for.
func (s state) withinPrice() bool {
	now, _, _ := s.price(s.job.podSets)
	return slices.EqualFunc(now, s.workload.Spec.PodSets, func(now, then v1alpha1.PodSet) bool {
		// A default priority that has changed since is no edit.
		now.Template.Spec.Priority, now.Template.Spec.PriorityClassName = then.Template.Spec.Priority, then.Template.Spec.PriorityClassName
		then.Template.Labels = workload.WithoutIdentity(then.Template.Labels, s.workload.Spec.Job)
		return now.Name == then.Name && now.Count <= then.Count && equality.Semantic.DeepEqual(now.Template, then.Template)
	})
}

func (s state) startPolicy() workload.StartPolicy {
	return workload.StartPolicyOf(cmp.Or(s.cluster, &v1alpha1.ClusterQueue{}).Spec.Start, s.backoff)
}

// afterAttempt returns how long the Job waits once it is taken back, or why it fails instead.
func (s state) afterAttempt() (backoff time.Duration, failure *note) {
	switch e := s.workload.Status.Assignment.Eviction; {
	case workload.Overran(s.workload):
		return 0, warning(e.Reason, e.Message)
	case workload.FailsStart(e):
		var exhausted string
		if backoff, exhausted = s.startPolicy().AfterFailure(s.workload, e.Message); exhausted != "" {
			return 0, warning(v1alpha1.ReasonAttemptsExhausted, exhausted)
		}
	}
	return backoff, nil
}

func (s state) takeBack() step {
	job, status := s.job, &s.workload.Status
	backoff, failure := s.afterAttempt()
	switch {
	case !job.suspended:
		return step{action: suspendJob, doubtful: true}
	case s.mayHavePods():
		return step{}
	case job.attempt != 0 && !job.released && job.outlivedByPods:
		return s.oncePodsEnd(step{action: releaseJob, doubtful: true}, false)
	case job.attempt != status.Attempt || !job.released:
		return step{action: releaseJob, doubtful: true}
	case failure != nil:
		return step{action: abortJob, doubtful: true, news: failure}
	}

	next := s.change(func(w *v1alpha1.QueuedWorkload) {
		if workload.FailsStart(status.Assignment.Eviction) {
			workload.FailStart(w, s.now, backoff)
		}
		s.rest(w)
		if e := status.Assignment.Eviction; e != nil && e.Reason == events.ReasonWaitingForQuota && w.Pending() && w.Spec.Obstacle == nil {
			// It keeps its place among the quotas' wants, as a Job for workers does.
			workload.WaitForQuota(w, &v1alpha1.QuotaWait{Flavors: s.workload.Flavors()})
		}
	})
	next.doubtful = true
	if e := status.Assignment.Eviction; e != nil && e.Reason != reasonSuspended {
		next.news = warning(e.Reason, fmt.Sprintf("attempt %d has ended: %s", status.Attempt, e.Message))
	}
	return next
}

func (s state) finish(w *v1alpha1.QueuedWorkload) {
	if _, failure := s.afterAttempt(); failure != nil && s.job.result == v1alpha1.ResultFailed {
		workload.Finish(w, v1alpha1.Outcome{Result: s.job.result, Time: metav1.NewTime(s.now), Reason: failure.reason, Message: failure.message})
	}
	s.rest(w)
}
