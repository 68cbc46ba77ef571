package quotaspec

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	podresource "k8s.io/component-helpers/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// WorkloadCost returns what a Job's pods would cost if they ran in its namespace on the hub, in the
// flavors given by pod set. Like [Quota.Cost] it returns a cost even with an error, which may also be that of [Quota.CheckRequests].
func (q *Quota) WorkloadCost(w *v1alpha1.QueuedWorkload, flavors map[string]string) (total resources.List, fault error) {
	total = resources.List{}
	for _, set := range w.HeldPodSets() {
		pod := &corev1.Pod{ObjectMeta: set.Template.ObjectMeta, Spec: set.Template.Spec}
		pod.Labels = labels.Merge(workload.WithIdentity(pod.Labels, w.Spec.Job), labels.Set{v1alpha1.FlavorLabel: flavors[set.Name]})
		if pod.Namespace = w.Namespace; isBestEffort(pod) {
			pod.Status.QOSClass = corev1.PodQOSBestEffort
		}
		if set.Count == 0 || !q.InScope(pod) {
			continue
		}
		cost, err := q.Cost(pod)
		fault = cmp.Or(fault, err, q.CheckRequests(pod))
		for name, amount := range cost {
			amount = amount.DeepCopy()
			amount.Mul(int64(set.Count))
			total[name] = resources.Plus(total[name], amount)
		}
	}
	return total, fault
}

// isBestEffort works out what the API server would put in the status of a real pod.
func isBestEffort(pod *corev1.Pod) bool {
	asks := func(r corev1.ResourceRequirements) bool {
		return !r.Requests.Cpu().IsZero() || !r.Requests.Memory().IsZero() || !r.Limits.Cpu().IsZero() || !r.Limits.Memory().IsZero()
	}
	if podresource.IsPodLevelResourcesSet(pod) {
		return !asks(*pod.Spec.Resources)
	}
	return !slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool { return asks(c.Resources) })
}
