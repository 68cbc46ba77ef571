package admission_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/shard"
)

func TestWebhooks(t *testing.T) {
	t.Parallel()
	h := start(t, fleet.Options{Hub: controlplane.Options{Controllers: []string{"resourcequota", "clusterrole-aggregation"}}})
	h.LaunchN(2)

	t.Run("pods are gated in selected namespaces and no others", h.testBlastRadius)
	t.Run("a pod keeps its own gates and labels", h.testOwnGates)
	t.Run("a pod that cannot wait or be priced is refused", h.testRefusedPods)
	t.Run("pods right behind a new namespace are gated", h.testNewNamespaces)
	t.Run("a faulty quota is refused", h.testFaultyQuota)
	t.Run("an admitted pod cannot grow", h.testResize)
	t.Run("an admitted pod cannot move into a scope", h.testScopeChange)
	t.Run("an admitted pod cannot change what a rule charges", h.testRuleChange)
	t.Run("a create waits while room is moved", h.testDemand)
	t.Run("whoever may view a namespace may read its shares", h.testViewRole)
}

func (h *hub) testBlastRadius(t *testing.T) {
	audited, bypassed := teamQuota("audited", "pods", "0"), teamNamespace("bypassed", "a")
	audited.Spec.Enforcement = v1alpha1.EnforcementAudit
	bypassed.Labels[v1alpha1.BypassLabel] = "true"
	h.create(t, audited, bypassed, teamNamespace("a", "a"), teamNamespace("audited", "audited"), teamNamespace("native", "native"), namespace("other"))
	for _, name := range []string{metav1.NamespaceSystem, fleet.Namespace} {
		fleettest.Must(t, h.admin.Patch(t.Context(), namespace(name), controlplane.MergePatch(`{"metadata":{"labels":{"team":"a"}}}`)))
	}
	h.enforce(t, teamQuota("a", "pods", "0"), teamQuota("native", "services", "1"))

	pod := h.createPod(t, newPod("a"), true)
	if got, want := pod.Labels[v1alpha1.WaitingLabel], strconv.Itoa(shard.NamespaceKey("a").Partition()); got != want {
		t.Errorf("the pod is labelled with partition %s, want %s", got, want)
	}
	for _, name := range []string{"other", "audited", "native", "bypassed", metav1.NamespaceSystem, fleet.Namespace} {
		h.createPod(t, newPod(name), false)
	}
}

func (h *hub) testOwnGates(t *testing.T) {
	h.create(t, teamNamespace("gates", "gates"))
	h.enforce(t, teamQuota("gates", "pods", "0"))
	pod := newPod("gates")
	pod.Labels = labels{"app": "web", v1alpha1.WaitingLabel: "elsewhere"}
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/other"}}
	h.createPod(t, pod, true)

	if diff := cmp.Diff([]corev1.PodSchedulingGate{{Name: "example.com/other"}, {Name: v1alpha1.QuotaGate}}, pod.Spec.SchedulingGates); diff != "" {
		t.Errorf("gates (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(labels{"app": "web", v1alpha1.WaitingLabel: strconv.Itoa(shard.NamespaceKey("gates").Partition())}, pod.Labels); diff != "" {
		t.Errorf("labels (-want +got):\n%s", diff)
	}
	// The other gate is its controller's to remove.
	fleettest.Must(t, h.tenant.Patch(t.Context(), pod, controlplane.MergePatch(`{"spec":{"schedulingGates":[{"name":"shardfleet.dev/quota"}]}}`)))
}

func (h *hub) testRefusedPods(t *testing.T) {
	h.create(t, teamNamespace("priced", "priced"))
	h.enforce(t, teamQuota("priced", "requests.cpu", "1"))

	bound := newPod("priced", "cpu", "1")
	bound.Spec.NodeName = "node-1"
	wantRefused(t, h.tenant.Create(t.Context(), bound), "a pod with spec.nodeName cannot wait")

	// The replica that answers may learn of the quota a moment after the one that registered it.
	fleettest.Eventually(t, "a pod with no request to be refused", func(ctx context.Context) error {
		return refused(h.tenant.Create(ctx, newPod("priced"), client.DryRunAll), "failed quota: priced: must specify requests.cpu for: app")
	})
	withInit := newPod("priced", "cpu", "1")
	withInit.Spec.InitContainers = []corev1.Container{{Name: "init", Image: "example.com/init:1"}}
	wantRefused(t, h.tenant.Create(t.Context(), withInit), "failed quota: priced: must specify requests.cpu for: init")

	limitOnly := newPod("priced")
	limitOnly.Spec.Containers[0].Resources.Limits = amounts("cpu", "1")
	h.createPod(t, limitOnly, true)
}

func (h *hub) testNewNamespaces(t *testing.T) {
	h.enforce(t, teamQuota("new", "pods", "0"), ownerQuota("newcomer", "pods", "0"))
	fleettest.Eventually(t, "the replica that answers to know the quota", func(ctx context.Context) error {
		trial := ownerNamespace("trial", "newcomer")
		if err := h.tenant.Create(ctx, trial, client.DryRunAll); err != nil || trial.Labels[v1alpha1.GatedLabel] != "true" {
			return fmt.Errorf("labels %v, error %w", trial.Labels, err)
		}
		return nil
	})
	for i := range 10 {
		for _, ns := range []*corev1.Namespace{teamNamespace(fmt.Sprint("labelled-", i), "new"), ownerNamespace(fmt.Sprint("annotated-", i), "newcomer")} {
			fleettest.Must(t, h.tenant.Create(t.Context(), ns))
			h.createPod(t, newPod(ns.Name), true)
		}
	}
	fleettest.Must(t, h.tenant.Create(t.Context(), ownerNamespace("stranger", "someone else")))
	h.createPod(t, newPod("stranger"), false)
}

func (h *hub) testFaultyQuota(t *testing.T) {
	q := teamQuota("faulty", "pods", "1")
	h.enforce(t, q)
	err := h.admin.Patch(t.Context(), q, controlplane.MergePatch(`{"spec":{"rules":[{"name":"vm","match":"pod.spec.nope","cost":{"pods":"1"}}]}}`))
	wantRefused(t, err, `rule "vm": match`)
	wantRefused(t, h.admin.Create(t.Context(), teamQuota("negative", "pods", "-1")), "spec.hard[pods] is negative")
}

// admitted returns a pod that was running before q came to apply to it.
func (h *hub) admitted(t *testing.T, q *v1alpha1.ClusterQuota, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	h.create(t, teamNamespace(pod.Namespace, q.Name))
	h.createPod(t, pod, false)
	h.enforce(t, q)
	return pod
}

func (h *hub) testResize(t *testing.T) {
	pod := h.admitted(t, teamQuota("resize", "requests.cpu", "100"), newPod("resize", "cpu", "2", "memory", "1Gi"))
	resize := func(requests string) error {
		return h.tenant.SubResource("resize").Patch(t.Context(), pod, strategic(`{"spec":{"containers":[{"name":"app","resources":{"requests":`+requests+`}}]}}`))
	}
	wantRefused(t, resize(`{"cpu":"3"}`), `ClusterQuota "resize" admitted this pod at requests.cpu 2, and the change would make that 3`)
	fleettest.Must(t, resize(`{"memory":"2Gi"}`))
	fleettest.Must(t, resize(`{"cpu":"1"}`))
	wantRefused(t, resize(`{"cpu":"2"}`), "admitted this pod at requests.cpu 1")
}

func (h *hub) testScopeChange(t *testing.T) {
	q := teamQuota("scoped", "pods", "100")
	q.Spec.Scopes = []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeTerminating}
	pod := h.admitted(t, q, newPod("scoped"))
	wantRefused(t, h.tenant.Patch(t.Context(), pod, controlplane.MergePatch(`{"spec":{"activeDeadlineSeconds":600}}`)), `ClusterQuota "scoped" has not admitted this pod`)
}

func (h *hub) testRuleChange(t *testing.T) {
	q := teamQuota("rules", "example.com/guest-memory", "100Gi")
	q.Spec.Rules = []v1alpha1.UsageRule{{
		Name: "vm", Match: `"vm" in pod.metadata.labels && pod.spec.containers[0].image == "example.com/app:1"`,
		Cost: map[corev1.ResourceName]v1alpha1.Expression{"example.com/guest-memory": `pod.metadata.annotations["guest"]`},
	}}
	pod := newPod("rules")
	pod.Labels, pod.Annotations = labels{"vm": "yes"}, labels{"guest": "2Gi"}
	h.admitted(t, q, pod)

	fleettest.Eventually(t, "a dearer annotation to be refused", func(ctx context.Context) error {
		return refused(h.tenant.Patch(ctx, pod.DeepCopy(), controlplane.MergePatch(`{"metadata":{"annotations":{"guest":"4Gi"}}}`), client.DryRunAll), "would make that 4Gi")
	})
	ctx := t.Context()
	wantRefused(t, h.tenant.Patch(ctx, pod, controlplane.MergePatch(`{"metadata":{"annotations":{"guest":"lots"}}}`)), `rule "vm" failed`)
	wantRefused(t, h.tenant.Patch(ctx, pod, controlplane.MergePatch(`{"metadata":{"labels":{"vm":null}}}`)), "would make that 0")
	wantRefused(t, h.tenant.Status().Patch(ctx, pod, controlplane.MergePatch(`{"metadata":{"labels":{"vm":null}}}`)), "would make that 0")
	wantRefused(t, h.tenant.Patch(ctx, pod, strategic(`{"spec":{"containers":[{"name":"app","image":"example.com/app:2"}]}}`)), "would make that 0")
	fleettest.Must(t, h.tenant.Patch(ctx, pod, controlplane.MergePatch(`{"metadata":{"labels":{"colour":"blue"}}}`)))
}

func (h *hub) testViewRole(t *testing.T) {
	h.create(t, namespace("viewed"), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: "viewed", Name: "viewer"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "viewer"}},
	})
	viewer := h.as(t, "viewer")
	fleettest.Eventually(t, "the viewer to list its shares", func(ctx context.Context) error {
		return viewer.List(ctx, &v1alpha1.QuotaShareList{}, client.InNamespace("viewed"))
	})
	wantRefused(t, viewer.List(t.Context(), &v1alpha1.QuotaShareList{}, client.InNamespace("default")), "forbidden")
}
