package dispatch

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/room"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/attempt"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// asksForHold reports whether w waits, and wants room cleared on the worker.
func asksForHold(w *v1alpha1.QueuedWorkload, worker string) bool {
	return w.Pending() && workload.HeldCluster(w) == worker
}

// answerHold writes the arbiter's plan for a waiting Workload, or declines its hold.
func (r *round) answerHold(ctx context.Context) (time.Duration, error) {
	asked := r.workload.Status.Hold
	plan, refusal := r.arbiter.Hold(r.workload)
	switch {
	case errors.Is(refusal, room.ErrNotListed):
		return coalesce, nil
	case refusal != nil:
		return 0, r.declineHold(ctx, v1alpha1.RefusedNoHold, refusal.Error(), noHoldRest)
	case plan == nil || equality.Semantic.DeepEqual(plan, asked.Plan):
		return 0, nil
	}
	// Nobody may be evicted, and no node left idle, for a Job that the worker would then refuse.
	if asked.Plan == nil || asked.Preempting && slices.ContainsFunc(plan.WaitsFor, func(uid types.UID) bool { return !slices.Contains(asked.Plan.WaitsFor, uid) }) {
		switch refused, err := r.asIfAssigned().rehearse(ctx); {
		case err != nil:
			return 0, err
		case refused != nil:
			return 0, r.declineHold(ctx, v1alpha1.RefusedLacking, refused.Message, attempt.Rest(r.workload, r.policy, r.replica.HubTime()))
		}
	}
	return 0, r.update(ctx, func(w *v1alpha1.QueuedWorkload) { workload.PlanHold(w, plan) })
}

func (r *round) declineHold(ctx context.Context, cause v1alpha1.RefusalCause, why string, rest time.Duration) error {
	err := r.update(ctx, func(w *v1alpha1.QueuedWorkload) { workload.Decline(w, cause, clip(why), r.replica.HubTime().Add(rest)) })
	if err == nil {
		r.metrics.declined(r.workerName, cause)
	}
	return err
}

// asIfAssigned returns a round for the attempt that the hold leads to. It must write nothing.
func (r *round) asIfAssigned() *round {
	next, hold := *r, r.workload.Status.Hold
	next.workload = r.workload.DeepCopy()
	workload.Assign(next.workload, &v1alpha1.Assignment{Time: metav1.NewTime(r.replica.HubTime()), PodSets: hold.PodSets, Cluster: hold.Cluster})
	return &next
}

// rehearse returns the step that would end the attempt, if the worker would not take the Job. It leaves the worker as it is.
func (r *round) rehearse(ctx context.Context) (*attempt.Step, error) {
	refuse := func(why string) (*attempt.Step, error) { return new(attempt.Declined(r.state(), why)), nil }
	switch err := r.read(ctx); {
	case err != nil:
		return nil, err
	case r.disabled:
		return refuse("the replica that owns it has not enabled that kind")
	case r.job == nil:
		return refuse("the Job is gone")
	case r.workerCopy != nil && r.claim(r.workerCopy.Object()) == attempt.Foreign:
		return refuse("it already has one of that name, which this hub did not make")
	}
	job, err := r.newCopy()
	if err != nil {
		return refuse(err.Error())
	}
	if step, err := r.checkDependencies(ctx, job); step != nil || err != nil {
		return step, err
	}
	err = r.session.Client.Create(ctx, job.Object(), client.DryRunAll, client.FieldOwner(workload.ClusterManager), client.FieldValidation(r.validation()))
	switch {
	case err == nil, apierrors.IsAlreadyExists(err):
		return nil, nil
	case workload.Absent(err, r.workload.Namespace):
		return r.makeNamespace(ctx, client.DryRunAll)
	}
	return r.afterFailure("create the copy", err)
}
