package browser

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/podlogs"
)

// testTenant has only the role view in one namespace. Of the three Jobs in its queue one runs, and one is another tenant's.
func testTenant(t *testing.T, b *browser, env *fleettest.Env) {
	const own, other = "team", "rivals"
	named := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name}
	}
	env.Create(env.Hub, &v1alpha1.ClusterQueue{ObjectMeta: named("", "shared"), Spec: v1alpha1.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		Flavors:           []v1alpha1.Flavor{{Name: "standard", Quota: corev1.ResourceList{"cpu": resource.MustParse("500m")}}},
	}}, &v1alpha1.ClusterQuota{ObjectMeta: named("", own), Spec: v1alpha1.ClusterQuotaSpec{
		Selector: v1alpha1.QuotaSelector{Labels: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: own}}},
		Hard:     corev1.ResourceList{"requests.cpu": resource.MustParse("6")},
	}})
	env.Create(env.Workers[0], &corev1.Namespace{ObjectMeta: named("", own)})
	for _, namespace := range []string{own, other} {
		env.Create(env.Hub, &corev1.Namespace{ObjectMeta: named("", namespace)},
			&v1alpha1.LocalQueue{ObjectMeta: named(namespace, "main"), Spec: v1alpha1.LocalQueueSpec{ClusterQueue: "shared"}})
	}
	env.Create(env.Hub, &corev1.ServiceAccount{ObjectMeta: named(own, "user")}, &rbacv1.RoleBinding{
		ObjectMeta: named(own, "user"),
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: own, Name: "user"}},
	})
	must(t, podlogs.Serve(t.Context(), env.Workers[0], func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, markup) }))
	ctx, cancel := context.WithTimeout(t.Context(), fleettest.Patience)
	defer cancel()
	must(t, env.ServeLogs(ctx))
	fleettest.Eventually(t, "the webhook to take Jobs", func(ctx context.Context) error {
		job := newJob(own, "probe")
		if err := env.Hub.Client.Create(ctx, job, client.DryRunAll); err != nil || job.Spec.ManagedBy != nil {
			return err
		}
		return errors.New("it left the Job alone")
	})
	env.Create(env.Hub, newJob(own, "first"))

	token, err := env.Hub.Token(t.Context(), own, "user")
	must(t, err)
	_, url := startDashboard(t, env, "tenant", env.Hub.Addr, token, "--namespace="+own)
	b.open(url)
	b.awaitText("#jobs tbody tr", `^first\s+Running`)
	env.Create(env.Hub, newJob(other, "secret"), newJob(own, "second"))
	b.awaitText("#jobs tbody tr", `^second\s+Waiting(?s:.*)\s[12] of 2\s`)
	b.awaitText("#totals p", `^1 Job\n1 Job\nnot read\nnot read$`)
	b.awaitText("#queues tbody tr", `^main\s+team\s+Active\s+1 Job\s+1 Job\s(?s:.*)0\.5 cores`)
	b.awaitText("#health", `^Partly read$`)
	b.await(`/secret|rivals/.test(document.body.innerText)`, `^false$`)
	b.screenshot("tenant")

	b.click("#jobs tbody a")
	b.awaitText("#view .facts", `Why\s+\S.*\s(?s:.*)Position\s+[12] of 2 waiting Jobs\s+Estimated start\s+\S`)
	b.screenshot("tenant-waiting")

	b.press("/first" + keyEnter)
	b.awaitText("#history", `Created(?s:.*)Admitted(?s:.*)Placed on worker worker-1`)
	b.awaitText("#logs", regexp.QuoteMeta(markup))
	b.awaitCount("main img, main script", 0)
	b.screenshot("tenant-running")

	b.visit("#/quota/" + own)
	b.awaitText("#shares tbody tr", `^team\s(?s:.*)0\.5 of 6 cores`)
	b.visit("#/workers")
	b.awaitText("#view", `RemoteClusters could not be read: forbidden`)
	b.expectNoErrors()
}

func newJob(namespace, name string) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.QueueLabel: "main"}},
		Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{
			{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("500m")}}},
		}}}},
	}
}
