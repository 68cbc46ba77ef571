package intake

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	podresource "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// podList is the unfinished pods of a Job on the hub.
type podList struct {
	items []*corev1.Pod
	// refused means that the Job lacks pods, and that a quota lets the namespace create no more.
	refused bool
	// orphanedJobs means that the Job is gone, and that Jobs which it made are between pods.
	orphanedJobs bool
}

func (l *podList) waitForQuota() bool {
	return l.refused || slices.ContainsFunc(l.items, quotaspec.Gated)
}

func (l *podList) allGated() bool {
	return len(l.items) > 0 && !slices.ContainsFunc(l.items, func(pod *corev1.Pod) bool { return !quotaspec.Gated(pod) })
}

// decideWithPods lists the pods into s if the decision needs them. They are read after the Job, so a
// Job that had stopped has made no pod that the list lacks.
func (r *jobReconciler) decideWithPods(ctx context.Context, s *state, decide func(state) step) (step, error) {
	if next := decide(*s); next.action != findPods {
		return next, nil
	}
	opts, err := workload.UnfinishedPods(s.workload)
	if err != nil {
		return step{}, err
	}
	s.pods = &podList{}
	if s.pods.items, _, err = listwatch.Trimmed(r.replica.Client(), &corev1.Pod{}, workload.TrimPod, opts...).List(ctx); err != nil {
		return step{}, err
	}
	if s.job != nil && len(s.pods.items) < s.job.podsToRun() {
		s.pods.refused, err = r.podsAreRefused(ctx, s.workload)
	} else if s.job == nil && len(s.pods.items) == 0 && s.workload.Spec.Job.APIVersion != batchv1.SchemeGroupVersion.String() {
		s.pods.orphanedJobs, err = r.hasOrphanedJobs(ctx, s.workload)
	}
	return decide(*s), err
}

func (d *digest) podsToRun() (n int) {
	for _, need := range d.needs {
		n += int(need.ToRun)
	}
	return n
}

// podsAreRefused reports whether a ResourceQuota, the fleet's or the tenant's own, has no room for one of w's pods.
func (r *jobReconciler) podsAreRefused(ctx context.Context, w *v1alpha1.QueuedWorkload) (bool, error) {
	var quotas corev1.ResourceQuotaList
	err := r.replica.Client().List(ctx, &quotas, client.InNamespace(w.Namespace))
	return slices.ContainsFunc(quotas.Items, func(q corev1.ResourceQuota) bool {
		return slices.ContainsFunc(w.Spec.PodSets, func(set v1alpha1.PodSet) bool { return refuses(&q.Status, &set) })
	}), err
}

func refuses(quota *corev1.ResourceQuotaStatus, set *v1alpha1.PodSet) bool {
	cost := workload.Total(*set, 1)
	cost[quotaspec.CountPods] = cost[corev1.ResourcePods]
	for name, amount := range set.Requests {
		cost["requests."+name] = amount
	}
	for name, amount := range podresource.PodLimits(&corev1.Pod{Spec: set.Template.Spec}, podresource.PodResourcesOptions{}) {
		cost["limits."+name] = amount
	}
	hard := resources.Clamp(quota.Hard)
	return !resources.Fits(resources.Only(cost, hard), resources.Left(hard, resources.Clamp(quota.Used)))
}

// hasOrphanedJobs reports whether a Job that is gone has left child Jobs that will make more pods.
func (r *jobReconciler) hasOrphanedJobs(ctx context.Context, w *v1alpha1.QueuedWorkload) (bool, error) {
	opts, err := workload.Descendants(w)
	if err != nil {
		return false, err
	}
	var children batchv1.JobList
	err = r.replica.Client().List(ctx, &children, opts...)
	return slices.ContainsFunc(children.Items, func(obj batchv1.Job) bool {
		child := batchjob.Kind.Wrap(&obj)
		result, _ := child.Outcome()
		return result == "" && !child.Suspended() && obj.DeletionTimestamp == nil
	}), err
}
