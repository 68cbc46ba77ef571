package dispatch

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/attempt"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// podList is an attempt's unfinished pods.
type podList struct {
	items []*corev1.Pod
	// forbidden means that the worker's account may not list them.
	forbidden bool
}

func (r *round) findPods(ctx context.Context) error {
	opts, err := workload.UnfinishedPods(r.workload)
	if err != nil {
		return err
	}
	items, _, err := worker.Collection(r.session.Connection, "Pods", &corev1.Pod{}, workload.TrimPod, opts...).List(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return worker.Explain("list the Job's pods", err)
	}
	r.pods = &podList{items: items, forbidden: err != nil}
	return nil
}

func (r *round) stopPods(ctx context.Context) error {
	switch err := workload.StopPods(ctx, r.session.Client, r.pods.items, workload.ClusterManager); {
	case errors.Is(err, shard.ErrFenced):
		return errChanged
	case err != nil:
		return worker.Explain("stop the Job's pods", err)
	}
	return nil
}

func (r *round) podsLeft() attempt.Pods {
	hasCopy := r.workerCopy != nil && r.workerCopy.Object().GetUID() == r.workload.Status.Assignment.CopyUID
	switch {
	case hasCopy && r.kind.EndsAfterPods && !workload.Overran(r.workload):
		return attempt.PodsGone
	case r.pods == nil:
		return attempt.PodsUnread
	case r.pods.forbidden && (hasCopy && mayHavePods(r.workerCopy) || r.disabled && r.workload.DeletionTimestamp == nil):
		return attempt.PodsHidden
	case len(workload.Staying(r.pods.items)) > 0:
		return attempt.PodsStaying
	case workload.Stuck(r.pods.items, r.replica.HubTime()):
		return attempt.PodsStuck
	case len(r.pods.items) > 0:
		return attempt.PodsStopping
	}
	return attempt.PodsGone
}

func mayHavePods(job jobkind.Job) bool {
	lingering, ok := job.(jobkind.Lingering)
	return ok && lingering.MayHavePods()
}
