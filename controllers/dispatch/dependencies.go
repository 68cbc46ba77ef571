package dispatch

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/attempt"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/dependency"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

// Each of these returns neither a step nor an error if the round may go on.

// checkDependencies declines a Job for all that the worker lacks and cannot be given, and otherwise adapts its
// new copy to the worker.
func (r *round) checkDependencies(ctx context.Context, newCopy jobkind.Job) (*attempt.Step, error) {
	report, err := r.dependencies.On(r.session).Check(ctx, r.job)
	if err != nil {
		return r.unprovided(err)
	}
	step, err := r.checkSource(ctx)
	switch lacking := report.Lacking(); {
	case err != nil:
		return nil, err
	case step != nil && lacking != "":
		step.Message += "; it also lacks " + lacking
		return step, nil
	case step != nil:
		return step, nil
	case lacking != "":
		return r.lacks(report), nil
	}
	return nil, report.Adapt(newCopy)
}

// makeNamespace is for a worker that has refused the copy for want of it.
func (r *round) makeNamespace(ctx context.Context, opts ...client.CreateOption) (*attempt.Step, error) {
	report, err := r.dependencies.On(r.session).MakeNamespace(ctx, r.workload.Namespace, opts...)
	if err != nil {
		return r.unprovided(err)
	}
	return r.lacks(report), nil
}

// provide gives the worker what the recorded copy needs in order to start.
func (r *round) provide(ctx context.Context) (*attempt.Step, error) {
	report, err := r.dependencies.On(r.session).Provide(ctx, r.job, r.workerCopy)
	if err != nil {
		return r.unprovided(err)
	}
	if step := r.lacks(report); step != nil {
		return step, nil
	}
	if forgone := report.Forgone(); forgone != "" {
		r.warn(ctx, events.ReasonNotCopied, clip(fmt.Sprintf("the Job runs on worker %q without %s", r.workerName, forgone)))
	}
	if unchecked := report.UncheckedServices(); unchecked != "" {
		r.warn(ctx, events.ReasonNotCopied, clip(r.mayLack(unchecked)))
	}
	return nil, nil
}

func (r *round) mayLack(unchecked string) string {
	return fmt.Sprintf("the fleet may not check whether worker %q has %s", r.workerName, unchecked)
}

func (r *round) lacks(report *dependency.Report) *attempt.Step {
	if lacking := report.Lacking(); lacking != "" {
		return new(attempt.Declined(r.state(), "it lacks "+lacking))
	}
	return nil
}

func (r *round) unprovided(err error) (*attempt.Step, error) {
	switch {
	case errors.Is(err, dependency.ErrChanged):
		return nil, errChanged
	case errors.Is(err, dependency.ErrTooMany):
		return new(attempt.Rejected(r.state(), err.Error())), nil
	}
	if step := attempt.Stalled(r.state(), err.Error()); step.Action != attempt.Wait {
		return &step, nil
	}
	return nil, err
}
