// Package admission_test tests the webhooks and policies as tenants and administrators meet them.
package admission_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

type labels = map[string]string

// hub has two users. The tenant has far more rights than tenants should, in every namespace, so
// that whatever refuses it is admission and not RBAC.
type hub struct {
	*fleettest.Env
	admin, tenant client.Client
}

func start(t *testing.T, opts fleet.Options) *hub {
	t.Helper()
	env := fleettest.Start(t, opts)
	h := &hub{Env: env, admin: env.Hub.Client}
	h.tenant = h.as(t, "tenant")

	verbs := []string{"get", "list", "create", "update", "patch", "delete", "deletecollection"}
	h.create(t,
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "tenant"}, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"*"}, Verbs: verbs},
			{APIGroups: []string{"shardfleet.dev"}, Resources: []string{"quotashares"}, Verbs: verbs},
		}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "tenant"},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "tenant"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "tenant"}},
		})
	fleettest.Eventually(t, "the tenant to have its rights", func(ctx context.Context) error {
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods"}
		if err := h.tenant.Create(ctx, review); err != nil || !review.Status.Allowed {
			return fmt.Errorf("%+v, error %w", review.Status, err)
		}
		return nil
	})
	return h
}

func (h *hub) as(t *testing.T, user string) client.Client {
	t.Helper()
	config := rest.CopyConfig(h.Hub.Config)
	config.Impersonate.UserName = user
	c, err := client.New(config, client.Options{Scheme: h.admin.Scheme(), Mapper: h.admin.RESTMapper(), Log: klog.Background()})
	fleettest.Must(t, err)
	return c
}

func (h *hub) create(t *testing.T, objects ...client.Object) {
	t.Helper()
	for _, obj := range objects {
		fleettest.Must(t, h.admin.Create(t.Context(), obj))
	}
}

// enforce creates quotas and waits until the webhooks cover them.
func (h *hub) enforce(t *testing.T, quotas ...*v1alpha1.ClusterQuota) {
	t.Helper()
	for _, q := range quotas {
		h.create(t, q)
	}
	h.awaitCovered(t, quotas...)
}

func (h *hub) awaitCovered(t *testing.T, quotas ...*v1alpha1.ClusterQuota) {
	t.Helper()
	fleettest.Eventually(t, "the webhooks to cover the quotas", func(ctx context.Context) error {
		coverage, err := readNotice[notices.Coverage](ctx, h, notices.CoverageName)
		if i := slices.IndexFunc(quotas, func(q *v1alpha1.ClusterQuota) bool { return !covers(coverage, q) }); err == nil && i >= 0 {
			return fmt.Errorf("%s is not covered, with problem %q", quotas[i].Name, coverage.Problem)
		}
		return err
	})
}

func covers(coverage notices.Coverage, q *v1alpha1.ClusterQuota) bool {
	return slices.Contains(coverage.Quotas, notices.Fingerprint(q.UID, q.Generation))
}

func readNotice[Notice any](ctx context.Context, h *hub, name string) (notice Notice, err error) {
	var holder corev1.ConfigMap
	err = h.admin.Get(ctx, client.ObjectKey{Namespace: fleet.Namespace, Name: name}, &holder)
	if text := holder.Data[notices.DataKey]; text != "" {
		err = json.Unmarshal([]byte(text), &notice)
	}
	return notice, err
}

// createPod creates a pod as the tenant, and checks whether it was born with the gate.
func (h *hub) createPod(t *testing.T, pod *corev1.Pod, wantGated bool) *corev1.Pod {
	t.Helper()
	fleettest.Must(t, h.tenant.Create(t.Context(), pod))
	if _, labelled := pod.Labels[v1alpha1.WaitingLabel]; quotaspec.Gated(pod) != wantGated || labelled != wantGated {
		t.Fatalf("a pod in %s has gates %v and labels %v, want gated: %t", pod.Namespace, pod.Spec.SchedulingGates, pod.Labels, wantGated)
	}
	return pod
}

// refused returns nil if err gives the reason.
func refused(err error, reason string) error {
	if err == nil {
		return fmt.Errorf("the request was allowed, want a refusal with %q", reason)
	}
	if !strings.Contains(err.Error(), reason) {
		return fmt.Errorf("want a refusal with %q, got: %w", reason, err)
	}
	return nil
}

func wantRefused(t *testing.T, err error, reason string) {
	t.Helper()
	if err := refused(err, reason); err != nil {
		t.Error(err)
	}
}

func strategic(patch string) client.Patch {
	return client.RawPatch(types.StrategicMergePatchType, []byte(patch))
}

// amounts takes names and quantities in turn.
func amounts(pairs ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range slices.Chunk(pairs, 2) {
		list[corev1.ResourceName(pair[0])] = resource.MustParse(pair[1])
	}
	return list
}

// teamQuota selects the namespaces labelled team=name.
func teamQuota(name string, hard ...string) *v1alpha1.ClusterQuota {
	return &v1alpha1.ClusterQuota{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ClusterQuotaSpec{
		Selector: v1alpha1.QuotaSelector{Labels: &metav1.LabelSelector{MatchLabels: labels{"team": name}}},
		Hard:     amounts(hard...),
	}}
}

const ownerAnnotation = "example.com/owner"

// ownerQuota selects the namespaces annotated with the owner name.
func ownerQuota(name string, hard ...string) *v1alpha1.ClusterQuota {
	q := teamQuota(name, hard...)
	q.Spec.Selector = v1alpha1.QuotaSelector{Annotations: labels{ownerAnnotation: name}}
	return q
}

func namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func teamNamespace(name, team string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels{"team": team}}}
}

func ownerNamespace(name, owner string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: labels{ownerAnnotation: owner}}}
}

func newPod(namespace string, requests ...string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "pod-"},
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "app", Image: "example.com/app:1", Resources: corev1.ResourceRequirements{Requests: amounts(requests...)}},
		}},
	}
}
