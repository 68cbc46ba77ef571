package intake

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/mirror"
	"github.com/shardfleet/shardfleet/internal/quotaspec"
	"github.com/shardfleet/shardfleet/internal/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// podList is the unfinished pods of a Job on the hub.
type podList struct {
	items []*corev1.Pod
	// refused means that the Job lacks pods, and that a quota lets the namespace create no more.
	refused bool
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
	if s.pods.items, _, err = mirror.Trimmed(r.replica.Client(), &corev1.Pod{}, workload.TrimPod, opts...).List(ctx); err != nil {
		return step{}, err
	}
	if s.job != nil && len(s.pods.items) < s.job.podsToRun() {
		s.pods.refused, err = r.podsAreRefused(ctx, s.job.Namespace)
	}
	return decide(*s), err
}

func (d *digest) podsToRun() (n int) {
	for _, need := range d.needs {
		n += int(need.ToRun)
	}
	return n
}

// podsAreRefused looks at count/pods, the one key for pods that is enforced by refusing them.
func (r *jobReconciler) podsAreRefused(ctx context.Context, namespace string) (bool, error) {
	var quotas corev1.ResourceQuotaList
	err := r.replica.Client().List(ctx, &quotas, client.InNamespace(namespace))
	return slices.ContainsFunc(quotas.Items, func(q corev1.ResourceQuota) bool {
		hard, limited := resources.Clamp(q.Status.Hard)[quotaspec.CountPods]
		return limited && !resources.Less(resources.Clamp(q.Status.Used)[quotaspec.CountPods], hard)
	}), err
}
