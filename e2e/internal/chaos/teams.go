package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

const (
	gpu corev1.ResourceName = "nvidia.com/gpu"
	// Each worker has, beside its first node, these for GPU Jobs alone. A foreign pod always has one of their GPUs.
	gpuNodes, gpusPerNode = 3, 2
	usableGPUs            = workers * (gpuNodes*gpusPerNode - 1)

	// cohort has cohortRoom GPUs that belong to no queue.
	cohort, cohortRoom = "gpus", 1
	// noLimit is more than there is.
	noLimit = 1000
	urgent  = "urgent"
)

// A team is one namespace with a ClusterQueue of GPUs. Together their quotas are more than the nodes have.
type team struct {
	name, cohort              string
	quota, borrowing, lending int
}

var (
	lender   = team{name: "lender", cohort: cohort, quota: 4, borrowing: 2, lending: 3}
	borrower = team{name: "borrower", cohort: cohort, quota: 1, borrowing: 4, lending: noLimit}
	// roamer is the one whose cohort and quota faults change.
	roamer = team{name: "roamer", cohort: cohort, quota: 3, borrowing: noLimit, lending: noLimit}
	// loner has another owner than the cohort, and wants the same nodes.
	loner = team{name: "loner", quota: 5}

	teams = []team{lender, borrower, roamer, loner}
)

func (t team) namespace() string { return t.name + "-0" }

func (t team) ownsJob(job *batchv1.Job) bool { return job.Namespace == t.namespace() }

func teamOf(namespace string) (t team, found bool) {
	if i := slices.IndexFunc(teams, func(t team) bool { return t.namespace() == namespace }); i >= 0 {
		return teams[i], true
	}
	return team{}, false
}

func gpus(n int) corev1.ResourceList { return cpus(gpu, n) }

func gpusIn(list corev1.ResourceList) int { return int(list.Name(gpu, resource.DecimalSI).Value()) }

func gpusOf(pod *corev1.Pod) int { return gpusIn(pod.Spec.Containers[0].Resources.Requests) }

var gpuToleration = corev1.Toleration{Key: string(gpu), Operator: corev1.TolerationOpExists}

func (t team) clusterQueue() *v1alpha1.ClusterQueue {
	queue := tenant{name: t.name}.clusterQueue()
	flavor := v1alpha1.Flavor{Name: "default", Quota: gpus(t.quota), Tolerations: []corev1.Toleration{gpuToleration}}
	if t.cohort != "" && t.borrowing != noLimit {
		flavor.BorrowingLimit = gpus(t.borrowing)
	}
	if t.cohort != "" && t.lending != noLimit {
		flavor.LendingLimit = gpus(t.lending)
	}
	spec := &queue.Spec
	spec.Cohort, spec.Flavors, spec.Priorities = t.cohort, []v1alpha1.Flavor{flavor}, []v1alpha1.Priority{{Name: urgent, Value: 1}}
	spec.Preemption.WithinQueue, spec.Backfill.HoldAfter = v1alpha1.PreemptLowerPriority, &metav1.Duration{Duration: holdAfter}
	return queue
}

// A shape is a Job's pods, and the GPUs of each.
type shape struct{ pods, gpus int }

func gpuPodSpec(priority, n int) corev1.PodSpec {
	spec := podSpec(priority)
	spec.Containers[0].Resources.Requests[gpu], spec.Containers[0].Resources.Limits = gpus(n)[gpu], gpus(n)
	return spec
}

// job returns one that runs until it is deleted.
func (t team) job(name string, s shape) *batchv1.Job {
	job := newJob(t.namespace(), name, 0)
	job.Spec.Parallelism, job.Spec.Completions, job.Spec.Template.Spec = new(int32(s.pods)), new(int32(s.pods)), gpuPodSpec(0, s.gpus)
	// Faults displace its pods, which is no failure of the Job's.
	job.Spec.BackoffLimit = new(int32(noLimit))
	return job
}

// newGPUNode counts from 0. KWOK plays only the names that the worker began with.
func newGPUNode(worker string, i int) *corev1.Node {
	node := &corev1.Node{ObjectMeta: named("", fmt.Sprintf("%s-node-%d", worker, i+2))}
	node.Labels = map[string]string{corev1.LabelHostname: node.Name}
	node.Spec.Taints = []corev1.Taint{{Key: string(gpu), Effect: corev1.TaintEffectNoSchedule}}
	size := gpus(gpusPerNode)
	size[corev1.ResourceCPU], size[corev1.ResourcePods] = resource.MustParse("8"), resource.MustParse("110")
	node.Status = corev1.NodeStatus{Capacity: size, Allocatable: size}
	return node
}

// newForeignPod returns a pod for a worker that the fleet did not place. It takes one GPU.
func newForeignPod(priority int) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: bystanders, GenerateName: "foreign-"}, Spec: gpuPodSpec(priority, 1)}
	pod.Spec.Tolerations = []corev1.Toleration{gpuToleration}
	return pod
}

func (r *rig) createTeams(ctx context.Context) error {
	errs := []error{r.Hub.Client.Create(ctx, &v1alpha1.Cohort{ObjectMeta: named("", cohort), Spec: v1alpha1.CohortSpec{
		Flavors: []v1alpha1.CohortFlavor{{Name: "default", Quota: gpus(cohortRoom)}},
	}})}
	for _, t := range teams {
		for _, cluster := range r.Clusters() {
			errs = append(errs, cluster.Client.Create(ctx, &corev1.Namespace{ObjectMeta: named("", t.namespace())}))
		}
		errs = append(errs, r.Hub.Client.Create(ctx, t.clusterQueue()),
			r.Hub.Client.Create(ctx, &v1alpha1.LocalQueue{ObjectMeta: named(t.namespace(), localQueue), Spec: v1alpha1.LocalQueueSpec{ClusterQueue: t.name}}))
	}
	return errors.Join(errs...)
}

// equip replaces a worker's spare nodes with those that have GPUs, and puts the lasting foreign pod on the first.
func equip(ctx context.Context, worker *controlplane.Cluster) error {
	var errs []error
	for i := range gpuNodes {
		errs = append(errs, worker.Client.Delete(ctx, newGPUNode(worker.Name, i)), worker.Client.Create(ctx, newGPUNode(worker.Name, i)))
	}
	foreign := newForeignPod(priorities - 1)
	foreign.Spec.NodeName = newGPUNode(worker.Name, 0).Name
	return errors.Join(append(errs, worker.Client.Create(ctx, foreign))...)
}
