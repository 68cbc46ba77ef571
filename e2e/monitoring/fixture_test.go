package monitoring

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

const (
	// tenantMark is in the name of every tenant's namespace, pod and Job, and in no other name.
	tenantMark = "tenant"
	lostWorker = "worker-2"
	// Each tenant has this many pods, and as many Jobs.
	perTenant   = 3
	waitingPods = 2

	gpu    = "nvidia.com/gpu"
	cohort = "gpus"
	// cohortStarts is how many Jobs addCohort starts.
	cohortStarts = 3
)

// fixture is a fleet of one real worker, and the Prometheus that scrapes it.
type fixture struct {
	*fleettest.Env
	t          *testing.T
	prometheus *prometheus
	tenants    int
}

func (f *fixture) launch(i int, flags ...string) *fleet.Replica {
	f.t.Helper()
	addr := f.prometheus.targets[i]
	r := f.Launch(fleet.ReplicaSpec{Name: fleet.ReplicaName(i), Flags: append(flags, "--metrics-bind-address="+addr, "--usage-interval=3s")})
	r.MetricsURL = "http://" + addr + "/metrics"
	return r
}

// authorizePrometheus gives it a token with the product's role for reading metrics.
func (f *fixture) authorizePrometheus() {
	f.t.Helper()
	const account = "prometheus"
	f.Create(f.Hub, &corev1.ServiceAccount{ObjectMeta: named(fleet.Namespace, account)}, &rbacv1.ClusterRoleBinding{
		ObjectMeta: named("", account),
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "shardfleet-metrics-reader"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: fleet.Namespace, Name: account}},
	})
	token, err := f.Hub.Token(f.t.Context(), fleet.Namespace, account)
	must(f.t, err)
	must(f.t, os.WriteFile(f.prometheus.tokenFile, []byte(token), 0o600))
}

// joinWorkers joins the worker, and another that refuses every connection. Both have all the options
// that bring metrics.
func (f *fixture) joinWorkers() {
	f.t.Helper()
	must(f.t, f.JoinWorkers(f.t.Context()))
	refusing := proxy.NewTCP(f.t, f.Workers[0].Addr)
	refusing.Refuse()
	must(f.t, f.Join(f.t.Context(), lostWorker, f.Kubeconfig(f.Workers[0], refusing.Addr)))
	patch := controlplane.MergePatch(`{"spec":{"kubeConfig":{"renewToken":true},"virtualNode":{}}}`)
	for _, name := range []string{f.Workers[0].Name, lostWorker} {
		must(f.t, f.Hub.Client.Patch(f.t.Context(), &v1alpha1.RemoteCluster{ObjectMeta: named("", name)}, patch))
	}
}

// addSpecs makes what administrators write: a roomy quota, a quota of one pod, a queue and a config type.
func (f *fixture) addSpecs() {
	f.t.Helper()
	quota := func(name string, hard corev1.ResourceList) *v1alpha1.ClusterQuota {
		return &v1alpha1.ClusterQuota{ObjectMeta: named("", name), Spec: v1alpha1.ClusterQuotaSpec{
			Selector: v1alpha1.QuotaSelector{Labels: &metav1.LabelSelector{MatchLabels: map[string]string{"quota": name}}}, Hard: hard,
		}}
	}
	f.Create(f.Hub,
		quota("roomy", corev1.ResourceList{corev1.ResourceRequestsCPU: resource.MustParse("1000")}),
		quota("full", corev1.ResourceList{corev1.ResourceRequestsCPU: resource.MustParse("1")}),
		&v1alpha1.ClusterQueue{ObjectMeta: named("", "batch"), Spec: v1alpha1.ClusterQueueSpec{
			NamespaceSelector: &metav1.LabelSelector{},
			Flavors:           []v1alpha1.Flavor{{Name: "standard", Quota: cpus("200")}},
		}},
		&v1alpha1.CustomConfig{ObjectMeta: named("", "logging"), Spec: v1alpha1.CustomConfigSpec{
			TargetType: v1alpha1.TargetType{Group: "example.com", Version: "v1", Resource: "logconfigs"},
		}},
	)
}

// addNamespace returns once its pods are gated and its Jobs are queued.
func (f *fixture) addNamespace(name, quota, queue string) {
	f.t.Helper()
	f.Create(f.Workers[0], &corev1.Namespace{ObjectMeta: named("", name)})
	f.Create(f.Hub,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"quota": quota}}},
		&v1alpha1.LocalQueue{ObjectMeta: named(name, "main"), Spec: v1alpha1.LocalQueueSpec{ClusterQueue: queue}},
	)
	fleettest.Eventually(f.t, "the webhooks to cover "+name, func(ctx context.Context) error {
		pod, job := newPod(name, 0), newJob(name, 0, "1")
		err := errors.Join(f.Hub.Client.Create(ctx, pod, client.DryRunAll), f.Hub.Client.Create(ctx, job, client.DryRunAll))
		if err == nil && (pod.Spec.SchedulingGates == nil || job.Spec.ManagedBy == nil) {
			return errors.New("they leave a pod or a Job as it is")
		}
		return err
	})
}

// addWaiters makes pods that wait for a quota, and one Job that waits in the queue.
func (f *fixture) addWaiters() {
	f.t.Helper()
	const crowded, large = tenantMark + "-crowded", tenantMark + "-large"
	f.addNamespace(crowded, "full", "batch")
	for i := range 1 + waitingPods {
		f.Create(f.Hub, newPod(crowded, i))
	}
	f.addNamespace(large, "roomy", "batch")
	f.Create(f.Hub, newJob(large, 0, "500"))
	f.prometheus.await(f.t, `shardfleet_quota_waiting_pods{quota="full"}`, waitingPods)
	f.prometheus.await(f.t, `shardfleet_queue_pending_workloads{queue="batch"}`, 1)
}

// addCohort has one queue borrow all of a cohort's 10 GPUs, and another reclaim some. The first is left with 4 and
// a Job that waits, and the second with 5.
func (f *fixture) addCohort() {
	f.t.Helper()
	f.Create(f.Hub, &v1alpha1.Cohort{ObjectMeta: named("", cohort), Spec: v1alpha1.CohortSpec{Flavors: []v1alpha1.CohortFlavor{{Name: "h100", Quota: gpus("1")}}}})
	for queue, quota := range map[string]string{"borrower": "1", "lender": "8"} {
		f.Create(f.Hub, &v1alpha1.ClusterQueue{ObjectMeta: named("", queue), Spec: v1alpha1.ClusterQueueSpec{
			Cohort: cohort, NamespaceSelector: &metav1.LabelSelector{}, Flavors: []v1alpha1.Flavor{{Name: "h100", Quota: gpus(quota)}},
		}})
		f.addNamespace(tenantMark+"-"+queue, "roomy", queue)
	}
	for i, each := range []struct{ queue, gpus string }{{"borrower", "4"}, {"borrower", "6"}, {"lender", "5"}} {
		job := newJob(tenantMark+"-"+each.queue, i, "0")
		job.Spec.Template.Spec.Containers[0].Resources.Limits = gpus(each.gpus)
		f.Create(f.Hub, job)
		f.prometheus.await(f.t, `shardfleet_dispatch_start_wait_seconds_count`, i+1)
	}
}

// addTenants gives each pods that are admitted, Jobs that start on the worker, and an orphan there
// that is collected. It returns once Prometheus has seen all that.
func (f *fixture) addTenants(count int) {
	f.t.Helper()
	var system corev1.Namespace
	must(f.t, f.Hub.Client.Get(f.t.Context(), client.ObjectKey{Name: metav1.NamespaceSystem}, &system))
	for range count {
		f.tenants++
		name := fmt.Sprintf("%s-%d", tenantMark, f.tenants)
		f.addNamespace(name, "roomy", "batch")
		for i := range perTenant {
			f.Create(f.Hub, newPod(name, i), newJob(name, i, "1"))
		}
		orphan := newJob(name, perTenant, "1")
		orphan.Labels = map[string]string{v1alpha1.OriginLabel: string(system.UID)}
		f.Create(f.Workers[0], orphan)
	}
	f.prometheus.await(f.t, `shardfleet_quota_used{quota="roomy"}`, 2*perTenant*f.tenants)
	f.prometheus.await(f.t, `shardfleet_dispatch_start_wait_seconds_count`, cohortStarts+perTenant*f.tenants)
	f.prometheus.await(f.t, `shardfleet_worker_collected_jobs_total{cause="gone"}`, f.tenants)
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func cpus(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

func gpus(amount string) corev1.ResourceList {
	return corev1.ResourceList{gpu: resource.MustParse(amount)}
}

func podSpec(cpu string) corev1.PodSpec {
	return corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: cpus(cpu)}}},
	}
}

func newPod(namespace string, i int) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: named(namespace, fmt.Sprintf("%s-pod-%d", namespace, i)), Spec: podSpec("1")}
}

func newJob(namespace string, i int, cpu string) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: named(namespace, fmt.Sprintf("%s-job-%d", namespace, i))}
	job.Labels, job.Spec.Template.Spec = map[string]string{v1alpha1.QueueLabel: "main"}, podSpec(cpu)
	return job
}
