package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

// A tenant is some namespaces with a ClusterQueue, and perhaps a ClusterQuota, all named after it.
type tenant struct {
	name       string
	namespaces int
	// quota and queue are limits in CPUs. A quota of zero is none.
	quota, queue int
	// pods and jobs are how many it keeps on the hub, running or waiting.
	pods, jobs int
	// impatient has its queue preempt, and requeue the Jobs of a lost worker.
	impatient bool
}

var (
	// recycler deletes its Jobs while they run, and makes them again under the same names.
	recycler = tenant{name: "recycler", namespaces: 1, queue: 3, jobs: 3}

	tenants = []tenant{
		{name: "batch", namespaces: 4, quota: 9, queue: 5, pods: 5, jobs: 10},
		{name: "mixed", namespaces: 6, quota: 8, queue: 3, pods: 10, jobs: 5, impatient: true},
		recycler,
	}
)

const (
	tenantLabel = "example.com/tenant"
	workerLabel = "example.com/worker"
	// runFor tells KWOK when a pod succeeds.
	runFor     = "e2e.shardfleet.dev/run-for"
	localQueue = "main"
	priorities = 4
	retention  = 2 * time.Second
	// bystanders is the namespace of the Jobs that the harness itself puts on workers.
	bystanders = "bystanders"
	orphanName = "orphan"
)

func (t tenant) namespace(i int) string { return fmt.Sprintf("%s-%d", t.name, i%t.namespaces) }

func (t tenant) has(namespace string) bool { return strings.HasPrefix(namespace, t.name+"-") }

func (t tenant) ownsJob(job *batchv1.Job) bool { return t.has(job.Namespace) }

func (t tenant) ownsPod(pod *corev1.Pod) bool { return t.has(pod.Namespace) }

func tenantOf(namespace string) (t tenant, found bool) {
	for _, t := range tenants {
		if t.has(namespace) {
			return t, true
		}
	}
	return tenant{}, false
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func cpus(name corev1.ResourceName, n int) corev1.ResourceList {
	return corev1.ResourceList{name: *resource.NewQuantity(int64(n), resource.DecimalSI)}
}

func priorityClass(priority int) string { return fmt.Sprint("priority-", priority) }

func podSpec(priority int) corev1.PodSpec {
	return corev1.PodSpec{
		RestartPolicy:     corev1.RestartPolicyNever,
		PriorityClassName: priorityClass(priority),
		Containers:        []corev1.Container{{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: cpus(corev1.ResourceCPU, 1)}}},
	}
}

func newPod(namespace, name string, priority int) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: named(namespace, name), Spec: podSpec(priority)}
}

// newJob returns a queued Job that runs until it is deleted.
func newJob(namespace, name string, priority int) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: named(namespace, name)}
	job.Labels = map[string]string{v1alpha1.QueueLabel: localQueue}
	job.Spec.Template.Spec = podSpec(priority)
	return job
}

func lasting(d time.Duration, job *batchv1.Job) *batchv1.Job {
	metav1.SetMetaDataAnnotation(&job.Spec.Template.ObjectMeta, runFor, d.String())
	return job
}

func pinned(worker string, job *batchv1.Job) *batchv1.Job {
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, v1alpha1.ClusterSelectorAnnotation, workerLabel+"="+worker)
	return job
}

func endless(job *batchv1.Job) bool {
	return job.Spec.Template.Annotations[runFor] == "" && job.Spec.ActiveDeadlineSeconds == nil
}

// newBystander returns a Job for a worker that the fleet did not make. It never runs.
func newBystander(name string, labels map[string]string) *batchv1.Job {
	job := newJob(bystanders, name, 0)
	job.Labels, job.Spec.Suspend = labels, new(true)
	return job
}

func tuning() *v1alpha1.ClusterTuning {
	return &v1alpha1.ClusterTuning{ObjectMeta: named("", "default")}
}

func (t tenant) clusterQueue() *v1alpha1.ClusterQueue {
	queue := &v1alpha1.ClusterQueue{ObjectMeta: named("", t.name), Spec: v1alpha1.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		Flavors:           []v1alpha1.Flavor{{Name: "default", Quota: cpus(corev1.ResourceCPU, t.queue)}},
		Retention:         v1alpha1.Retention{Succeeded: &metav1.Duration{Duration: retention}, Failed: &metav1.Duration{Duration: retention}},
	}}
	if t.impatient {
		queue.Spec.Preemption.WithinQueue = v1alpha1.PreemptLowerPriority
		queue.Spec.LostWorker = v1alpha1.LostWorker{Policy: v1alpha1.LostWorkerRequeue, Timeout: &metav1.Duration{Duration: time.Second}}
	}
	return queue
}

func (t tenant) clusterQuota() *v1alpha1.ClusterQuota {
	quota := &v1alpha1.ClusterQuota{ObjectMeta: named("", t.name)}
	quota.Spec.Selector.Labels = &metav1.LabelSelector{MatchLabels: map[string]string{tenantLabel: t.name}}
	quota.Spec.Hard = cpus(corev1.ResourceRequestsCPU, t.quota)
	return quota
}

func (r *rig) createTenants(ctx context.Context) error {
	var errs []error
	create := func(c client.Client, objects ...client.Object) {
		for _, obj := range objects {
			errs = append(errs, c.Create(ctx, obj))
		}
	}
	for _, cluster := range r.Clusters() {
		for priority := range priorities {
			create(cluster.Client, &schedulingv1.PriorityClass{ObjectMeta: named("", priorityClass(priority)), Value: int32(priority)})
		}
		for _, t := range tenants {
			for i := range t.namespaces {
				create(cluster.Client, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.namespace(i), Labels: map[string]string{tenantLabel: t.name}}})
			}
		}
	}
	for _, t := range tenants {
		create(r.Hub.Client, t.clusterQueue())
		if t.quota > 0 {
			create(r.Hub.Client, t.clusterQuota())
		}
		for i := range t.namespaces {
			create(r.Hub.Client, &v1alpha1.LocalQueue{ObjectMeta: named(t.namespace(i), localQueue), Spec: v1alpha1.LocalQueueSpec{ClusterQueue: t.name}})
		}
	}
	initial := tuning()
	initial.Spec.Config.Burst = firstBurst
	create(r.Hub.Client, initial)
	for _, worker := range r.Workers {
		create(worker.Client, &corev1.Namespace{ObjectMeta: named("", bystanders)},
			newBystander("local", nil), newBystander("another-hubs", map[string]string{v1alpha1.OriginLabel: "another-hub"}))
		errs = append(errs, r.Hub.Client.Patch(ctx, &v1alpha1.RemoteCluster{ObjectMeta: named("", worker.Name)},
			controlplane.MergePatch(`{"metadata": {"labels": {%q: %q}}}`, workerLabel, worker.Name)))
	}
	return errors.Join(errs...)
}

// awaitTenants waits until the limits bind, since P3 promises nothing before.
func (r *rig) awaitTenants(ctx context.Context) error {
	return r.await(ctx, "quotas and queues to be in force", func(s snapshot) error {
		for _, t := range tenants {
			enforced := on(s, hub, func(q *v1alpha1.ClusterQuota) bool {
				return q.Name == t.name && meta.IsStatusConditionTrue(q.Status.Conditions, v1alpha1.ClusterQuotaEnforced) && int(q.Status.Namespaces) == t.namespaces
			})
			if t.quota > 0 && len(enforced) == 0 {
				return fmt.Errorf("the quota %s is not enforced", t.name)
			}
			job := newJob(t.namespace(t.namespaces-1), "probe", 0)
			if err := r.Hub.Client.Create(ctx, job, client.DryRunAll); err != nil {
				return err
			} else if job.Spec.ManagedBy == nil {
				return fmt.Errorf("no webhook takes Jobs in %s", job.Namespace)
			}
		}
		return nil
	})
}
