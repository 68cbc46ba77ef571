package upgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// A tenant is some namespaces with a ClusterQuota and a ClusterQueue, all named after it. Every pod takes
// one CPU, and every Job one pod.
type tenant struct {
	name  string
	width int
	// quota and queue are in CPUs, and configMaps is a part of the quota. Zero is no limit.
	quota, queue, configMaps int
	runOn                    v1alpha1.RunOn
}

var (
	// These have work that stands still during the upgrade.
	remote = tenant{name: "remote", width: 1, queue: 3, runOn: v1alpha1.RunOnWorkers}
	local  = tenant{name: "local", width: 1, queue: 2, runOn: v1alpha1.RunOnHub}
	capped = tenant{name: "capped", width: 2, quota: 3, queue: 10, runOn: v1alpha1.RunOnWorkers}

	// These carry the load.
	busy    = tenant{name: "busy", width: 5, quota: 5, queue: 2, configMaps: 8, runOn: v1alpha1.RunOnWorkers}
	busyHub = tenant{name: "hub-busy", width: 3, queue: 2, runOn: v1alpha1.RunOnHub}

	tenants = []tenant{remote, local, capped, busy, busyHub}
)

const (
	tenantLabel = "example.com/tenant"
	localQueue  = "main"
)

// poolLabels are on every node. The flavors add them, and a toleration, to what their Jobs ask for.
var poolLabels = map[string]string{"example.com/pool": "batch"}

func (t tenant) namespace(i int) string { return fmt.Sprintf("%s-%d", t.name, i%t.width) }

func (t tenant) namespaces() []string {
	names := make([]string, t.width)
	for i := range names {
		names[i] = t.namespace(i)
	}
	return names
}

func (t tenant) owns(obj client.Object) bool {
	return strings.HasPrefix(obj.GetNamespace(), t.name+"-")
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func amount(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

func newPod(namespace, name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: named(namespace, name), Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers: []corev1.Container{{
			Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: amount(1)}},
		}},
	}}
}

// newJob returns a queued Job whose pod has the annotations that say when it ends.
func newJob(namespace, name string, ending map[string]string) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: named(namespace, name)}
	job.Labels = map[string]string{v1alpha1.QueueLabel: localQueue}
	job.Spec.BackoffLimit = new(int32(0))
	job.Spec.Template.Annotations = ending
	job.Spec.Template.Spec = newPod("", "").Spec
	return job
}

func (t tenant) clusterQueue() *v1alpha1.ClusterQueue {
	return &v1alpha1.ClusterQueue{ObjectMeta: named("", t.name), Spec: v1alpha1.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		RunOn:             t.runOn,
		Flavors: []v1alpha1.Flavor{{
			Name: "batch", Quota: corev1.ResourceList{corev1.ResourceCPU: amount(t.queue)},
			NodeLabels: poolLabels, Tolerations: []corev1.Toleration{{Key: "example.com/pool", Operator: corev1.TolerationOpExists}},
		}},
	}}
}

func (t tenant) clusterQuota() *v1alpha1.ClusterQuota {
	quota := &v1alpha1.ClusterQuota{ObjectMeta: named("", t.name)}
	quota.Spec.Selector.Labels = &metav1.LabelSelector{MatchLabels: map[string]string{tenantLabel: t.name}}
	quota.Spec.Hard = corev1.ResourceList{corev1.ResourceRequestsCPU: amount(t.quota)}
	if t.configMaps > 0 {
		quota.Spec.Hard[corev1.ResourceConfigMaps] = amount(t.configMaps)
	}
	return quota
}

// createTenants returns once their limits bind.
func (f *fixture) createTenants() {
	for _, t := range tenants {
		for _, namespace := range t.namespaces() {
			for _, cluster := range f.Clusters() {
				f.Create(cluster, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: map[string]string{tenantLabel: t.name}}})
			}
			f.Create(f.Hub, &v1alpha1.LocalQueue{ObjectMeta: named(namespace, localQueue), Spec: v1alpha1.LocalQueueSpec{ClusterQueue: t.name}})
		}
		f.Create(f.Hub, t.clusterQueue())
		if t.quota > 0 {
			f.Create(f.Hub, t.clusterQuota())
		}
	}
	for _, t := range tenants {
		if t.quota > 0 {
			fleettest.Eventually(f.t, "the quota of "+t.name, func(ctx context.Context) error { return f.enforced(ctx, t) })
		}
		for _, namespace := range t.namespaces() {
			fleettest.Eventually(f.t, "the webhook to take Jobs in "+namespace, func(ctx context.Context) error { return f.takesJobs(ctx, t, namespace) })
		}
	}
}

func (f *fixture) enforced(ctx context.Context, t tenant) error {
	quota := t.clusterQuota()
	if err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(quota), quota); err != nil {
		return err
	}
	if !meta.IsStatusConditionTrue(quota.Status.Conditions, v1alpha1.ClusterQuotaEnforced) || int(quota.Status.Namespaces) != t.width {
		return fmt.Errorf("its status is %+v", quota.Status)
	}
	return nil
}

func (f *fixture) takesJobs(ctx context.Context, t tenant, namespace string) error {
	job := newJob(namespace, "probe", nil)
	if err := f.Hub.Client.Create(ctx, job, client.DryRunAll); err != nil {
		return err
	}
	if t.runOn == v1alpha1.RunOnHub && !suspended(job) || t.runOn == v1alpha1.RunOnWorkers && job.Spec.ManagedBy == nil {
		return fmt.Errorf("it leaves the spec %+v", job.Spec)
	}
	return nil
}

func suspended(job *batchv1.Job) bool { return job.Spec.Suspend != nil && *job.Spec.Suspend }

func has(job *batchv1.Job, condition batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}

// live reports whether a pod takes room: it is past its gate, and has not ended.
func live(pod *corev1.Pod) bool {
	return len(pod.Spec.SchedulingGates) == 0 && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// current returns a tenant's objects of one type on some clusters, as the watches last showed them.
func current[T client.Object](f *fixture, t tenant, clusters ...string) []T {
	var found []T
	for _, c := range f.seen.Now() {
		if obj, ok := c.Object.(T); ok && t.owns(obj) && (len(clusters) == 0 || slices.Contains(clusters, c.Cluster)) {
			found = append(found, obj)
		}
	}
	slices.SortFunc(found, func(a, b T) int { return strings.Compare(a.GetName(), b.GetName()) })
	return found
}
