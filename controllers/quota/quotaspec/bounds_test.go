package quotaspec

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Arithmetic on any of these amounts would outlast the test's timeout.
func TestAbsurdAmountsAreBoundedWhereverTheyAre(t *testing.T) {
	const largest = "requests.cpu 9223372036854775807"
	q := compiled(withRule(`quantity(pod.spec.containers[0].resources.requests.cpu).isGreaterThan(quantity("1"))`, `"0"`))
	for where, put := range map[string]func(*corev1.Pod, resources.List){
		"a container": func(pod *corev1.Pod, l resources.List) { pod.Spec.Containers[0].Resources.Requests = l },
		"an init container": func(pod *corev1.Pod, l resources.List) {
			pod.Spec.InitContainers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: l, Limits: l}}}
		},
		"the pod": func(pod *corev1.Pod, l resources.List) {
			pod.Spec.Resources = &corev1.ResourceRequirements{Requests: l, Limits: l}
		},
		"its overhead": func(pod *corev1.Pod, l resources.List) { pod.Spec.Overhead = l },
		"its status": func(pod *corev1.Pod, l resources.List) {
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{AllocatedResources: l, Resources: &corev1.ResourceRequirements{Requests: l, Limits: l}}}
		},
	} {
		for amount, want := range map[string]string{"1e2000000000": largest, "0e-2000000000": ""} {
			pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: list("cpu=0")}}}}}
			put(pod, list("cpu="+amount))
			for _, form := range []*corev1.Pod{pod, Trim(pod.DeepCopy())} {
				if cost, err := q.Cost(form); err != nil || resources.String(cost) != want {
					t.Errorf("%s in %s costs %q (%v), want %q", amount, where, resources.String(cost), err, want)
				}
			}
		}
	}
}
