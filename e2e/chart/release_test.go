package chart

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const fleetAccount = "system:serviceaccount:" + namespace + ":shardfleet"

// hub runs no pods. Package install has a kubelet, and so also runs the uninstall hook.
type hub struct {
	*controlplane.Cluster
	kubeconfig string
}

func (h hub) helm(t *testing.T, args ...string) {
	t.Helper()
	_, err := helm(t, append(args, "--kubeconfig="+h.kubeconfig)...)
	must(t, err)
}

func TestARelease(t *testing.T) {
	group, err := controlplane.Start(t.Context(), fleettest.Dir(t), os.Stderr)
	must(t, err)
	t.Cleanup(group.Close)
	cluster, err := group.StartCluster(t.Context(), "hub", controlplane.Options{Controllers: []string{"clusterrole-aggregation-controller"}})
	must(t, err)
	h := hub{cluster, group.StatePath("helm.kubeconfig")}
	must(t, h.WriteAdminKubeconfig(h.kubeconfig))
	must(t, h.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}))
	h.helm(t, "install", release, chartDir, builtInOptions)

	t.Run("its pods meet the restricted profile", h.testPodSecurity)
	t.Run("its roles grant what they should", h.testRoles)
	t.Run("Leases have their own priority level", h.testFlowSchema)
	t.Run("an upgrade and a rollback keep what the fleet wrote", h.testUpgrade)
	t.Run("CRDs outlive it and are adopted again", h.testReinstall)
}

func (h hub) testPodSecurity(t *testing.T) {
	for _, m := range []manifest{render(t), render(t, builtInOptions), render(t, "--set=podSecurityContext.runAsUser=null")} {
		must(t, h.Client.Create(t.Context(), m[hook].DeepCopy(), client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)))
		for _, spec := range []corev1.PodSpec{get[appsv1.StatefulSet](t, m, replicas).Spec.Template.Spec, get[batchv1.Job](t, m, hook).Spec.Template.Spec} {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "trial"}, Spec: spec}
			pod.Spec.ServiceAccountName = "default" // The hook's own account exists only while it runs.
			must(t, h.Client.Create(t.Context(), pod.DeepCopy(), client.DryRunAll))
			pod.Spec.SecurityContext = nil
			if err := h.Client.Create(t.Context(), pod, client.DryRunAll); !apierrors.IsForbidden(err) {
				t.Fatalf("the profile is not enforced: a pod with no security context met %v", err)
			}
		}
	}
}

func (h hub) testRoles(t *testing.T) {
	for _, role := range []string{"view", "edit", "admin"} {
		must(t, h.Client.Create(t.Context(), &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: role},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role}},
		}))
	}
	// What is allowed comes first, so that a refusal is not just a role that has yet to be aggregated.
	for _, tc := range []struct {
		user, verb, group, resource, namespace string
		allowed                                bool
	}{
		{"view", "list", "shardfleet.dev", "quotashares", "default", true},
		{"edit", "watch", "shardfleet.dev", "queuedworkloads", "default", true},
		{"admin", "create", "shardfleet.dev", "localqueues", "default", true},
		{fleetAccount, "list", "", "secrets", namespace, true},
		{fleetAccount, "patch", "coordination.k8s.io", "leases", "kube-node-lease", true},
		{fleetAccount, "update", "example.com", "trainjobs/status", "default", true},
		{fleetAccount, "patch", "example.com", "logconfigs/status", "", true},
		{"edit", "update", "shardfleet.dev", "localqueues", "default", false},
		{"admin", "update", "shardfleet.dev", "quotashares", "default", false},
		{"admin", "bypass", "shardfleet.dev", "clusterquotas", "", false},
		{fleetAccount, "list", "", "secrets", "default", false},
		{fleetAccount, "create", "", "pods", "default", false},
		{fleetAccount + "-uninstall", "patch", "", "pods", "default", false},
	} {
		resource, subresource, _ := strings.Cut(tc.resource, "/")
		fleettest.Eventually(t, fmt.Sprintf("%+v", tc), func(ctx context.Context) error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               tc.user,
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: tc.verb, Group: tc.group, Resource: resource, Subresource: subresource, Namespace: tc.namespace},
			}}
			if err := h.Client.Create(ctx, review); err != nil || review.Status.Allowed == tc.allowed {
				return err
			}
			return fmt.Errorf("the answer is %+v", review.Status)
		})
	}
}

func (h hub) testFlowSchema(t *testing.T) {
	var schema flowcontrolv1.FlowSchema
	must(t, h.Client.Get(t.Context(), client.ObjectKey{Name: "shardfleet-leases"}, &schema))
	config := rest.CopyConfig(h.Config)
	config.Impersonate.UserName = fleetAccount
	caller, err := rest.HTTPClientFor(config)
	must(t, err)
	for _, tc := range []struct {
		path    string
		matched bool
	}{
		{"/apis/coordination.k8s.io/v1/namespaces/" + namespace + "/leases/shardfleet-0", true},
		{"/apis/shardfleet.dev/v1alpha1/namespaces/" + namespace + "/shardmaps", true},
		{"/api/v1/namespaces/default/pods", false},
	} {
		fleettest.Eventually(t, fmt.Sprintf("%+v", tc), func(ctx context.Context) error {
			req, err := http.NewRequestWithContext(ctx, http.MethodGet, config.Host+tc.path, nil)
			must(t, err)
			resp, err := caller.Do(req)
			must(t, err)
			defer resp.Body.Close()
			if got := resp.Header.Get(flowcontrolv1.ResponseHeaderMatchedFlowSchemaUID); (got == string(schema.UID)) != tc.matched {
				return fmt.Errorf("it matched the schema %q, and the fleet's is %q", got, schema.UID)
			}
			return nil
		})
	}
}

func (h hub) testUpgrade(t *testing.T) {
	mutating := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "shardfleet"}}
	validating := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "shardfleet"}}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "shardfleet-webhook-certificates"}}
	notice := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "shardfleet-coverage"}}
	const entries = `{"webhooks":[{"name":"a.shardfleet.dev","sideEffects":"None","admissionReviewVersions":["v1"],"clientConfig":{"service":{"namespace":"a","name":"a"}}}]}`
	patches := map[client.Object]string{mutating: entries, validating: entries, secret: `{"data":{"a":"YQ=="}}`, notice: `{"data":{"a":"a"}}`}
	for obj, patch := range patches {
		must(t, h.Client.Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner("shardfleet")))
	}
	for _, args := range [][]string{{"upgrade", release, chartDir, "--set=shards=4,commonLabels.revision=second"}, {"rollback", release}} {
		h.helm(t, args...)
		for obj := range patches {
			must(t, h.Client.Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
		}
		got := []int{len(mutating.Webhooks), len(validating.Webhooks), len(secret.Data), len(notice.Data)}
		if diff := cmp.Diff([]int{1, 1, 1, 1}, got); diff != "" {
			t.Errorf("entries after helm %s (-want +got):\n%s", args[0], diff)
		}
	}

	var stored corev1.SecretList
	must(t, h.Client.List(t.Context(), &stored, client.InNamespace(namespace), client.MatchingLabels{"owner": "helm"}))
	if size := len(stored.Items[0].Data["release"]); size == 0 || size > corev1.MaxSecretSize/2 {
		t.Errorf("the release takes %d bytes, want room to grow within a Secret's %d", size, corev1.MaxSecretSize)
	}
}

func (h hub) testReinstall(t *testing.T) {
	worker := &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: "worker-1"}}
	must(t, h.Client.Create(t.Context(), worker))
	h.helm(t, "uninstall", release, "--no-hooks")
	h.helm(t, "install", release, chartDir)
	must(t, h.Client.Get(t.Context(), client.ObjectKeyFromObject(worker), worker))
}
