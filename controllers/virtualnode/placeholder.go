package virtualnode

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups="",namespace=shardfleet-system,resources=pods,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups="",namespace=shardfleet-system,resources=pods/status,verbs=patch

// A drain knows only pods, so each virtual node has a placeholder pod that stands for the worker's Jobs. With no
// kubelet to confirm its deletion, an evicted placeholder stays until the fleet has taken those Jobs back.

// placeholderImage can never be pulled. A policy lets the fleet create no pod with another.
const placeholderImage = "shardfleet.invalid/placeholder"

func placeholderName(replica *shard.Replica, cluster string) client.ObjectKey {
	return client.ObjectKey{Namespace: replica.Namespace(), Name: v1alpha1.PlaceholderPrefix + cluster}
}

// placeholderStep is one write to a placeholder, or none.
type placeholderStep int

const (
	keepPlaceholder placeholderStep = iota
	createPlaceholder
	// showPlaceholder calls it running, so that it alarms nobody.
	showPlaceholder
	removePlaceholder
)

// decidePlaceholder also reports whether the worker's Jobs are to be evicted. pod is nil if there is none, and
// empty means that the worker has no Job and can get none.
func decidePlaceholder(pod *corev1.Pod, cordoned, empty bool) (step placeholderStep, draining bool) {
	switch {
	case pod == nil && cordoned && empty:
		return keepPlaceholder, false
	case pod == nil:
		return createPlaceholder, false
	case pod.DeletionTimestamp != nil && cordoned && !empty:
		return keepPlaceholder, true
	case pod.DeletionTimestamp != nil:
		// Without a cordon, as from a descheduler, an eviction moves no Job.
		return removePlaceholder, false
	case pod.Status.Phase == corev1.PodPending:
		return showPlaceholder, false
	}
	return keepPlaceholder, false
}

// syncPlaceholder sets node.Draining. Each of its writes brings another turn.
func (p *publisher) syncPlaceholder(ctx context.Context, cluster *v1alpha1.RemoteCluster, pod *corev1.Pod, node *v1alpha1.VirtualNodeStatus) error {
	placed, _, err := p.workloads.Snapshot(ctx, keyof.Cluster(cluster.Name))
	if err != nil {
		return err
	}
	// Dispatch learns of the cordon from the same cache that cluster is from.
	empty := cluster.Cordoned() && !slices.ContainsFunc(placed, (*v1alpha1.QueuedWorkload).Reserving)
	step, draining := decidePlaceholder(pod, node.Cordoned, empty)
	node.Draining = draining

	hub, asOwner := p.replica.Client(), client.FieldOwner(workload.ClusterManager)
	switch step {
	case createPlaceholder:
		return hub.Create(ctx, newPlaceholder(placeholderName(p.replica, cluster.Name), cluster), asOwner)
	case showPlaceholder:
		return hub.Status().Patch(ctx, running(pod, metav1.NewTime(p.replica.HubTime())), client.MergeFromWithOptions(pod, client.MergeFromWithOptimisticLock{}), asOwner)
	case removePlaceholder:
		return p.deletePlaceholder(ctx, pod)
	default:
		return nil
	}
}

// placeholder returns nil if there is none. A pod of that name which is on another Node is not the fleet's.
func (p *publisher) placeholder(ctx context.Context, cluster string) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := p.replica.Client().Get(ctx, placeholderName(p.replica, cluster), pod); err != nil || pod.Spec.NodeName != nodeName(cluster) {
		return nil, client.IgnoreNotFound(err)
	}
	return pod, nil
}

func (p *publisher) deletePlaceholder(ctx context.Context, pod *corev1.Pod) error {
	return p.replica.Client().Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
}

// newPlaceholder returns a pod that meets the restricted Pod Security Standard. Its controller spares a drain --force.
func newPlaceholder(name client.ObjectKey, cluster *v1alpha1.RemoteCluster) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: name.Namespace, Name: name.Name, OwnerReferences: blankNode(cluster).OwnerReferences,
			Labels: map[string]string{v1alpha1.VirtualNodeLabel: cluster.Name},
		},
		Spec: corev1.PodSpec{
			NodeName: nodeName(cluster.Name), Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			AutomountServiceAccountToken: new(false),
			SecurityContext:              &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
			Containers: []corev1.Container{{
				Name: "jobs", Image: placeholderImage,
				SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}},
			}},
		},
	}
}

func running(pod *corev1.Pod, now metav1.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &now
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: now}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: pod.Spec.Containers[0].Name, Image: placeholderImage, Ready: true,
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
	}}
	return pod
}
