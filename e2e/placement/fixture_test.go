package placement

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const (
	gpu = "example.com/gpu"
	// poolLabel gives a test nodes of its own, and nameLabel lets its queue choose workers.
	poolLabel, nameLabel, rackLabel = "example.com/pool", "example.com/name", "example.com/rack"
	nodesAWorker                    = 24
	// aWhile is how long a test watches for something that must not happen.
	aWhile = 3 * time.Second
)

var must = fleettest.Must

type queued = v1alpha1.QueuedWorkload

// A fixture is the fleet as one test sees it.
type fixture struct {
	*fleettest.Env
	t *testing.T
	// name is that of its namespace, its pool of nodes, and its first ClusterQueue and LocalQueue.
	name string
	// workers is those that its queues may use.
	workers []*controlplane.Cluster
	spare   *spareNodes
}

type spareNodes struct {
	mu    sync.Mutex // guards taken
	taken map[string]int
}

func (s *spareNodes) next(worker string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken[worker]++
	return fmt.Sprintf("%s-node-%d", worker, s.taken[worker])
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func gpus(count int) corev1.ResourceList {
	return corev1.ResourceList{gpu: *resource.NewQuantity(int64(count), resource.DecimalSI)}
}

func dump(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func (f *fixture) eventually(what string, check func(context.Context) error) {
	f.t.Helper()
	fleettest.Eventually(f.t, what, check)
}

// nodes adds a node of 8 GPUs to the test's pool for each rack.
func (f *fixture) nodes(worker *controlplane.Cluster, racks ...string) (names []string) {
	f.t.Helper()
	for _, rack := range racks {
		node := &corev1.Node{ObjectMeta: named("", f.spare.next(worker.Name))}
		f.Patch(worker, node, `{"metadata":{"labels":{%q:%q,%q:%q}}}`, poolLabel, f.name, rackLabel, rack)
		must(f.t, worker.Client.Status().Patch(f.t.Context(), node, controlplane.MergePatch(`{"status":{"capacity":%s,"allocatable":%[1]s}}`, dump(gpus(8)))))
		names = append(names, node.Name)
	}
	return names
}

// awaitOffered waits until a worker offers so many free GPUs in the test's pool.
func (f *fixture) awaitOffered(worker *controlplane.Cluster, want int64) {
	f.t.Helper()
	f.eventually(fmt.Sprintf("%s to offer %d GPUs", worker.Name, want), func(ctx context.Context) error {
		var offer v1alpha1.WorkerOffer
		if err := f.Hub.Client.Get(ctx, client.ObjectKey{Name: worker.Name}, &offer); err != nil {
			return err
		}
		var free int64
		for _, group := range offer.Offer.Groups {
			for _, level := range group.Levels {
				if amount := level.Free[gpu]; group.Labels[poolLabel] == f.name {
					free += int64(level.Nodes) * amount.Value()
				}
			}
		}
		if free != want {
			return fmt.Errorf("it offers %d: %s", free, dump(offer.Offer))
		}
		return nil
	})
}

func podSpec(count int) corev1.PodSpec {
	return corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Limits: gpus(count)}}},
	}
}

// occupy puts a pod on a node that the fleet did not place.
func (f *fixture) occupy(worker *controlplane.Cluster, node string, count int) *corev1.Pod {
	f.t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: f.name, GenerateName: "foreign-"}, Spec: podSpec(count)}
	pod.Spec.NodeName = node
	f.Create(worker, pod)
	return pod
}

func (f *fixture) remove(cluster *controlplane.Cluster, obj client.Object) {
	f.t.Helper()
	must(f.t, cluster.Client.Delete(f.t.Context(), obj, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

type policy = func(*v1alpha1.ClusterQueueSpec)

// queue makes a ClusterQueue and a LocalQueue, whose quota decides nothing. One failed start fails a Job.
func (f *fixture) queue(name string, policies ...policy) *v1alpha1.ClusterQueue {
	f.t.Helper()
	selector := metav1.LabelSelectorRequirement{Key: nameLabel, Operator: metav1.LabelSelectorOpIn}
	for _, worker := range f.workers {
		selector.Values = append(selector.Values, worker.Name)
	}
	queue := &v1alpha1.ClusterQueue{ObjectMeta: named("", name), Spec: v1alpha1.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{}, Start: v1alpha1.StartPolicy{MaxAttempts: 1},
		Flavors: []v1alpha1.Flavor{{
			Name: "gpu", Quota: gpus(1000), NodeLabels: map[string]string{poolLabel: f.name},
			ClusterSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{selector}},
		}},
	}}
	for _, apply := range policies {
		apply(&queue.Spec)
	}
	f.Create(f.Hub, queue, &v1alpha1.LocalQueue{ObjectMeta: named(f.name, name), Spec: v1alpha1.LocalQueueSpec{ClusterQueue: name}})
	f.eventually("the webhook to take Jobs", func(ctx context.Context) error {
		job := f.newJob("probe", 1, 1, labelled(v1alpha1.QueueLabel, name))
		if err := f.Hub.Client.Create(ctx, job, client.DryRunAll); err != nil || job.Spec.ManagedBy != nil {
			return err
		}
		return fmt.Errorf("it left the Job as %s", dump(job))
	})
	return queue
}

type option = func(*batchv1.Job)

func labelled(key, value string) option {
	return func(job *batchv1.Job) { job.Labels[key] = value }
}

func runTime(limit string) option {
	return func(job *batchv1.Job) { job.Annotations = map[string]string{v1alpha1.MaxRunTimeAnnotation: limit} }
}

func onPods(key, value string) option {
	return func(job *batchv1.Job) { metav1.SetMetaDataAnnotation(&job.Spec.Template.ObjectMeta, key, value) }
}

func (f *fixture) newJob(name string, pods int32, each int, options ...option) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: named(f.name, name), Spec: batchv1.JobSpec{Parallelism: &pods, Completions: &pods, Template: corev1.PodTemplateSpec{Spec: podSpec(each)}}}
	job.Labels = map[string]string{v1alpha1.QueueLabel: f.name}
	for _, apply := range options {
		apply(job)
	}
	return job
}

// submit makes a Job that runs until it is deleted.
func (f *fixture) submit(name string, pods int32, each int, options ...option) *batchv1.Job {
	f.t.Helper()
	job := f.newJob(name, pods, each, options...)
	f.Create(f.Hub, job)
	return job
}

// workloads is by the Job's name.
func (f *fixture) workloads(ctx context.Context) (map[string]*queued, error) {
	var list v1alpha1.QueuedWorkloadList
	err := f.Hub.Client.List(ctx, &list, client.InNamespace(f.name))
	byJob := map[string]*queued{}
	for i := range list.Items {
		byJob[list.Items[i].Spec.Job.Name] = &list.Items[i]
	}
	return byJob, err
}

// check also fails if waiting for room has cost the Job an attempt.
func (f *fixture) check(job string, found **queued, wanted func(*queued) bool) func(context.Context) error {
	return func(ctx context.Context) error {
		all, err := f.workloads(ctx)
		switch *found = all[job]; {
		case *found == nil:
			return fmt.Errorf("there is no Workload: %w", err)
		case (*found).Status.FailedStarts > 0 || (*found).Status.Outcome != nil:
			f.t.Fatalf("%s has failed: %s", job, dump((*found).Status))
		case !wanted(*found):
			return fmt.Errorf("it has %s", dump((*found).Status))
		}
		return nil
	}
}

func (f *fixture) await(job, what string, wanted func(*queued) bool) (w *queued) {
	f.t.Helper()
	f.eventually(job+" "+what, f.check(job, &w, wanted))
	return w
}

func running(w *queued) bool {
	return w.Status.Phase == v1alpha1.WorkloadRunning && w.Status.Reason == ""
}

func hasNoCopy(w *queued) bool {
	return w.Status.Assignment == nil || w.Status.Assignment.CopyUID == ""
}

// expectWaiting fails if a worker accepts one of the Jobs.
func (f *fixture) expectWaiting(jobs ...string) {
	f.t.Helper()
	for _, job := range jobs {
		f.await(job, "to wait", hasNoCopy)
	}
	fleettest.Consistently(f.t, aWhile, "the Jobs to wait", func(ctx context.Context) error {
		for _, job := range jobs {
			if err := f.check(job, new(*queued), hasNoCopy)(ctx); err != nil {
				return fmt.Errorf("%s: %w", job, err)
			}
		}
		return nil
	})
}

func (f *fixture) pods(worker *controlplane.Cluster, job string) []corev1.Pod {
	f.t.Helper()
	var list corev1.PodList
	must(f.t, worker.Client.List(f.t.Context(), &list, client.InNamespace(f.name), client.MatchingLabels{batchv1.JobNameLabel: job}, client.MatchingFields{"status.phase": "Running"}))
	return list.Items
}

// awaitRunning returns the nodes on which a Job runs, in order.
func (f *fixture) awaitRunning(job string) []string {
	f.t.Helper()
	name := f.await(job, "to run", running).Status.Assignment.Cluster.Name
	nodes := map[string]bool{}
	for _, pod := range f.pods(f.Workers[slices.IndexFunc(f.Workers, func(c *controlplane.Cluster) bool { return c.Name == name })], job) {
		nodes[pod.Spec.NodeName] = true
	}
	return slices.Sorted(maps.Keys(nodes))
}

func (f *fixture) expectOn(job string, nodes ...string) {
	f.t.Helper()
	if got, want := f.awaitRunning(job), slices.Sorted(slices.Values(nodes)); !slices.Equal(got, want) {
		f.t.Fatalf("%s runs on %v, want %v", job, got, want)
	}
}

// awaitEvent waits for an Event about a Job whose reason and message together contain text.
func (f *fixture) awaitEvent(job, text string) {
	f.t.Helper()
	f.eventually(fmt.Sprintf("%s to be told %q", job, text), func(ctx context.Context) error {
		var events corev1.EventList
		if err := f.Hub.Client.List(ctx, &events, client.InNamespace(f.name), client.MatchingFields{"involvedObject.name": job}); err != nil {
			return err
		}
		told := ""
		for _, e := range events.Items {
			told += e.Reason + ": " + e.Message + "\n"
		}
		if !strings.Contains(told, text) {
			return fmt.Errorf("it was told:\n%s", told)
		}
		return nil
	})
}

func (f *fixture) awaitCluster(worker *controlplane.Cluster, what string, wanted func(*v1alpha1.RemoteClusterStatus) bool) {
	f.t.Helper()
	f.eventually(worker.Name+" "+what, func(ctx context.Context) error {
		var cluster v1alpha1.RemoteCluster
		if err := f.Hub.Client.Get(ctx, client.ObjectKey{Name: worker.Name}, &cluster); err != nil || wanted(&cluster.Status) {
			return err
		}
		return fmt.Errorf("it has %s", dump(cluster.Status))
	})
}
