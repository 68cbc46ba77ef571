package virtualnode

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

const (
	small = "pods=110,cpu=4,memory=16Gi,hugepages-2Mi=1Gi"
	large = "pods=110,cpu=16,memory=8Gi,hugepages-1Gi=2Gi,example.com/gpu=2"
	both  = "pods=220,cpu=20,memory=24Gi,hugepages-2Mi=1Gi,hugepages-1Gi=2Gi,example.com/gpu=2"
)

// shared is on every node of the worker.
var shared = map[string]string{"region": "eu", corev1.LabelTopologyZone: "a", "karpenter.sh/nodepool": "default"}

// The keys under which the virtual node shows the worker's labels.
const (
	region = "worker.shardfleet.dev/region"
	gpu    = "worker.shardfleet.dev/gpu"
	zone   = "topology.kubernetes.io.worker.shardfleet.dev/zone"
	pool   = "karpenter.sh.worker.shardfleet.dev/nodepool"
)

func TestAWorkerAndItsNode(t *testing.T) {
	t.Parallel()
	f := start(t, "garbage-collector-controller", "daemonset-controller")
	link := proxy.NewTCP(t, f.worker.Addr)
	f.addNode("small", small, shared)
	f.addNode("large", large, shared)
	f.Patch(f.worker, node("large"), `{"metadata": {"labels": {"gpu": "true"}}}`)
	must(t, f.Join(t.Context(), workerName, f.Kubeconfig(f.worker, link.Addr)))
	replica := f.LaunchN(1)[0]

	f.step("the summary describes the nodes", testSummary)
	f.step("a real node of the name is left alone", testNameTaken)
	f.step("the node shows the worker", testPublished)
	f.step("heartbeats write nothing", testHeartbeats)
	f.step("cordoned and NotReady nodes offer nothing", testUnschedulableNodes)
	f.step("an enormous amount counts as the largest", testEnormousAmount)
	f.step("labels are patched", testLabels)
	f.step("a bad regular expression excludes all", testBadRegexp)
	f.step("a label that the hub refuses is reported", testRejected)
	f.step("the fleet's account cannot write real nodes", testConfinement)
	f.step("only a DaemonSet that tolerates everything gets a pod", testDaemonSets)
	f.step("Ready follows the connection", func(f *fixture) { testOutage(f, link) })
	f.step("a worker that hides its nodes stays Active", func(f *fixture) { testForbidden(f, link) })
	f.step("placement obeys the nodes and a cordon", testPlacement)
	f.step("the node goes with the field, even if no replica saw that", func(f *fixture) {
		f.Stop(replica)
		f.setSpec(`{"virtualNode": null}`)
		replica = f.Launch(replica.ReplicaSpec)
		f.awaitGone(node(virtualName))
		f.awaitGone(nodeLease())
		await(f, remoteCluster(), "the status to forget the node", func(c *v1alpha1.RemoteCluster) error {
			if c.Status.VirtualNode != nil || meta.FindStatusCondition(c.Status.Conditions, v1alpha1.RemoteClusterNodePublished) != nil {
				return fmt.Errorf("it is %+v", c.Status)
			}
			return nil
		})
	})
	f.step("the node goes with the RemoteCluster", func(f *fixture) {
		f.setSpec(`{"virtualNode": {}, "deletionPolicy": "Orphan"}`)
		f.awaitRenewal()
		must(f.t, f.Hub.Client.Delete(f.t.Context(), remoteCluster()))
		f.awaitGone(node(virtualName))
		f.awaitGone(nodeLease())
		fleettest.Eventually(f.t, "the worker's series to go", func(context.Context) error {
			return same(0, len(f.Scrape(replica).With("cluster", workerName)))
		})
	})
}

func testSummary(f *fixture) {
	cluster := f.awaitCondition(v1alpha1.RemoteClusterSummarized, metav1.ConditionTrue, v1alpha1.ReasonNodesListed, "")
	must(f.t, same(&v1alpha1.NodeSummary{
		Nodes: 2, SchedulableNodes: 2, Capacity: amounts(both), Allocatable: amounts(both), Labels: shared,
		LargestNodes: []v1alpha1.NodeShape{{Allocatable: amounts(large)}, {Allocatable: amounts(small)}},
	}, cluster.Status.Summary))
	must(f.t, f.absent(f.t.Context(), node(virtualName)))
}

func testNameTaken(f *fixture) {
	// A kubelet can give its Node any label.
	genuine := node(virtualName)
	genuine.Labels = map[string]string{v1alpha1.VirtualNodeLabel: workerName}
	must(f.t, f.Hub.Client.Create(f.t.Context(), genuine))
	taken := func() {
		f.setSpec(`{"virtualNode": {}}`)
		f.awaitCondition(v1alpha1.RemoteClusterNodePublished, metav1.ConditionFalse, v1alpha1.ReasonNameTaken, virtualName)
	}
	taken()
	f.setSpec(`{"virtualNode": null}`)
	await(f, remoteCluster(), "the condition to go", func(c *v1alpha1.RemoteCluster) error {
		return same((*metav1.Condition)(nil), meta.FindStatusCondition(c.Status.Conditions, v1alpha1.RemoteClusterNodePublished))
	})
	taken()
	for _, r := range f.evidence().Requests {
		if r.IsWrite() && (r.Resource == "nodes" || r.Namespace == corev1.NamespaceNodeLease) {
			f.t.Errorf("the real node was touched: %s", r)
		}
	}
	must(f.t, f.Hub.Client.Delete(f.t.Context(), genuine))
}

// awaitLabels waits until the virtual node has its identity and exactly these other labels.
func (f *fixture) awaitLabels(others map[string]string) *corev1.Node {
	f.t.Helper()
	want := map[string]string{
		v1alpha1.VirtualNodeLabel: workerName, corev1.LabelNodeExcludeBalancers: "true",
		"node-role.kubernetes.io/virtual": "", "node.kubernetes.io/exclude-disruption": "true",
	}
	maps.Copy(want, others)
	return await(f, node(virtualName), "the labels", func(n *corev1.Node) error { return same(want, n.Labels) })
}

func testPublished(f *fixture) {
	cluster := f.awaitCondition(v1alpha1.RemoteClusterNodePublished, metav1.ConditionTrue, v1alpha1.ReasonPublished, "")
	f.awaitReady(corev1.ConditionTrue, v1alpha1.ReasonConnected)
	n := f.awaitLabels(map[string]string{region: "eu", zone: "a", pool: "default"})
	must(f.t, errors.Join(
		same(&v1alpha1.VirtualNodeStatus{Name: virtualName}, cluster.Status.VirtualNode),
		same(amounts(both), n.Status.Capacity),
		same(amounts(both), n.Status.Allocatable),
		same([]corev1.Taint{
			{Key: v1alpha1.VirtualNodeLabel, Effect: corev1.TaintEffectNoSchedule},
			{Key: v1alpha1.VirtualNodeLabel, Effect: corev1.TaintEffectNoExecute},
		}, n.Spec.Taints),
		same(n.UID, f.awaitRenewal().OwnerReferences[0].UID),
	))
}

func testHeartbeats(f *fixture) {
	start, beats := time.Now(), 0
	fleettest.Consistently(f.t, aWhile, "no write", func(context.Context) error {
		beats++
		f.heartbeat("small", corev1.ConditionTrue, start.Add(time.Duration(beats)*time.Minute))
		for _, r := range f.evidence().Between(start, time.Now()) {
			if r.IsWrite() && r.Resource != "leases" && r.Resource != "shardmaps" {
				return fmt.Errorf("there was %s", r)
			}
		}
		return nil
	})
}

func testUnschedulableNodes(f *fixture) {
	offers := func(allocatable string) {
		f.t.Helper()
		await(f, node(virtualName), "allocatable to be "+allocatable, func(n *corev1.Node) error {
			return errors.Join(same(amounts(allocatable), n.Status.Allocatable), same(amounts(both), n.Status.Capacity))
		})
	}
	f.Patch(f.worker, node("large"), `{"spec": {"unschedulable": true}}`)
	offers(small + ",hugepages-1Gi=0,example.com/gpu=0")
	f.heartbeat("small", corev1.ConditionFalse, time.Now())
	offers("pods=0,cpu=0,memory=0,hugepages-2Mi=0,hugepages-1Gi=0,example.com/gpu=0")
	f.Patch(f.worker, node("large"), `{"spec": {"unschedulable": false}}`)
	f.heartbeat("small", corev1.ConditionTrue, time.Now())
	offers(both)
}

func testEnormousAmount(f *fixture) {
	offers := func(want string) {
		f.t.Helper()
		await(f, node(virtualName), "the memory to be "+want, func(n *corev1.Node) error {
			return errors.Join(same(want, n.Status.Capacity.Memory().String()), same(want, n.Status.Allocatable.Memory().String()))
		})
	}
	f.addNode("enormous", "memory=1e5000", shared)
	offers("9223372036854775807")
	must(f.t, f.worker.Client.Delete(f.t.Context(), node("enormous")))
	offers("24Gi")
}

func testLabels(f *fixture) {
	f.Patch(f.Hub, node(virtualName), `{"metadata": {"labels": {"owner": "ops", %q: "mine", "node-role.kubernetes.io/virtual": null}}}`, region)
	f.Patch(f.worker, node("small"), `{"metadata": {"labels": {"gpu": "true"}}}`)
	f.awaitLabels(map[string]string{"owner": "ops", region: "mine", gpu: "true", zone: "a", pool: "default"})

	f.setSpec(`{"virtualNode": {"excludedLabelsRegexp": "^topology.*=a$"}}`)
	f.Patch(f.worker, node("small"), `{"metadata": {"labels": {"gpu": null}}}`)
	f.awaitLabels(map[string]string{"owner": "ops", region: "mine", pool: "default"})

	f.Patch(f.Hub, node(virtualName), `{"metadata": {"labels": {%q: null}}}`, region)
	f.awaitLabels(map[string]string{"owner": "ops", region: "eu", pool: "default"})
}

func testBadRegexp(f *fixture) {
	f.setSpec(`{"virtualNode": {"excludedLabelsRegexp": "^(topology"}}`)
	f.awaitCondition(v1alpha1.RemoteClusterNodePublished, metav1.ConditionFalse, v1alpha1.ReasonInvalidRegexp, "missing closing )")
	f.awaitLabels(map[string]string{"owner": "ops"})
	f.awaitRenewal()

	f.setSpec(`{"virtualNode": {"excludedLabelsRegexp": "^(topology)"}}`)
	f.awaitCondition(v1alpha1.RemoteClusterNodePublished, metav1.ConditionTrue, v1alpha1.ReasonPublished, "")
	f.awaitLabels(map[string]string{"owner": "ops", region: "eu", pool: "default"})
}

func testDaemonSets(f *fixture) {
	anyTaint := corev1.Toleration{Operator: corev1.TolerationOpExists}
	avoid := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: v1alpha1.VirtualNodeLabel, Operator: corev1.NodeSelectorOpDoesNotExist},
		}}},
	}}}
	for name, tc := range map[string]struct {
		pod  corev1.PodSpec
		want int32
	}{
		"plain":       {},
		"no-schedule": {pod: corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}}},
		"everything":  {pod: corev1.PodSpec{Tolerations: []corev1.Toleration{anyTaint}}, want: 1},
		"selecting":   {pod: corev1.PodSpec{Tolerations: []corev1.Toleration{anyTaint}, NodeSelector: map[string]string{"region": "eu"}}},
		"avoiding":    {pod: corev1.PodSpec{Tolerations: []corev1.Toleration{anyTaint}, Affinity: avoid}},
	} {
		labels := map[string]string{"app": name}
		tc.pod.Containers = []corev1.Container{{Name: "agent", Image: "agent"}}
		set := &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
			Spec: appsv1.DaemonSetSpec{
				Selector: &metav1.LabelSelector{MatchLabels: labels},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: tc.pod},
			},
		}
		must(f.t, f.Hub.Client.Create(f.t.Context(), set))
		set = await(f, set, "the DaemonSet's status", func(set *appsv1.DaemonSet) error { return same(set.Generation, set.Status.ObservedGeneration) })
		if got := set.Status.DesiredNumberScheduled; got != tc.want {
			f.t.Errorf("%s wants %d pods, and should want %d", name, got, tc.want)
		}
	}
}

func testOutage(f *fixture, link *proxy.TCP) {
	link.Refuse()
	link.Cut()
	n := f.awaitReady(corev1.ConditionFalse, v1alpha1.ReasonUnreachable)
	must(f.t, same(amounts(both), n.Status.Capacity))
	f.awaitRenewal()

	f.cordon(true)
	// A cloud controller does this to a node that is not Ready.
	must(f.t, f.Hub.Client.Delete(f.t.Context(), n))
	f.awaitCondition(v1alpha1.RemoteClusterNodePublished, metav1.ConditionFalse, v1alpha1.ReasonNodeDeleted, "")
	must(f.t, f.absent(f.t.Context(), node(virtualName)))

	link.Restore()
	if !f.awaitReady(corev1.ConditionTrue, v1alpha1.ReasonConnected).Spec.Unschedulable {
		f.t.Error("the node lost its cordon")
	}
	f.cordon(false)
	f.awaitRenewal()
}

func testForbidden(f *fixture, link *proxy.TCP) {
	role := &rbacv1.ClusterRole{}
	must(f.t, f.worker.Client.Get(f.t.Context(), client.ObjectKey{Name: "shardfleet-worker"}, role))
	rules := slices.Clone(role.Rules)
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "nodes") })
	must(f.t, f.worker.Client.Update(f.t.Context(), role))
	fleettest.Eventually(f.t, "the worker to apply the role", func(ctx context.Context) error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + fleet.Namespace + ":" + fleet.Name,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Resource: "nodes"},
		}}
		return errors.Join(f.worker.Client.Create(ctx, review), same(false, review.Status.Allowed))
	})
	// An open watch keeps its permission, and new credentials end it.
	must(f.t, f.Join(f.t.Context(), workerName, f.Kubeconfig(f.worker, link.Addr)))

	cluster := f.awaitCondition(v1alpha1.RemoteClusterSummarized, metav1.ConditionFalse, v1alpha1.ReasonPermissionDenied, "cannot list Nodes")
	if cluster.Status.Summary != nil || !meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.RemoteClusterActive) {
		f.t.Errorf("got the status %+v, want Active and no summary", cluster.Status)
	}
	await(f, node(virtualName), "a Ready node with no capacity", func(n *corev1.Node) error {
		return errors.Join(same(0, len(n.Status.Capacity)), same(corev1.ConditionTrue, readyOf(n).Status))
	})

	role.Rules = rules
	must(f.t, f.worker.Client.Update(f.t.Context(), role))
	f.awaitCondition(v1alpha1.RemoteClusterSummarized, metav1.ConditionTrue, v1alpha1.ReasonNodesListed, "")
}
