package intake

import (
	"context"
	"errors"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// rejectedError means that trying again will not start the Job with its flavors.
type rejectedError struct{ cause error }

func (e rejectedError) Error() string { return "the hub rejected the Job's start: " + e.cause.Error() }

// errChildRuns means that a child Job's controller has yet to catch up with its parent's suspension.
var errChildRuns = errors.New("a child Job has not stopped")

// patchJob starts, suspends or releases a Job on the hub.
func (r *jobReconciler) patchJob(ctx context.Context, s state, job jobkind.Job, what action) error {
	if what != suspendJob && jobkind.HasChildJobs(job) {
		if err := r.restoreChildren(ctx, job); err != nil {
			return err
		}
	}
	if what == releaseJob {
		if err := r.forgetStart(ctx, job); err != nil {
			return err
		}
	}
	before := jobkind.Clone(job).Object()
	if err := editJob(job, &s.workload.Status, what); err != nil {
		return err
	}
	switch err := r.patch(ctx, before, job.Object()); {
	case what == startJob && (apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)):
		return rejectedError{err}
	case err != nil:
		return err
	}
	return r.returnFields(ctx, before.GetManagedFields(), job)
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

func (r *jobReconciler) patch(ctx context.Context, before, after client.Object) error {
	return r.replica.Client().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), asOwner)
}

func (r *jobReconciler) forgetStart(ctx context.Context, job jobkind.Job) error {
	if restartable, ok := job.(jobkind.Restartable); !ok || !restartable.ForgetStart() {
		return nil
	}
	return r.replica.Client().Status().Update(ctx, job.Object(), asOwner)
}

// restoreChildren comes before their parent forgets what its flavors added.
func (r *jobReconciler) restoreChildren(ctx context.Context, parent jobkind.Job) error {
	var children batchv1.JobList
	family := parent.(jobkind.Parent)
	if err := r.replica.Client().List(ctx, &children, client.InNamespace(parent.Object().GetNamespace()), client.MatchingLabels(family.ChildLabels())); err != nil {
		return err
	}
	for i := range children.Items {
		child := batchjob.Kind.Wrap(&children.Items[i])
		if result, _ := child.Outcome(); result != "" || family.PodSetOf(child) == "" || child.Object().GetDeletionTimestamp() != nil {
			continue
		}
		if !child.Stopped() {
			return errChildRuns
		}
		if err := r.forgetStart(ctx, child); err != nil {
			return err
		}
		before := jobkind.Clone(child).Object()
		if err := jobkind.RestoreChild(parent, child); err != nil {
			return err
		}
		if err := r.patch(ctx, before, child.Object()); err != nil {
			return err
		}
	}
	return nil
}

// returnFields gives back the fields that a patch has taken from those who use server-side apply.
// Tolerations and node selectors are owned whole, so an unchanged manifest would otherwise conflict.
func (r *jobReconciler) returnFields(ctx context.Context, before []metav1.ManagedFieldsEntry, job jobkind.Job) error {
	applied := func(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
		return slices.DeleteFunc(slices.Clone(entries), func(e metav1.ManagedFieldsEntry) bool { return e.Operation != metav1.ManagedFieldsOperationApply })
	}
	left := applied(job.Object().GetManagedFields())
	if equality.Semantic.DeepEqual(applied(before), left) {
		return nil
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		now := job.Kind().New()
		if err := r.replica.Client().Get(ctx, client.ObjectKeyFromObject(job.Object()), now); err != nil {
			return err
		}
		if !equality.Semantic.DeepEqual(applied(now.GetManagedFields()), left) {
			return nil // Someone has applied it since.
		}
		returned := jobkind.Clone(job.Kind().Wrap(now)).Object()
		returned.SetManagedFields(append(applied(before), slices.DeleteFunc(returned.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
			return e.Operation == metav1.ManagedFieldsOperationApply || e.Manager == workload.NamespaceManager
		})...))
		return r.patch(ctx, now, returned)
	})
}
