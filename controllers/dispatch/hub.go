package dispatch

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/attempt"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// update changes the Workload, at the resourceVersion that was read.
func (r *round) update(ctx context.Context, change func(*v1alpha1.QueuedWorkload)) error {
	w := r.workload.DeepCopy()
	change(w)
	workload.Meter(r.workload, w, r.replica.HubTime())
	if err := r.hub.Update(ctx, w); err != nil {
		return hubError("writing the Workload", err)
	}
	r.workload = w
	return nil
}

func hubError(action string, err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errChanged
	}
	return fmt.Errorf("%s: %w", action, err)
}

func (r *round) showingCopy() jobkind.Job {
	job := jobkind.Clone(r.job)
	job.ShowCopy(r.workerCopy, r.replica.HubTime())
	jobkind.Annotate(job, v1alpha1.WorkerAnnotation, r.workerName)
	jobkind.Annotate(job, v1alpha1.WorkerUIDAnnotation, string(r.worker.UID))
	return job
}

func (r *round) report(ctx context.Context) error {
	r.reported = true
	return r.unlessInvalid(ctx, r.show(ctx, r.showingCopy()))
}

// unlessInvalid passes over a status that the hub will never accept, as after an edit that lowers
// completions. Trying for ever would hold the Job's quota.
func (r *round) unlessInvalid(ctx context.Context, err error) error {
	if !apierrors.IsInvalid(err) {
		return err
	}
	r.metrics.failed(r.workerName)
	log.FromContext(ctx).Error(err, "The hub refuses a Job's status", "job", r.name().String())
	return nil
}

func (r *round) conclude(ctx context.Context) error {
	job := jobkind.Clone(r.job)
	job.ShowOutcome(r.workload.Status.Outcome)
	return r.show(ctx, job)
}

// show writes job's status and annotations to the hub, at the resourceVersion that was read.
func (r *round) show(ctx context.Context, job jobkind.Job) error {
	before, after := r.job.Object(), job.Object()
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	// The status of a batch/v1 Job takes annotations with it. That of a custom resource does not.
	if !r.kind.Native && !equality.Semantic.DeepEqual(before.GetAnnotations(), after.GetAnnotations()) {
		annotated := jobkind.Clone(r.job).Object()
		annotated.SetAnnotations(after.GetAnnotations())
		if err := r.hub.Patch(ctx, annotated, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return hubError("annotating the hub's Job", err)
		}
		after.SetResourceVersion(annotated.GetResourceVersion())
	}
	if err := r.hub.Status().Update(ctx, after); err != nil {
		return hubError("writing the status of the hub's Job", err)
	}
	r.job = job
	return nil
}

func (r *round) finish(ctx context.Context, step attempt.Step) error {
	err := r.update(ctx, func(w *v1alpha1.QueuedWorkload) {
		workload.Finish(w, v1alpha1.Outcome{Result: step.Result, Time: metav1.NewTime(r.replica.HubTime()), Reason: step.Reason, Message: clip(step.Message)})
	})
	if err != nil {
		return err
	}
	if step.Reason == "" {
		r.metrics.ended(r.workerName, string(step.Result))
		return nil
	}
	r.metrics.ended(r.workerName, step.Reason)
	r.warn(ctx, step.Reason, step.Message)
	return nil
}

func (r *round) release(ctx context.Context, step attempt.Step) error {
	if err := r.noteGivenUp(ctx); err != nil {
		return err
	}
	if err := r.showWaiting(ctx); err != nil {
		return err
	}
	cause := v1alpha1.RefusedLacking
	if step.NoRoom {
		cause = v1alpha1.RefusedNoRoom
	}
	err := r.update(ctx, func(w *v1alpha1.QueuedWorkload) {
		switch step.Action {
		case attempt.Retry:
			workload.FailStart(w, r.replica.HubTime(), step.After)
		case attempt.Decline:
			workload.Decline(w, cause, clip(step.Message), r.replica.HubTime().Add(step.After))
		default:
			workload.Release(w)
		}
	})
	if err == nil && step.Action == attempt.Decline {
		r.metrics.declined(r.workerName, cause)
	}
	if err != nil || step.Reason == "" || step.NoRoom { // The queue tells a Job why it waits for room.
		return err
	}
	r.metrics.ended(r.workerName, step.Reason)
	switch {
	case step.Action == attempt.Retry:
		r.warn(ctx, step.Reason, fmt.Sprintf("%.900s; trying again in %s", step.Message, step.After))
	case step.Action == attempt.Decline:
		// The same worker may decline it many times, and for the same cause.
		occasion := fmt.Sprint(events.Round(r.workload.Spec.Created, r.replica.HubTime()), "/", r.workerName)
		r.announce(ctx, events.Event{Warning: true, Reason: step.Reason, Message: step.Message, Occasion: occasion})
	case step.Reason == v1alpha1.ReasonWorkerLost:
		r.warn(ctx, "Requeued", step.Message)
	default:
		r.announce(ctx, events.Event{Reason: "TakenBack", Message: fmt.Sprintf("left worker %q (%s): %s", r.workerName, step.Reason, step.Message)})
	}
	return nil
}

// showWaiting takes the copy's status off a hub Job that may run again.
func (r *round) showWaiting(ctx context.Context) error {
	if r.job == nil || r.workload.Status.Outcome != nil || r.workload.Status.Assignment.CopyUID == "" {
		return nil
	}
	// By a stale Workload, this would wipe what a later attempt has shown.
	var current v1alpha1.QueuedWorkload
	if err := r.hub.Get(ctx, client.ObjectKeyFromObject(r.workload), &current); err != nil {
		return hubError("reading the Workload", err)
	}
	if current.ResourceVersion != r.workload.ResourceVersion {
		return errChanged
	}
	job := jobkind.Clone(r.job)
	job.ShowWaiting(r.replica.HubTime())
	jobkind.Annotate(job, v1alpha1.WorkerAnnotation, "")
	jobkind.Annotate(job, v1alpha1.WorkerUIDAnnotation, "")
	return r.unlessInvalid(ctx, r.show(ctx, job))
}

// tell records a problem, and announces it unless it is the one already recorded. An empty one is over.
func (r *round) tell(ctx context.Context, reason, problem string) error {
	if problem = clip(problem); problem == r.workload.Status.Assignment.Problem {
		return nil
	}
	if problem != "" {
		r.warn(ctx, reason, problem)
	}
	return r.update(ctx, func(w *v1alpha1.QueuedWorkload) { workload.Report(w, reason, problem) })
}

// announce writes an Event about the hub's Job, if it can.
func (r *round) announce(ctx context.Context, e events.Event) {
	if r.job == nil && !r.disabled {
		return
	}
	e.About = events.Job(r.workload)
	e.Occasion = cmp.Or(e.Occasion, fmt.Sprint(r.workload.UID, "/", r.workload.Status.Attempt, "/", r.worker.LostSince.Unix(), "/", e.Message))
	writer := events.Writer{Replica: r.replica, Controller: v1alpha1.Dispatcher, Manager: workload.ClusterManager}
	if err := writer.Write(ctx, e); err != nil {
		log.FromContext(ctx).V(1).Info("Cannot write an Event", "job", r.name().String(), "reason", e.Reason, "err", err)
	}
}

func (r *round) warn(ctx context.Context, reason, message string) {
	r.announce(ctx, events.Event{Warning: true, Reason: reason, Message: message})
}

// clip bounds text that a worker had a say in.
func clip(message string) string { return fmt.Sprintf("%.1000s", message) }
