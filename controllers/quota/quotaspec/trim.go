package quotaspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// crossNamespace stands in for any affinity that puts a pod in the CrossNamespacePodAffinity scope.
var crossNamespace = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
	RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{NamespaceSelector: &metav1.LabelSelector{}}},
}}

// Trim returns the parts of pod that this package reads, and takes pod apart to do so.
func Trim(pod *corev1.Pod) *corev1.Pod {
	pod = Clamp(pod)
	delete(pod.Annotations, corev1.LastAppliedConfigAnnotation)
	trimmed := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: pod.Name, GenerateName: pod.GenerateName, Namespace: pod.Namespace, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
			Labels: pod.Labels, Annotations: pod.Annotations, OwnerReferences: pod.OwnerReferences,
			CreationTimestamp: pod.CreationTimestamp,
			DeletionTimestamp: pod.DeletionTimestamp, DeletionGracePeriodSeconds: pod.DeletionGracePeriodSeconds,
		},
		Spec: corev1.PodSpec{
			InitContainers: trimContainers(pod.Spec.InitContainers), Containers: trimContainers(pod.Spec.Containers),
			Resources: pod.Spec.Resources, Overhead: pod.Spec.Overhead,
			ActiveDeadlineSeconds: pod.Spec.ActiveDeadlineSeconds, SchedulingGates: pod.Spec.SchedulingGates,
			Priority: pod.Spec.Priority, PriorityClassName: pod.Spec.PriorityClassName,
			RuntimeClassName: pod.Spec.RuntimeClassName, ServiceAccountName: pod.Spec.ServiceAccountName,
			NodeSelector: pod.Spec.NodeSelector, ResourceClaims: pod.Spec.ResourceClaims,
		},
		Status: corev1.PodStatus{Phase: pod.Status.Phase, QOSClass: pod.Status.QOSClass, ResourceClaimStatuses: pod.Status.ResourceClaimStatuses},
	}
	if node := OnlyNode(pod); strings.HasPrefix(node, v1alpha1.VirtualNodePrefix) {
		trimmed.Spec.NodeName = node // No other Node matters.
	}
	if hasCrossNamespaceAffinity(pod.Spec.Affinity) {
		trimmed.Spec.Affinity = crossNamespace
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodResizePending {
			trimmed.Status.Conditions = []corev1.PodCondition{{Type: c.Type, Status: c.Status, Reason: c.Reason}}
		}
	}
	if trimmed.Status.Conditions != nil || resizing(pod.Spec.InitContainers, pod.Status.InitContainerStatuses) || resizing(pod.Spec.Containers, pod.Status.ContainerStatuses) {
		trimmed.Status.InitContainerStatuses = trimStatuses(pod.Status.InitContainerStatuses)
		trimmed.Status.ContainerStatuses = trimStatuses(pod.Status.ContainerStatuses)
	}
	return trimmed
}

// resizing reports whether some container has more than its spec says. Otherwise the spec decides the cost.
func resizing(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
	return slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool {
		i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == s.Name })
		if i < 0 {
			return false
		}
		spec, has := containers[i].Resources, ptr.Deref(s.Resources, corev1.ResourceRequirements{})
		return !resources.Fits(s.AllocatedResources, spec.Requests) || !resources.Fits(has.Requests, spec.Requests) || !resources.Fits(has.Limits, spec.Limits)
	})
}

func trimContainers(containers []corev1.Container) []corev1.Container {
	trimmed := make([]corev1.Container, len(containers))
	for i, c := range containers {
		trimmed[i] = corev1.Container{Name: c.Name, Image: c.Image, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
	}
	return trimmed
}

func trimStatuses(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	var trimmed []corev1.ContainerStatus
	for _, s := range statuses {
		if s.Resources != nil || s.AllocatedResources != nil {
			trimmed = append(trimmed, corev1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources})
		}
	}
	return slices.Clip(trimmed)
}
