package quota

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// quiet is how long a test watches for something that must not happen.
const quiet = 2 * time.Second

// TestTenants shares one fleet among cases that each have a tenant of their own.
func TestTenants(t *testing.T) {
	env := fleettest.Start(t, fleet.Options{Hub: controlplane.Options{Controllers: []string{"resourcequota"}}})
	replicas := env.LaunchN(3)
	assignment := env.Settle(replicas...)
	run := func(name string, test func(*testing.T, *fleettest.Env)) {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, env) })
	}
	// A split tenant has two namespaces, on different replicas.
	runSplit := func(tenantName, name string, test func(x tenant, a, b string)) {
		run(name, func(t *testing.T, env *fleettest.Env) {
			x := newTenant(t, env, tenantName)
			namespaces := x.apart(assignment, replicas[:2]...)
			test(x, namespaces[0], namespaces[1])
		})
	}

	runSplit("order", "pods start by priority and then age", testOrder)
	runSplit("large", "small pods do not starve a large one, and one that never fits blocks nobody", testLargePods)
	runSplit("native", "headroom for other objects moves to where it is needed", testNativeKeys)
	runSplit("row", "creates in a row fill a quota at the first try", testCreatesInARow)
	runSplit("burst", "so do creates at once", testCreatesAtOnce)
	runSplit("fresh", "a new namespace is limited, and served, from its first create", testNewNamespace)
	run("selectors take labels and annotations, and may match nothing", testSelectors)
	run("status follows edits", testEdits)
	run("an audit reports what would have waited", testAudit)
	runSplit("race", "two replicas cannot spend the same room", testRace)
	runSplit("ample", "parallel creates meet no conflict", testAmple)
	runSplit("lowered", "a lowered limit evicts nothing and admits nothing", testLoweredLimit)
	runSplit("freed", "waiting pods start when no quota is left over them", testRelease)
	runSplit("stuck", "a reservation ends with its pod", testFailedGateRemoval)
	runSplit("gates", "another gate causes no deadlock", testOtherGate)
	runSplit("both", "two quotas cause no deadlock", testTwoQuotas)
	runSplit("late", "a namespace that was already terminating holds up no other", testAlreadyTerminating)
	runSplit("vms", "rules set what a pod costs", testRules)
}

func testRace(x tenant, a, b string) {
	quota := x.quota("pods=10")
	inParallel(x.t, 20, 20, func(i int) error {
		return x.hub.Create(x.t.Context(), x.newPod([]string{a, b}[i%2], fmt.Sprint("pod-", i), ""))
	})
	x.await(quota, "ten pods to wait", func() error {
		if quota.Status.WaitingPods != 10 {
			return fmt.Errorf("%d wait", quota.Status.WaitingPods)
		}
		return same("used", quota.Status.Used, amounts("pods=10"))
	})
	x.awaitUsed(quota, "pods=10")
	fleettest.Consistently(x.t, quiet, "ten pods to run", x.countStarted(10))
}

func testAmple(x tenant, a, b string) {
	quota := x.quota("pods=1000 requests.cpu=1000")
	inParallel(x.t, 200, 200, func(i int) error {
		return x.hub.Create(x.t.Context(), x.newPod([]string{a, b}[i%2], fmt.Sprint("pod-", i), "cpu=100m"))
	})
	x.awaitUsed(quota, "pods=200 requests.cpu=20")
	fleettest.Must(x.t, x.countStarted(200)(x.t.Context()))
	if share, err := x.share(x.t.Context(), a); err != nil || share.Spec.Granted.Pods().Value() <= 100 {
		x.t.Errorf("the grant %v does not run ahead of demand (%v)", share.Spec.Granted, err)
	}
}

func testOrder(x tenant, a, b string) {
	x.create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Value: 100})
	x.quota("pods=1")
	running := x.pod(a, "first", "")
	x.awaitStarted("first")

	// Each is seconds younger than the last, by the time that one has its Event.
	oldest := x.pod(b, "oldest", "")
	x.awaitEvent(oldest, "WaitingForQuota", `waiting for ClusterQuota "order": needs pods 1, 0 of 1 free`)
	younger := x.pod(a, "younger", "")
	urgent := x.pod(b, "urgent", "", func(pod *corev1.Pod) { pod.Spec.PriorityClassName = "urgent" })
	x.awaitEvent(younger, "WaitingForQuota", "")
	x.awaitEvent(urgent, "WaitingForQuota", "")
	for _, next := range []*corev1.Pod{urgent, oldest, younger} {
		x.delete(running)
		x.awaitStarted(next.Name)
		running = next
	}
}

func testLargePods(x tenant, a, b string) {
	quota := x.quota("requests.cpu=4")
	huge := x.pod(b, "huge", "cpu=5")
	x.awaitEvent(huge, "ExceedsQuota", "needs requests.cpu 5, 4 of 4 free; it cannot start unless the limit is raised")
	first, second := x.pod(a, "first", "cpu=2"), x.pod(a, "second", "cpu=1")
	x.awaitUsed(quota, "requests.cpu=3")

	large := x.pod(b, "large", "cpu=4")
	x.awaitEvent(large, "WaitingForQuota", "needs requests.cpu 4, 1 of 4 free")
	x.delete(first)
	small := x.pod(a, "small", "cpu=1")
	x.awaitEvent(small, "WaitingForQuota", "held for earlier or higher-priority pods")
	x.delete(second)
	x.awaitStarted("large")
	x.delete(large)
	x.awaitStarted("small")
}

func testLoweredLimit(x tenant, a, b string) {
	quota := x.quota("pods=100")
	pods := []*corev1.Pod{x.pod(a, "a", ""), x.pod(a, "b", ""), x.pod(b, "c", "")}
	x.awaitStarted("a", "b", "c")
	x.editQuota(quota, func(q *v1alpha1.ClusterQuota) { q.Spec.Hard = amounts("pods=2") })
	x.awaitReason(quota, v1alpha1.ReasonEnforcing, "over the limit by pods 1")

	x.pod(a, "late", "")
	x.delete(pods[0])
	x.awaitUsed(quota, "pods=2")
	fleettest.Consistently(x.t, quiet, "nothing to start or stop", x.exactlyStarted("b", "c"))
	x.delete(pods[2])
	x.awaitStarted("b", "late")
}

func testRelease(x tenant, a, b string) {
	quota := x.quota("pods=0")
	x.pod(a, "leaves", "")
	x.awaitEvent(x.pod(b, "stays", ""), "ExceedsQuota", "")
	edit(x, x.namespace(a), func(ns *corev1.Namespace) { delete(ns.Labels, "team") })
	x.awaitStarted("leaves")
	x.delete(quota)
	x.awaitStarted("leaves", "stays")
	x.awaitNoShare(a)
	x.awaitNoShare(b)
}

func testFailedGateRemoval(x tenant, a, b string) {
	x.quota("pods=1")
	x.refusePodUpdates(a)
	stuck := x.pod(a, "stuck", "")
	fleettest.Eventually(x.t, "a reservation", func(ctx context.Context) error {
		share, err := x.share(ctx, a)
		if err == nil && (len(share.Status.Reservations) != 1 || share.Status.Reservations[0].UID != stuck.UID) {
			return fmt.Errorf("the share has %v", share.Status.Reservations)
		}
		return err
	})
	x.pod(b, "next", "")
	fleettest.Consistently(x.t, quiet, "the room to stay reserved", x.exactlyStarted())
	x.delete(stuck)
	x.awaitStarted("next")
}

func (x tenant) refusePodUpdates(namespace string) {
	name := metav1.ObjectMeta{Name: "frozen-" + namespace}
	x.create(&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
			ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}}},
		},
		Validations: []admissionv1.Validation{{Expression: "request.operation == 'CREATE' && object.metadata.name != 'probe'", Message: "frozen"}},
	}})
	x.create(&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}})
	fleettest.Eventually(x.t, "the policy to apply", func(ctx context.Context) error {
		if err := x.hub.Create(ctx, x.newPod(namespace, "probe", ""), client.DryRunAll); err == nil || !strings.Contains(err.Error(), "frozen") {
			return errors.Join(errors.New("the probe was not refused by it"), err)
		}
		return nil
	})
}

func testOtherGate(x tenant, a, _ string) {
	quota := x.quota("pods=1")
	theirs := corev1.PodSchedulingGate{Name: "example.com/last"}
	pod := x.pod(a, "shared", "", func(pod *corev1.Pod) { pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{theirs} })
	x.awaitUsed(quota, "pods=1")
	fleettest.Must(x.t, x.hub.Get(x.t.Context(), client.ObjectKeyFromObject(pod), pod))
	if gates := pod.Spec.SchedulingGates; len(gates) != 1 || gates[0] != theirs || pod.Labels[v1alpha1.WaitingLabel] != "" {
		x.t.Errorf("the pod has the gates %v and the labels %v", gates, pod.Labels)
	}
}

// Either pod fits alone. One is large in the first quota and the other in the second.
func testTwoQuotas(x tenant, a, b string) {
	x.quota("requests.cpu=4")
	x.quota("requests.memory=4Gi", func(q *v1alpha1.ClusterQuota) { q.Name += "-memory" })
	const pods = 8
	inParallel(x.t, pods, pods, func(i int) error {
		return x.hub.Create(x.t.Context(), x.newPod([]string{a, b}[i%2], fmt.Sprint("pod-", i), []string{"cpu=4 memory=1Gi", "cpu=1 memory=4Gi"}[i%2]))
	})
	for range pods {
		fleettest.Eventually(x.t, "the next pod to start", x.countStarted(1))
		running, err := x.started(x.t.Context())
		if err != nil || len(running) != 1 {
			x.t.Fatalf("%d pods run (%v)", len(running), err)
		}
		x.delete(&running[0])
	}
}

func testRules(x tenant, a, b string) {
	quota := x.quota("requests.memory=10Gi requests.cpu/vmi=4", func(q *v1alpha1.ClusterQuota) {
		q.Spec.Rules = []v1alpha1.UsageRule{{
			Name:  "guest",
			Match: `pod.metadata.annotations.exists(key, key.startsWith("vm/"))`,
			Cost: map[corev1.ResourceName]v1alpha1.Expression{
				"requests.memory":  `pod.metadata.annotations["vm/memory"]`,
				"requests.cpu/vmi": `int(pod.metadata.annotations["vm/cores"])`,
			},
		}}
	})
	vm := func(memory, cores string) podOption {
		return func(pod *corev1.Pod) { pod.Annotations = map[string]string{"vm/memory": memory, "vm/cores": cores} }
	}
	broken := x.pod(a, "broken", "memory=1Gi", vm("plenty", "1"))
	x.pod(a, "launcher", "memory=5Gi", vm("4Gi", "3"))
	x.pod(b, "plain", "memory=1Gi")
	x.awaitUsed(quota, "requests.memory=5Gi requests.cpu/vmi=3")
	x.awaitEvent(x.pod(b, "second", "memory=1Gi", vm("1Gi", "2")), "WaitingForQuota", "needs requests.cpu/vmi 2, 1 of 4 free")
	x.awaitEvent(broken, "CannotPrice", `rule "guest" failed: cost[requests.memory]: "plenty" is not a quantity`)
	x.awaitStarted("launcher", "plain")
}

func testAlreadyTerminating(x tenant, a, b string) {
	// This hub has no namespace controller, so the pod lingers.
	x.pod(b, "lingering", "")
	x.delete(x.namespace(b))
	x.quota("pods=2")
	x.pod(a, "new", "")
	x.awaitStarted("lingering", "new")
}
