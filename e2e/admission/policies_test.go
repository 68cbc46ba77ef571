package admission_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// outage is a hub whose only replica has died, leaving namespace "a" with a waiting pod, a share
// and a managed ResourceQuota.
type outage struct {
	*hub
	waiting *corev1.Pod
	native  *corev1.ResourceQuota
}

func TestWhileTheFleetIsDown(t *testing.T) {
	t.Parallel()
	h := start(t, fleet.Options{Hub: controlplane.Options{Controllers: []string{"resourcequota", "namespace"}}})
	replica := h.LaunchN(1)[0]
	h.create(t, teamNamespace("a", "a"), teamNamespace("doomed", "a"), namespace("other"))
	running := h.createPod(t, newPod("a"), false)
	h.enforce(t, teamQuota("a", "pods", "0", "configmaps", "0"))
	counted := func(s corev1.ResourceQuotaStatus) bool { return len(s.Used) > 0 }
	h.awaitNative(t, "doomed", "a", counted)
	o := outage{hub: h, waiting: h.createPod(t, newPod("a"), true), native: h.awaitNative(t, "a", "a", counted)}
	fleettest.Eventually(t, "the namespace to be labelled as limited", func(ctx context.Context) error {
		a := namespace("a")
		if err := h.admin.Get(ctx, client.ObjectKeyFromObject(a), a); err != nil || a.Labels[v1alpha1.LimitedLabel] != "true" {
			return fmt.Errorf("labels %v, error %w", a.Labels, err)
		}
		return nil
	})
	replica.Kill()

	t.Run("only selected namespaces depend on it", func(t *testing.T) {
		wantRefused(t, h.tenant.Create(t.Context(), newPod("a")), `failed calling webhook "pod-gate-1.shardfleet.dev"`)
		for _, name := range []string{"other", metav1.NamespaceSystem, fleet.Namespace} {
			h.createPod(t, newPod(name), false)
		}
		fleettest.Must(t, h.tenant.Patch(t.Context(), running, controlplane.MergePatch(`{"metadata":{"labels":{"colour":"blue"}}}`)))
		fleettest.Must(t, h.tenant.Delete(t.Context(), running))
	})
	t.Run("a new namespace creates nothing that its quota counts", func(t *testing.T) {
		h.create(t, teamNamespace("new", "a"))
		in := metav1.ObjectMeta{Namespace: "new", Name: "first"}
		wantRefused(t, h.tenant.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: in}), `failed calling webhook "new-namespace-1.shardfleet.dev"`)
		fleettest.Must(t, h.tenant.Create(t.Context(), &corev1.Secret{ObjectMeta: in}))
	})
	t.Run("a tenant cannot release a pod", o.testGatePolicy)
	t.Run("a tenant cannot write shares or managed quotas", o.testManagedObjects)
	t.Run("a tenant cannot change the fleet's namespace labels", o.testNamespaceLabels)
	t.Run("a tenant cannot change which quotas select a namespace", o.testNamespaceSelection)
	t.Run("no pod starts in a namespace that lacks its label", o.testBackstop)
	t.Run("nor is anything else that is counted created there", o.testObjectBackstop)
	t.Run("the namespace controller removes managed objects", o.testNamespaceDeletion)
	t.Run("the documented bypass works", o.testBypass)
	t.Run("nothing is blocked without the CRD", o.testWithoutCRD)
}

func (o outage) testGatePolicy(t *testing.T) {
	ctx := t.Context()
	wantRefused(t, o.tenant.Patch(ctx, o.waiting, controlplane.MergePatch(`{"spec":{"schedulingGates":null}}`)), "only Shardfleet may remove the scheduling gate")
	early := newPod("other")
	early.Spec.SchedulingGates = o.waiting.Spec.SchedulingGates
	fleettest.Must(t, o.tenant.Create(ctx, early))
	wantRefused(t, o.tenant.Patch(ctx, early, controlplane.MergePatch(`{"spec":{"schedulingGates":null}}`)), "only Shardfleet may remove the scheduling gate")

	for _, value := range []string{`null`, `"1024"`} {
		patch := controlplane.MergePatch(`{"metadata":{"labels":{"shardfleet.dev/waiting":%s}}}`, value)
		wantRefused(t, o.tenant.Patch(ctx, o.waiting, patch), "only Shardfleet may change the label")
		wantRefused(t, o.tenant.Status().Patch(ctx, o.waiting, patch), "only Shardfleet may change the label")
	}
	fleettest.Must(t, o.tenant.Patch(ctx, o.waiting, controlplane.MergePatch(`{"metadata":{"labels":{"colour":"blue"}}}`)))
}

func (o outage) testManagedObjects(t *testing.T) {
	ctx := t.Context()
	const reason = "only Shardfleet may write this"
	in := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "a", Name: name} }
	share := &v1alpha1.QuotaShare{ObjectMeta: in("a")}
	wantRefused(t, o.tenant.Patch(ctx, share, controlplane.MergePatch(`{"spec":{"granted":{"pods":"100"}}}`)), reason)
	wantRefused(t, o.tenant.Delete(ctx, share), reason)
	wantRefused(t, o.tenant.DeleteAllOf(ctx, share, client.InNamespace("a")), reason)
	wantRefused(t, o.tenant.Create(ctx, &v1alpha1.QuotaShare{ObjectMeta: in("b"), Spec: v1alpha1.QuotaShareSpec{QuotaUID: "b"}}), reason)

	wantRefused(t, o.tenant.Patch(ctx, o.native, controlplane.MergePatch(`{"spec":{"hard":{"configmaps":"100"}}}`)), reason)
	wantRefused(t, o.tenant.Status().Patch(ctx, o.native, controlplane.MergePatch(`{"status":{"hard":{"configmaps":"100"}}}`)), reason)
	wantRefused(t, o.tenant.Delete(ctx, o.native), reason)
	wantRefused(t, o.tenant.DeleteAllOf(ctx, o.native, client.InNamespace("a")), reason)
	wantRefused(t, o.tenant.Create(ctx, &corev1.ResourceQuota{ObjectMeta: in(v1alpha1.ResourceQuotaPrefix + "b")}), reason)

	own := &corev1.ResourceQuota{ObjectMeta: in("own")}
	fleettest.Must(t, o.tenant.Create(ctx, own))
	fleettest.Must(t, o.tenant.Delete(ctx, own))
}

// wantRelabelRefused tries each way of changing a namespace's metadata.
func (o outage) wantRelabelRefused(t *testing.T, name, metadata, reason string) {
	t.Helper()
	ctx, patch := t.Context(), controlplane.MergePatch(`{"metadata":%s}`, metadata)
	// The API server learns of quotas through a cache of its own.
	fleettest.Eventually(t, "the change to be refused", func(ctx context.Context) error {
		return refused(o.tenant.Patch(ctx, namespace(name), patch, client.DryRunAll), reason)
	})
	wantRefused(t, o.tenant.Patch(ctx, namespace(name), patch), reason)
	wantRefused(t, o.tenant.Status().Patch(ctx, namespace(name), patch), reason)

	changed := namespace(name)
	fleettest.Must(t, o.admin.Patch(ctx, changed, patch, client.DryRunAll))
	wantRefused(t, o.tenant.SubResource("finalize").Update(ctx, changed), reason)
}

func (o outage) testNamespaceLabels(t *testing.T) {
	gated := namespace("gated")
	gated.Labels = labels{v1alpha1.GatedLabel: "true"}
	wantRefused(t, o.tenant.Create(t.Context(), gated), "only Shardfleet may change the label")
	o.create(t, gated)
	o.wantRelabelRefused(t, "gated", `{"labels":{"shardfleet.dev/gated":null}}`, "only Shardfleet may change the label")
	o.wantRelabelRefused(t, "other", `{"labels":{"shardfleet.dev/gated":"true"}}`, "only Shardfleet may change the label")
	o.wantRelabelRefused(t, "a", `{"labels":{"shardfleet.dev/bypass":"true"}}`, "only an administrator may change the label")

	for _, label := range []string{v1alpha1.LimitedLabel, v1alpha1.DrainedLabel} {
		o.wantRelabelRefused(t, "other", `{"labels":{"`+label+`":"true"}}`, "only Shardfleet may change the labels")
	}

	born := teamNamespace("born-free", "a")
	born.Labels[v1alpha1.BypassLabel] = "true"
	wantRefused(t, o.tenant.Create(t.Context(), born), "only an administrator may change the label")
}

func (o outage) testNamespaceSelection(t *testing.T) {
	tiers, audited := teamQuota("tiers", "pods", "0"), teamQuota("audited", "pods", "0")
	tiers.Spec.Selector.Labels = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: "tier", Operator: metav1.LabelSelectorOpIn, Values: []string{"gold", "silver"}},
		{Key: "stage", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"test"}},
		{Key: "billed", Operator: metav1.LabelSelectorOpExists},
		{Key: "free", Operator: metav1.LabelSelectorOpDoesNotExist},
	}}
	audited.Spec.Enforcement = v1alpha1.EnforcementAudit
	gold := namespace("gold")
	gold.Labels = labels{"tier": "gold", "billed": ""}
	o.create(t, audited, tiers, ownerQuota("owned", "pods", "0"), gold, ownerNamespace("owned", "owned"))

	o.wantRelabelRefused(t, "a", `{"labels":{"team":null}}`, `out of ClusterQuota "a"`)
	o.wantRelabelRefused(t, "other", `{"labels":{"team":"a"}}`, `into ClusterQuota "a"`)
	o.wantRelabelRefused(t, "owned", `{"annotations":{"example.com/owner":"nobody"}}`, `out of ClusterQuota "owned"`)
	o.wantRelabelRefused(t, "other", `{"annotations":{"example.com/owner":"owned"}}`, `into ClusterQuota "owned"`)
	for _, change := range []string{`"tier":"bronze"`, `"stage":"test"`, `"billed":null`, `"free":"yes"`} {
		o.wantRelabelRefused(t, "gold", `{"labels":{`+change+`}}`, `out of ClusterQuota "tiers"`)
	}
	fleettest.Must(t, o.tenant.Patch(t.Context(), gold, controlplane.MergePatch(`{"metadata":{"labels":{"tier":"silver","stage":"live","team":"audited"}}}`)))
}

// testBackstop also holds the policy to the product's own idea of which keys are charged at the gate.
func (o outage) testBackstop(t *testing.T) {
	audited := ownerQuota("watched", "pods", "0")
	audited.Spec.Enforcement = v1alpha1.EnforcementAudit
	quotas := []*v1alpha1.ClusterQuota{audited}
	for i, key := range []string{
		"services", "services.nodeports", "services.loadbalancers", "secrets", "configmaps", "persistentvolumeclaims",
		"replicationcontrollers", "resourcequotas", "requests.storage", "count/pods",
		"fast.storageclass.storage.k8s.io/requests.storage", "gpu.deviceclass.resource.k8s.io/devices",
		"pods", "requests.cpu", "example.com/widgets",
	} {
		quotas = append(quotas, ownerQuota(fmt.Sprint("owner-", i), key, "0"))
	}
	for _, q := range quotas {
		o.create(t, q)
		fleettest.Must(t, o.tenant.Create(t.Context(), ownerNamespace(q.Name, q.Name)))
	}
	const reason = "which Shardfleet has not gated yet"
	fleettest.Eventually(t, "the API server to know the last quota", func(ctx context.Context) error {
		return refused(o.tenant.Create(ctx, newPod(quotas[len(quotas)-1].Name), client.DryRunAll), reason)
	})
	for _, q := range quotas {
		if quotaspec.Compile(q, fleet.Namespace).GatesPods() {
			wantRefused(t, o.admin.Create(t.Context(), newPod(q.Name)), reason)
		} else {
			o.createPod(t, newPod(q.Name), false)
		}
	}
	for _, name := range []string{metav1.NamespaceSystem, fleet.Namespace} {
		fleettest.Must(t, o.admin.Patch(t.Context(), namespace(name), controlplane.MergePatch(`{"metadata":{"annotations":{"example.com/owner":"owner-12"}}}`)))
		o.createPod(t, newPod(name), false)
	}
}

func (o outage) testObjectBackstop(t *testing.T) {
	quota := ownerQuota("objects", "configmaps", "9", "services.nodeports", "9", "requests.storage", "9Gi", "count/serviceaccounts", "9")
	o.create(t, quota, ownerNamespace("objects", "objects"))
	in := metav1.ObjectMeta{Namespace: "objects", GenerateName: "object-"}
	counted := []client.Object{
		&corev1.ConfigMap{ObjectMeta: in}, &corev1.ServiceAccount{ObjectMeta: in}, newClaim("objects", "1Gi"),
		&corev1.Service{ObjectMeta: in, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}},
	}
	o.createPod(t, newPod("objects"), false)

	// It stands for a quota that was in force when the fleet went down.
	meta.SetStatusCondition(&quota.Status.Conditions, metav1.Condition{Type: v1alpha1.ClusterQuotaEnforced, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonEnforcing})
	fleettest.Must(t, o.admin.Status().Update(t.Context(), quota))
	for _, obj := range counted {
		fleettest.Eventually(t, fmt.Sprintf("a %T to be refused", obj), func(ctx context.Context) error {
			return refused(o.tenant.Create(ctx, obj.DeepCopyObject().(client.Object), client.DryRunAll), "which Shardfleet has not gated yet")
		})
	}
	fleettest.Must(t, o.tenant.Create(t.Context(), &corev1.Secret{ObjectMeta: in}))
	o.createPod(t, newPod("objects"), false)
	o.create(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "unselected"}})
}

func (o outage) testNamespaceDeletion(t *testing.T) {
	fleettest.Must(t, o.tenant.Delete(t.Context(), namespace("doomed")))
	fleettest.Eventually(t, "the ResourceQuota to go and the share to be deleted", func(ctx context.Context) error {
		var natives corev1.ResourceQuotaList
		if err := o.admin.List(ctx, &natives, client.InNamespace("doomed")); err != nil || len(natives.Items) > 0 {
			return fmt.Errorf("%d ResourceQuotas, error %w", len(natives.Items), err)
		}
		var share v1alpha1.QuotaShare
		err := o.admin.Get(ctx, client.ObjectKey{Namespace: "doomed", Name: "a"}, &share)
		if err == nil && share.DeletionTimestamp == nil {
			return fmt.Errorf("share %s is not being deleted", share.Name)
		}
		return client.IgnoreNotFound(err)
	})
}

var bypassCommands = regexp.MustCompile("(?s)## Emergency bypass\n.*?```sh\nnamespaces=[^\n]*\n(.*?)```")

func (o outage) testBypass(t *testing.T) {
	ctx := t.Context()
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "settings"}}
	wantRefused(t, o.tenant.Create(ctx, settings), "exceeded quota")

	page, err := os.ReadFile("../../docs/admin/admission.md")
	fleettest.Must(t, err)
	commands := bypassCommands.FindSubmatch(page)
	if commands == nil {
		t.Fatal("docs/admin/admission.md has no commands under Emergency bypass")
	}
	kubectl, err := o.Group.Find(ctx, binaries.Kubectl)
	fleettest.Must(t, err)
	home := t.TempDir()
	fleettest.Must(t, os.Symlink(kubectl, filepath.Join(home, "kubectl")))
	fleettest.Must(t, o.Hub.WriteAdminKubeconfig(filepath.Join(home, "kubeconfig")))
	shell := exec.CommandContext(ctx, "sh", "-e", "-c", string(commands[1]))
	shell.Env = []string{"PATH=" + home, "HOME=" + home, "KUBECONFIG=" + filepath.Join(home, "kubeconfig"), "namespaces=a owned"}
	if out, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}

	fleettest.Must(t, o.admin.Get(ctx, client.ObjectKeyFromObject(o.waiting), o.waiting))
	if len(o.waiting.Spec.SchedulingGates) > 0 {
		t.Errorf("the waiting pod still has gates %v", o.waiting.Spec.SchedulingGates)
	}
	for _, obj := range []client.Object{newPod("a"), newPod("owned"), settings} {
		fleettest.Eventually(t, "creates to work again", func(ctx context.Context) error { return o.tenant.Create(ctx, obj) })
	}
	o.createPod(t, newPod("a"), false)
}

func (o outage) testWithoutCRD(t *testing.T) {
	crd := &unstructured.Unstructured{}
	crd.SetAPIVersion("apiextensions.k8s.io/v1")
	crd.SetKind("CustomResourceDefinition")
	crd.SetName("clusterquotas.shardfleet.dev")
	fleettest.Must(t, o.admin.Delete(t.Context(), crd))
	fleettest.Eventually(t, "the CRD to go", func(ctx context.Context) error {
		return refused(o.admin.Get(ctx, client.ObjectKeyFromObject(crd), crd), "not found")
	})
	// A new API server cannot even resolve the policies' parameters.
	fleettest.Must(t, o.Hub.RestartAPIServer(t.Context()))
	o.createPod(t, newPod("other"), false)
	fleettest.Must(t, o.tenant.Patch(t.Context(), namespace("other"), controlplane.MergePatch(`{"metadata":{"labels":{"colour":"blue"}}}`)))
}
