package cli

import (
	"bufio"
	"context"
	"fmt"
	"regexp"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const gpu = "example.com/gpu"

func gpus(count int64) corev1.ResourceList {
	return corev1.ResourceList{gpu: *resource.NewQuantity(count, resource.DecimalSI)}
}

// gpuJob runs until its run time is up.
func gpuJob(namespace, name string, count int64, runTime string) *batchv1.Job {
	job := newJob(name, "main", "0")
	job.Namespace, job.Annotations = namespace, map[string]string{v1alpha1.MaxRunTimeAnnotation: runTime}
	job.Spec.Template.Spec.Containers[0].Resources = corev1.ResourceRequirements{Limits: gpus(count)}
	return job
}

func gpuQueue(name string, quota int64) *v1alpha1.ClusterQueue {
	queue := clusterQueue(name)
	queue.Spec.Flavors = []v1alpha1.Flavor{{Name: "a100", Quota: gpus(quota)}}
	return queue
}

// onboard makes a namespace with a LocalQueue, which the user of the same name may view.
func (f *fixture) onboard(name, queue string) {
	f.Create(f.Hub, namespace(name), localQueue(name, "main", queue), &rbacv1.RoleBinding{
		ObjectMeta: named(name, "user"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: name}},
	})
	f.await(f.admin, fmt.Sprintf("explain localqueue/main -n %s --as %[1]s", name), 0, `State: +Active`)
}

func testViews(f *fixture) {
	node := &corev1.Node{ObjectMeta: named("", f.worker.Name+"-node-1")}
	must(f.t, f.worker.Client.Status().Patch(f.t.Context(), node, controlplane.MergePatch(`{"status": {"capacity": {%[1]q: "8"}, "allocatable": {%[1]q: "8"}}}`, gpu)))
	queue := gpuQueue("gpus", 8)
	queue.Spec.Priorities, queue.Spec.Preemption.WithinQueue = []v1alpha1.Priority{{Name: "high", Value: 100}}, v1alpha1.PreemptLowerPriority
	f.Create(f.Hub, queue)
	f.onboard("lab", "gpus")
	f.onboard("rival", "gpus")
	const asTenant = " -n lab --as lab"

	running, ahead, mine := gpuJob("lab", "early", 6, "1h"), gpuJob("rival", "hidden", 8, "2h"), gpuJob("lab", "mine", 4, "1h")
	f.Create(f.Hub, running)
	f.await(f.admin, "jobs"+asTenant, 0, `job/early +main +Running +6 +0 +worker-1`)
	f.Create(f.Hub, ahead, mine)

	f.step("a tenant's position and start count another's Job, which it does not see", func(f *fixture) {
		out := f.await(f.admin, "jobs"+asTenant, 0, `job/mine +main +Waiting +4 +0 +- +2/2 +in (179m|3h) +WaitingForRoom`)
		out += f.await(f.admin, "explain job/mine"+asTenant, 0, `Position: +2 of 2`, `Estimated start: +in (179m|3h),`, `Needs: +1 pod with example.com/gpu 4`)
		out += f.await(f.admin, "top"+asTenant, 0, `lab +main +a100 +example.com/gpu +6 +1 +1`)
		if shown := regexp.MustCompile(`hidden|rival|Unknown`).FindString(out); shown != "" {
			f.t.Errorf("the tenant was shown %q", shown)
		}
		f.expect(f.admin, "jobs -A --as lab", 1, `cannot list QueuedWorkloads: forbidden`)
		f.expect(f.admin, "jobs -o table", 1, `use wide, name, json or yaml`)
	})
	f.step("an administrator sees the whole queue, and why GPUs are idle", func(f *fixture) {
		f.await(f.admin, "jobs -A --queue gpus -o name", 0, `^job/early\njob/hidden\njob/mine\n$`)
		f.await(f.admin, "top", 0, `worker-1 +a100 +example.com/gpu +8 +6 +0 +2\n`, `gpus +- +a100 +example.com/gpu +6 +8 +- +- +1 +2\n`,
			`worker-1 +2 a100 +a pod needs more than the 2 that one node has idle \(2 Jobs\)`)
	})
	urgent := gpuJob("rival", "urgent", 8, "1h")
	urgent.Labels[v1alpha1.PriorityLabel] = "high"
	f.step("a watch and the history show a preemption", func(f *fixture) {
		ctx, cancel := context.WithTimeout(f.t.Context(), fleettest.Patience)
		defer cancel()
		watch := f.command(ctx, f.admin, "jobs --watch"+asTenant)
		out, err := watch.StdoutPipe()
		must(f.t, err)
		must(f.t, watch.Start())
		defer func() { cancel(); _ = watch.Wait() }()
		lines := bufio.NewScanner(out)
		until := func(words ...string) {
			for lines.Scan() {
				if strings.HasPrefix(strings.Join(strings.Fields(lines.Text()), " "), strings.Join(words, " ")) {
					return
				}
			}
			f.t.Fatalf("the watch did not print %q", words)
		}
		until("job/early", "main", "Running")
		f.Create(f.Hub, urgent)
		until("job/early", "main", "Waiting")
		f.expect(f.admin, "explain job/early"+asTenant, 0, `Admitted +attempt 1\n.*Placed +on worker worker-1\n.*Preempted +on worker worker-1, by ClusterQueue gpus\n`)
	})

	for _, job := range []*batchv1.Job{mine, ahead, running, urgent} {
		must(f.t, f.Hub.Client.Delete(f.t.Context(), job, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	}
}
