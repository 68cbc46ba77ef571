package queues

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

var must = fleettest.Must

// A tenant is one test's namespace, on every cluster, with a ClusterQueue and a LocalQueue of the same name.
type tenant struct {
	*fleettest.Env
	t    *testing.T
	name string
}

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

// queueOf has one flavor, "plain", and is for all namespaces.
func queueOf(runOn v1alpha1.RunOn, cores string) v1alpha1.ClusterQueueSpec {
	return v1alpha1.ClusterQueueSpec{
		RunOn: runOn, NamespaceSelector: &metav1.LabelSelector{}, Flavors: []v1alpha1.Flavor{{Name: "plain", Quota: cpu(cores)}},
	}
}

func newTenant(t *testing.T, env *fleettest.Env, name string, spec v1alpha1.ClusterQueueSpec) *tenant {
	t.Helper()
	n := &tenant{Env: env, t: t, name: name}
	for _, cluster := range env.Clusters() {
		must(t, cluster.Client.Create(t.Context(), n.namespace()))
	}
	queue, local := n.queue(), n.local()
	queue.Spec, local.Spec.ClusterQueue = spec, name
	must(t, env.Hub.Client.Create(t.Context(), queue))
	must(t, env.Hub.Client.Create(t.Context(), local))

	fleettest.Eventually(t, "the Job webhook to be called", func(ctx context.Context) error {
		probe := n.job("probe", "1")
		err := env.Hub.Client.Create(ctx, probe, client.DryRunAll)
		if err == nil && probe.Spec.ManagedBy == nil && !*probe.Spec.Suspend {
			err = errors.New("a Job would run at once")
		}
		return err
	})
	return n
}

func (n *tenant) namespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.name}}
}

func (n *tenant) queue() *v1alpha1.ClusterQueue {
	return &v1alpha1.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: n.name}}
}

func (n *tenant) local() *v1alpha1.LocalQueue {
	return &v1alpha1.LocalQueue{ObjectMeta: metav1.ObjectMeta{Namespace: n.name, Name: n.name}}
}

func (n *tenant) patch(obj client.Object, mergePatch string) {
	n.t.Helper()
	must(n.t, n.Hub.Client.Patch(n.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(mergePatch))))
}

func (n *tenant) stop(queue client.Object, policy v1alpha1.StopPolicy) {
	n.t.Helper()
	n.patch(queue, fmt.Sprintf(`{"spec": {"stopPolicy": %q}}`, policy))
}

// job has one pod, which never ends.
func (n *tenant) job(name, cores string) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: n.name, Name: name, Labels: map[string]string{v1alpha1.QueueLabel: n.name}}}
	job.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "main", Image: "example.com/work", Resources: corev1.ResourceRequirements{Requests: cpu(cores)}}},
	}
	return job
}

func (n *tenant) submit(name, cores string, edits ...func(*batchv1.Job)) {
	n.t.Helper()
	job := n.job(name, cores)
	for _, edit := range edits {
		edit(job)
	}
	must(n.t, n.Hub.Client.Create(n.t.Context(), job))
}

func urgent(job *batchv1.Job) { job.Spec.Template.Spec.PriorityClassName = "urgent" }

func (n *tenant) remove(names ...string) {
	n.t.Helper()
	for _, name := range names {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: n.name, Name: name}}
		must(n.t, n.Hub.Client.Delete(n.t.Context(), job, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	}
}

// running returns the Jobs that are not suspended, by name, each with the cluster that runs it.
func (n *tenant) running(ctx context.Context) (map[string]string, error) {
	where := map[string]string{}
	for _, cluster := range n.Clusters() {
		var jobs batchv1.JobList
		if err := cluster.Client.List(ctx, &jobs, client.InNamespace(n.name)); err != nil {
			return nil, err
		}
		for _, job := range jobs.Items {
			if !*job.Spec.Suspend && (job.Spec.ManagedBy == nil || *job.Spec.ManagedBy != v1alpha1.Dispatcher) {
				where[job.Name] += cluster.Name
			}
		}
	}
	return where, nil
}

// runs waits until exactly these Jobs run, and says where.
func (n *tenant) runs(names ...string) (where map[string]string) {
	n.t.Helper()
	slices.Sort(names)
	fleettest.Eventually(n.t, fmt.Sprint(names, " to run"), func(ctx context.Context) (err error) {
		if where, err = n.running(ctx); err == nil && !slices.Equal(slices.Sorted(maps.Keys(where)), names) {
			err = fmt.Errorf("%v do", where)
		}
		return err
	})
	return where
}

// told waits for an Event on a Job.
func (n *tenant) told(job, reason, part string) {
	n.t.Helper()
	fleettest.Eventually(n.t, fmt.Sprintf("%s to be told %s: %s", job, reason, part), func(ctx context.Context) error {
		var events corev1.EventList
		if err := n.Hub.Client.List(ctx, &events, client.InNamespace(n.name), client.MatchingFields{"involvedObject.name": job}); err != nil {
			return err
		}
		var seen []string
		for _, e := range events.Items {
			if e.Reason == reason && strings.Contains(e.Message, part) {
				return nil
			}
			seen = append(seen, e.Reason+": "+e.Message)
		}
		return fmt.Errorf("it was told %q", seen)
	})
}

// waitFor waits until exactly these Jobs' Workloads state the reason. It returns the Workloads' names, by Job.
func (n *tenant) waitFor(reason string, jobs ...string) (workloads map[string]string) {
	n.t.Helper()
	fleettest.Eventually(n.t, fmt.Sprint(jobs, " to state ", reason), func(ctx context.Context) error {
		var list v1alpha1.QueuedWorkloadList
		if err := n.Hub.Client.List(ctx, &list, client.InNamespace(n.name)); err != nil {
			return err
		}
		workloads = map[string]string{}
		for _, w := range list.Items {
			if w.Status.Phase == v1alpha1.WorkloadWaiting && w.Status.Reason == reason {
				workloads[w.Spec.Job.Name] = w.Name
			}
		}
		if got := slices.Sorted(maps.Keys(workloads)); !slices.Equal(got, jobs) {
			return fmt.Errorf("%v do", got)
		}
		return nil
	})
	return workloads
}

// reports waits for the ClusterQueue's status to be at rest, with this reason and these counts.
func (n *tenant) reports(reason string, pending, admitted int32) v1alpha1.ClusterQueueStatus {
	n.t.Helper()
	var queue *v1alpha1.ClusterQueue
	fleettest.Eventually(n.t, fmt.Sprintf("%s with %d pending and %d admitted", reason, pending, admitted), func(ctx context.Context) error {
		queue = n.queue()
		if err := n.Hub.Client.Get(ctx, client.ObjectKeyFromObject(queue), queue); err != nil {
			return err
		}
		s := queue.Status
		if c := meta.FindStatusCondition(s.Conditions, v1alpha1.QueueActive); c == nil || c.Reason != reason || c.ObservedGeneration != queue.Generation ||
			s.PendingWorkloads != pending || s.ReservingWorkloads != admitted || s.AdmittedWorkloads != admitted || len(s.SetAside) > 0 {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
	return queue.Status
}
