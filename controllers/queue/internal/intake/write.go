package intake

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/workload"
)

var asOwner = client.FieldOwner(workload.NamespaceManager)

// take makes a step's write. job is needed for the steps that are doubtful.
func (r *jobReconciler) take(ctx context.Context, s state, job jobkind.Job, next step) (err error) {
	hub := r.replica.Client()
	switch next.action {
	case createWorkload:
		err = hub.Create(ctx, next.workload, asOwner)
	case updateWorkload:
		err = hub.Update(ctx, next.workload, asOwner)
	case deleteWorkload:
		err = hub.Delete(ctx, s.workload, client.Preconditions{UID: &s.workload.UID})
	case abortJob:
		job.Abort(next.news.reason, brief(next.news.message), s.now)
		err = hub.Status().Update(ctx, job.Object(), asOwner)
	case showWaiting:
		job.ShowWaiting(s.now)
		err = hub.Status().Update(ctx, job.Object(), asOwner)
	default:
		err = r.patchJob(ctx, s, job, next.action)
	}
	if rejection, ok := errors.AsType[rejectedError](err); ok {
		return r.take(ctx, s, job, s.follow(&v1alpha1.Eviction{Reason: v1alpha1.ReasonRejected, Message: brief(rejection.Error())}))
	} else if err != nil {
		return fmt.Errorf("cannot %s: %w", next.action, err)
	}

	if w := next.workload; w != nil && w.DeletionTimestamp == nil {
		r.written.Set(client.ObjectKeyFromObject(w), w.ResourceVersion, catchUp)
	}
	if n := next.news; n != nil {
		if err := r.events.Write(ctx, n.event(s.job, fmt.Sprint(s.workload.UID, "/", s.workload.Status.Attempt))); err != nil {
			log.FromContext(ctx).Error(err, "Cannot write an Event", "reason", n.reason)
		}
	}
	return nil
}

// rejectedError means that trying again will not start the Job with its flavors.
type rejectedError struct{ cause error }

func (e rejectedError) Error() string { return "the hub rejected the Job's start: " + e.cause.Error() }

func (r *jobReconciler) patchJob(ctx context.Context, s state, job jobkind.Job, what action) error {
	if what == releaseJob && job.ForgetStart() {
		if err := r.replica.Client().Status().Update(ctx, job.Object(), asOwner); err != nil {
			return err
		}
	}
	patch := client.MergeFromWithOptions(jobkind.Clone(job).Object(), client.MergeFromWithOptimisticLock{})
	if err := editJob(job, &s.workload.Status, what); err != nil {
		return err
	}
	err := r.replica.Client().Patch(ctx, job.Object(), patch, asOwner)
	if what == startJob && (apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)) {
		return rejectedError{err}
	}
	return err
}

// editJob starts, suspends or releases job, in memory.
func editJob(job jobkind.Job, status *v1alpha1.QueuedWorkloadStatus, what action) error {
	job.SetSuspended(what != startJob)
	if what == releaseJob {
		return jobkind.Release(job, status.Attempt)
	}
	if what == startJob {
		if err := jobkind.Inject(job, status.Attempt, status.Assignment.PodSets); err != nil {
			return rejectedError{err}
		}
	}
	return nil
}
