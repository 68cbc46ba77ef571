package quota

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// onAnyOf gives a pod the affinity that a DaemonSet's has, for each of some nodes.
func onAnyOf(nodes ...string) podOption {
	required := &corev1.NodeSelector{}
	for _, node := range nodes {
		required.NodeSelectorTerms = append(required.NodeSelectorTerms, corev1.NodeSelectorTerm{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		})
	}
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	}
}

func testVirtualNodes(x tenant, _ *fleettest.Env, a, b string) {
	x.pod(b, "bound-earlier", "cpu=1", func(pod *corev1.Pod) { pod.Spec.NodeName = "shardfleet-far" })
	quota := x.quota("pods=1 requests.cpu=1")
	x.awaitUsed(quota, "pods=1 requests.cpu=1")
	x.create(&v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: "far"}, Spec: v1alpha1.RemoteClusterSpec{VirtualNode: &v1alpha1.VirtualNode{}}})
	x.awaitUsed(quota, "pods=0 requests.cpu=0")

	pod := x.newPod("", "", "cpu=1")
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	x.create(&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: a, Name: "agent"}, Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
	}})
	fleettest.Eventually(x.t, "both of the DaemonSet's pods to pass the gate", x.countStarted(3))
	x.awaitUsed(quota, "pods=1 requests.cpu=1")

	// The name and the label of a virtual node prove nothing, as a kubelet chooses both.
	x.create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "shardfleet-real", Labels: map[string]string{v1alpha1.VirtualNodeLabel: "real"}}})
	x.pod(b, "virtual", "cpu=9", onAnyOf("shardfleet-far"))
	for name, affinity := range map[string]podOption{"either": onAnyOf("shardfleet-far", "hub-node-1"), "namesake": onAnyOf("shardfleet-real")} {
		x.awaitEvent(x.pod(b, name, "cpu=1", affinity), "WaitingForQuota", "needs pods 1")
	}
	fleettest.Eventually(x.t, "only the pod for the virtual node to pass", func(ctx context.Context) error {
		pods, err := x.started(ctx)
		var names []string
		for _, pod := range pods {
			if pod.Namespace == b {
				names = append(names, pod.Name)
			}
		}
		if err == nil && !slices.Equal(names, []string{"bound-earlier", "virtual"}) {
			return fmt.Errorf("%v have passed", names)
		}
		return err
	})
}
