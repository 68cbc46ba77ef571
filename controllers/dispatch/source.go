package dispatch

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	podresource "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/attempt"
	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// checkSource declines a Job that takes its pod templates from another object, unless the worker's object
// of that name gives the pods that were priced. It returns nothing if the copy may be made.
func (r *round) checkSource(ctx context.Context) (*attempt.Step, error) {
	there := jobkind.Clone(r.job)
	templated, ok := there.(jobkind.Templated)
	if !ok {
		return nil, nil
	}
	source, err := templated.Source()
	if err != nil {
		return new(attempt.Rejected(r.state(), err.Error())), nil //nolint:nilerr // The step tells the user.
	}
	name := fmt.Sprintf("%s %q", source.GetKind(), source.GetName())
	switch err := r.session.Client.Get(ctx, client.ObjectKeyFromObject(source), source); {
	case apierrors.IsNotFound(err):
		return new(attempt.Declined(r.state(), "it lacks "+name+": apply the hub's there")), nil
	case err != nil:
		return r.afterFailure("get "+name, err)
	case templated.UseSource(source) != nil || !sameCost(r.job, there):
		return new(attempt.Declined(r.state(), "its "+name+" asks for other pods than the hub's did when the Job was created: "+
			"apply the hub's there, or if that has changed since, create the Job again")), nil
	}
	return nil, nil
}

func sameCost(a, b jobkind.Job) bool {
	ofA, errA := a.PodSets()
	ofB, errB := b.PodSets()
	amounts := func(set jobkind.PodSet) []any {
		pod, all := &corev1.Pod{Spec: set.Template.Spec}, podresource.PodResourcesOptions{}
		return []any{set.Name, set.Count, pod.Spec.RuntimeClassName, podresource.PodRequests(pod, all), podresource.PodLimits(pod, all)}
	}
	return errA == nil && errB == nil && slices.EqualFunc(ofA, ofB, func(a, b jobkind.PodSet) bool { return equality.Semantic.DeepEqual(amounts(a), amounts(b)) })
}
