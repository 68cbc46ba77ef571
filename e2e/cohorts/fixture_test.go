package cohorts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// aWhile is how long a test watches for something that must not happen.
const aWhile = 3 * time.Second

var must = fleettest.Must

// A fixture is one test's cohort, namespace and kind of GPU, which all have its name. The worker has two nodes with 8 of those.
type fixture struct {
	*fleettest.Env
	t    *testing.T
	name string
}

func gpuOf(test string) corev1.ResourceName { return corev1.ResourceName("example.com/" + test) }

func newFixture(t *testing.T, env *fleettest.Env, name string) *fixture {
	f := &fixture{env.For(t), t, name}
	f.Create(f.Hub, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": name}}})
	return f
}

func (f *fixture) gpus(count int64) corev1.ResourceList {
	return corev1.ResourceList{gpuOf(f.name): *resource.NewQuantity(count, resource.DecimalSI)}
}

func (f *fixture) queue(name string) *v1alpha1.ClusterQueue {
	return &v1alpha1.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: f.name + "-" + name}}
}

func (f *fixture) cohort() *v1alpha1.Cohort {
	return &v1alpha1.Cohort{ObjectMeta: metav1.ObjectMeta{Name: f.name}}
}

type policy = func(*v1alpha1.ClusterQueueSpec)

// join makes a ClusterQueue in the cohort, and a LocalQueue of the given name, and waits until they admit Jobs.
func (f *fixture) join(name string, quota int64, policies ...policy) {
	f.t.Helper()
	queue := f.queue(name)
	queue.Spec = v1alpha1.ClusterQueueSpec{
		Cohort: f.name, NamespaceSelector: &metav1.LabelSelector{}, Flavors: []v1alpha1.Flavor{{Name: "gpu", Quota: f.gpus(quota)}},
		Priorities: []v1alpha1.Priority{{Name: "high", Value: 100}},
	}
	for _, apply := range policies {
		apply(&queue.Spec)
	}
	f.Create(f.Hub, queue, &v1alpha1.LocalQueue{ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: name}, Spec: v1alpha1.LocalQueueSpec{ClusterQueue: queue.Name}})
	f.awaitIn(name, queue.Spec.Cohort)
	fleettest.Eventually(f.t, "the webhook to take Jobs", func(ctx context.Context) error {
		probe := f.job(name, "probe", 1)
		err := f.Hub.Client.Create(ctx, probe, client.DryRunAll)
		if err == nil && (*probe.Spec.Suspend || probe.Spec.ManagedBy == nil) != (queue.Spec.RunOn == v1alpha1.RunOnHub) {
			err = errors.New("it does not know the queue")
		}
		return err
	})
}

func (f *fixture) awaitStatus(queue, what string, wanted func(*v1alpha1.ClusterQueue) bool) (q *v1alpha1.ClusterQueue) {
	f.t.Helper()
	fleettest.Eventually(f.t, queue+" "+what, func(ctx context.Context) error {
		q = f.queue(queue)
		if err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(q), q); err != nil || wanted(q) {
			return err
		}
		status, _ := json.Marshal(q.Status)
		return fmt.Errorf("it has %s", status)
	})
	return q
}

func (f *fixture) awaitIn(queue, cohort string) {
	f.t.Helper()
	f.awaitStatus(queue, fmt.Sprintf("to be Active in the cohort %q", cohort), func(q *v1alpha1.ClusterQueue) bool {
		active := meta.FindStatusCondition(q.Status.Conditions, v1alpha1.QueueActive)
		return q.Status.Cohort == cohort && active != nil && active.Status == metav1.ConditionTrue && active.ObservedGeneration == q.Generation
	})
}

// awaitSharing waits until a queue's status says that it borrows and lends so many GPUs.
func (f *fixture) awaitSharing(queue string, borrowed, lent int64) *v1alpha1.ClusterQueue {
	f.t.Helper()
	sum := func(flavors []v1alpha1.FlavorUsage) (gpus int64) {
		for _, flavor := range flavors {
			gpus += new(flavor.Resources[gpuOf(f.name)]).Value()
		}
		return gpus
	}
	return f.awaitStatus(queue, fmt.Sprintf("to borrow %d and lend %d", borrowed, lent), func(q *v1alpha1.ClusterQueue) bool {
		return sum(q.Status.FlavorsBorrowed) == borrowed && sum(q.Status.FlavorsLent) == lent
	})
}

// job has one pod, which runs until it is stopped.
func (f *fixture) job(queue, name string, gpus int64) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: name, Labels: map[string]string{v1alpha1.QueueLabel: queue}}}
	job.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Limits: f.gpus(gpus)}}},
	}
	return job
}

func high(job *batchv1.Job) *batchv1.Job {
	job.Labels[v1alpha1.PriorityLabel] = "high"
	return job
}

// submit makes Jobs one after another, each once the last has its Workload, so that their order is known.
func (f *fixture) submit(jobs ...*batchv1.Job) {
	f.t.Helper()
	for _, job := range jobs {
		f.Create(f.Hub, job)
		f.await(job.Name, "to be queued", func(*v1alpha1.QueuedWorkload) bool { return true })
	}
}

func (f *fixture) remove(names ...string) {
	f.t.Helper()
	for _, name := range names {
		must(f.t, f.Hub.Client.Delete(f.t.Context(), f.job("", name, 0), client.PropagationPolicy(metav1.DeletePropagationBackground)))
	}
}

func (f *fixture) workloads(ctx context.Context) ([]v1alpha1.QueuedWorkload, error) {
	var list v1alpha1.QueuedWorkloadList
	err := f.Hub.Client.List(ctx, &list, client.InNamespace(f.name))
	return list.Items, err
}

func (f *fixture) await(job, what string, wanted func(*v1alpha1.QueuedWorkload) bool) {
	f.t.Helper()
	fleettest.Eventually(f.t, job+" "+what, func(ctx context.Context) error {
		all, err := f.workloads(ctx)
		i := slices.IndexFunc(all, func(w v1alpha1.QueuedWorkload) bool { return w.Spec.Job.Name == job })
		if i < 0 {
			return errors.Join(err, errors.New("it has no Workload"))
		} else if !wanted(&all[i]) {
			status, _ := json.Marshal(all[i].Status)
			return fmt.Errorf("it has %s", status)
		}
		return nil
	})
}

// only returns a check that exactly these Jobs hold room, and that each has started.
func (f *fixture) only(names []string) func(context.Context) error {
	return func(ctx context.Context) error {
		all, err := f.workloads(ctx)
		var holding, states []string
		for _, w := range all {
			if a := w.Status.Assignment; w.Reserving() && a.Eviction == nil && (a.Started || a.Cluster == nil) {
				holding = append(holding, w.Spec.Job.Name)
			} else if w.Reserving() {
				holding = append(holding, "")
			}
			states = append(states, fmt.Sprint(w.Spec.Job.Name, ": ", w.Status.Phase, " ", w.Status.Reason))
		}
		if slices.Sort(holding); err == nil && !slices.Equal(holding, slices.Sorted(slices.Values(names))) {
			err = errors.New(strings.Join(states, ", "))
		}
		return err
	}
}

func (f *fixture) runs(names ...string) {
	f.t.Helper()
	fleettest.Eventually(f.t, fmt.Sprint(names, " to run"), f.only(names))
}

// rests waits until exactly these Jobs run, and sees that nothing more is admitted or evicted.
func (f *fixture) rests(names ...string) {
	f.t.Helper()
	f.runs(names...)
	fleettest.Consistently(f.t, aWhile, fmt.Sprint(names, " to go on running"), f.only(names))
}

// expectAttempts checks how often each Job has been admitted, in all.
func (f *fixture) expectAttempts(want int32) {
	f.t.Helper()
	all, err := f.workloads(f.t.Context())
	must(f.t, err)
	var sum int32
	for _, w := range all {
		sum += w.Status.Attempt
	}
	if sum != want {
		f.t.Errorf("the Jobs were admitted %d times, want %d", sum, want)
	}
}

// told waits for an Event about an object.
func (f *fixture) told(namespace, name, reason, part string) {
	f.t.Helper()
	fleettest.Eventually(f.t, fmt.Sprintf("%s to be told %s: %s", name, reason, part), func(ctx context.Context) error {
		var events corev1.EventList
		err := f.Hub.Client.List(ctx, &events, client.InNamespace(namespace), client.MatchingFields{"involvedObject.name": name, "reason": reason})
		if err == nil && !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, part) }) {
			err = fmt.Errorf("it was told %+v", events.Items)
		}
		return err
	})
}

func (f *fixture) awaitGone(obj client.Object) {
	f.t.Helper()
	fleettest.Eventually(f.t, obj.GetName()+" to go", func(ctx context.Context) error {
		err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		if err == nil {
			return fmt.Errorf("it has the finalizers %v", obj.GetFinalizers())
		}
		return client.IgnoreNotFound(err)
	})
}
