package bench

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const (
	tenantLabel = "example.com/tenant"
	// ample is a limit that no benchmark reaches.
	ample = 1_000_000
)

// tenants is namespaces on the hub, in equal groups that each share a ClusterQuota.
type tenants struct {
	hub               client.Client
	namespaces, group int
}

func addTenants(b *testing.B, env *fleettest.Env, namespaces, group int) tenants {
	t := tenants{env.Hub.Client, namespaces, group}
	each(b, namespaces, func(ctx context.Context, i int) error {
		return t.hub.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.namespace(i), Labels: t.labels(i / group)}})
	})
	return t
}

func (t tenants) namespace(i int) string { return fmt.Sprint("team-", i%t.namespaces) }

func (t tenants) labels(tenant int) map[string]string {
	return map[string]string{tenantLabel: fmt.Sprint("tenant-", tenant)}
}

func (t tenants) count() int { return (t.namespaces + t.group - 1) / t.group }

// pod returns the i-th of some small pods that are dealt to the namespaces in turn.
func (t tenants) pod(i int) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: named(t.namespace(i), fmt.Sprint("pod-", i)), Spec: podSpec()}
}

func podSpec() corev1.PodSpec {
	return corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{
		Name: "main", Image: "none",
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: amount(1), corev1.ResourceMemory: resource.MustParse("64Mi")}},
	}}}
}

func amount(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

// addPods fills one namespace at a time, which spares the hub a list of LimitRanges for each pod.
func (t tenants) addPods(b *testing.B, n int) {
	each(b, t.namespaces, func(ctx context.Context, first int) (err error) {
		for i := first; i < n && err == nil; i += t.namespaces {
			err = t.hub.Create(ctx, t.pod(i))
		}
		return err
	})
}

func (t tenants) removePods(b *testing.B, n int, index func(int) int) {
	each(b, n, func(ctx context.Context, i int) error { return t.hub.Delete(ctx, t.pod(index(i))) })
}

// addQuotas limits each tenant to a number of pods, with ample CPU and memory.
func (t tenants) addQuotas(b *testing.B, pods int) {
	each(b, t.count(), func(ctx context.Context, i int) error {
		return t.hub.Create(ctx, &v1alpha1.ClusterQuota{ObjectMeta: named("", t.labels(i)[tenantLabel]), Spec: v1alpha1.ClusterQuotaSpec{
			Selector: v1alpha1.QuotaSelector{Labels: &metav1.LabelSelector{MatchLabels: t.labels(i)}},
			Hard: corev1.ResourceList{
				corev1.ResourcePods: amount(pods), corev1.ResourceRequestsCPU: amount(ample), corev1.ResourceRequestsMemory: resource.MustParse("1Pi"),
			},
		}})
	})
}

// awaitCounted waits until every quota is enforced, and together they show that many pods and none waiting.
func (t tenants) awaitCounted(b *testing.B, pods int) {
	eventually(b, "the quotas' totals", func(ctx context.Context) error {
		namespaces, used := 0, 0
		// It stops at the first page that is not ready: listing thousands of quotas each time would slow the hub.
		for next, more := "", true; more; more = next != "" {
			var page v1alpha1.ClusterQuotaList
			if err := t.hub.List(ctx, &page, client.Limit(100), client.Continue(next)); err != nil {
				return err
			}
			next = page.Continue
			for _, q := range page.Items {
				if !meta.IsStatusConditionTrue(q.Status.Conditions, v1alpha1.ClusterQuotaEnforced) || q.Status.WaitingPods > 0 {
					return fmt.Errorf("%s has %+v", q.Name, q.Status)
				}
				namespaces, used = namespaces+int(q.Status.Namespaces), used+int(q.Status.Used.Pods().Value())
			}
		}
		if namespaces != t.namespaces || used != pods {
			return fmt.Errorf("they have %d pods in %d namespaces, want %d in %d", used, namespaces, pods, t.namespaces)
		}
		return nil
	})
}
