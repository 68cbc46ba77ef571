package virtualnode

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func TestAVirtualNodeIsInNoDomainOfASpread(t *testing.T) {
	t.Parallel()
	const rack = "example.com/rack"
	env := fleettest.Start(t, fleet.Options{
		Hub:     controlplane.Options{Nodes: 1, NodeLabels: map[string]string{corev1.LabelTopologyZone: "hub", rack: "hub"}},
		Workers: 1,
	})
	f := &fixture{Env: env, t: t, worker: env.Workers[0]}
	f.addNode("only", small, map[string]string{corev1.LabelHostname: "only", corev1.LabelTopologyZone: "a", rack: "a"})
	must(t, f.JoinWorkers(t.Context()))
	f.setSpec(`{"virtualNode": {}}`)
	replica := f.LaunchN(1)[0]
	shown := map[string]string{"kubernetes.io.worker.shardfleet.dev/hostname": "only", zone: "a", "example.com.worker.shardfleet.dev/rack": "a"}
	f.awaitLabels(shown)

	// A stored Node may have the worker's labels under their own keys. Those hold the second pod of each spread back.
	f.Stop(replica)
	f.Patch(f.Hub, node(virtualName), `{"metadata": {"labels": {%[1]q: %[2]q, %[3]q: "a", %[4]q: "a"}, "annotations": {%[5]q: "%[4]s=a,%[3]s=a"}}}`,
		corev1.LabelHostname, virtualName, corev1.LabelTopologyZone, rack, v1alpha1.WorkerLabelsAnnotation)
	var pods []*corev1.Pod
	for i, key := range []string{corev1.LabelHostname, corev1.LabelTopologyZone, rack} {
		// The scheduler learns of the labels a moment after they are written.
		fleettest.Eventually(t, "a pod spread by "+key+" to be held back", func(context.Context) error {
			pod := f.addSpreadPod(fmt.Sprint("spread-", i), key)
			pods = append(pods, pod)
			judged := await(f, pod, "the scheduler's verdict", func(p *corev1.Pod) error { return same(true, len(p.Status.Conditions) > 0) })
			return same("", judged.Spec.NodeName)
		})
	}

	f.Launch(replica.ReplicaSpec)
	f.awaitLabels(shown)
	for _, pod := range pods {
		await(f, pod, "the pod to be placed", func(p *corev1.Pod) error { return same(f.Hub.Name+"-node-1", p.Spec.NodeName) })
	}
	var selected corev1.NodeList
	must(t, f.Hub.Client.List(t.Context(), &selected, client.MatchingLabels{zone: "a"}))
	must(t, same(1, len(selected.Items)))
}

func (f *fixture) addSpreadPod(app, key string) *corev1.Pod {
	f.t.Helper()
	labels := map[string]string{"app": app}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: app + "-", Labels: labels},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "app", Image: "app"}},
			TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: labels},
			}},
		},
	}
	must(f.t, f.Hub.Client.Create(f.t.Context(), pod))
	return pod
}
