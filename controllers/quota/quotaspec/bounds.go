package quotaspec

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Clamp returns pod with every amount [resources.Bounded]: pod itself if they all are, and otherwise a copy.
func Clamp(pod *corev1.Pod) *corev1.Pod {
	bounded := true
	eachList(pod, func(list *resources.List) {
		for _, amount := range *list {
			bounded = bounded && resources.Bounded(amount)
		}
	})
	if !bounded {
		pod = pod.DeepCopy()
		eachList(pod, func(list *resources.List) { *list = resources.Clamp(*list) })
	}
	return pod
}

// eachList visits the lists of amounts from which a pod's cost is worked out.
func eachList(pod *corev1.Pod, visit func(*resources.List)) {
	both := func(r *corev1.ResourceRequirements) {
		if r != nil {
			visit(&r.Requests)
			visit(&r.Limits)
		}
	}
	visit(&pod.Spec.Overhead)
	both(pod.Spec.Resources)
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			both(&containers[i].Resources)
		}
	}
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			visit(&statuses[i].AllocatedResources)
			both(statuses[i].Resources)
		}
	}
}
