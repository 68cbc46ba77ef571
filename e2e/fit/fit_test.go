package fit

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

var (
	seed   = flag.Uint64("seed", 1, "The seed of the nodes and pods.")
	trials = flag.Int("trials", 40, "How many sets of nodes to draw.")
)

const (
	// probes is how many of a trial's pods the scheduler is offered. Few trials have room for them all.
	probes = 7
	team   = "team"
)

var must = fleettest.Must

type fixture struct {
	*fleettest.Env
	t      *testing.T
	worker *controlplane.Cluster
	trials []trial
}

// The scheduler first shows how many of each trial's pods have room. The fleet must then keep a Job with one
// more waiting, and start a Job with exactly that many.
func TestTheFleetAndTheSchedulerAgreeOnWhatFits(t *testing.T) {
	f := &fixture{t: t, Env: fleettest.Start(t, fleet.Options{Workers: 1, Worker: controlplane.Options{Controllers: []string{"job-controller"}, Nodes: 1}})}
	f.worker = f.Workers[0]
	random := dice{rand.New(rand.NewPCG(*seed, 0))}
	for i := range *trials {
		f.trials = append(f.trials, random.trial(fmt.Sprint("trial-", i)))
	}
	f.Launch(fleet.ReplicaSpec{Name: fleet.ReplicaName(0)})
	for _, cluster := range f.Clusters() {
		f.Create(cluster, sandbox.DeepCopy(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: team}})
	}
	f.forEach(f.build)
	room := f.askScheduler()
	f.openQueue()

	t.Log("A Job with one pod too many waits")
	tooLarge, fitting := map[string]trial{}, map[string]trial{}
	for _, trial := range f.trials {
		if n := room[trial.name]; n < probes {
			tooLarge[f.submit(trial, n+1)] = trial
		}
	}
	f.await("those Jobs to be told to wait", tooLarge, func(name string, w *v1alpha1.QueuedWorkload, _ int) error {
		if w.Pending() && w.Spec.Obstacle == nil && w.Status.Reason != "" {
			return nil
		}
		return fmt.Errorf("%s has %+v", name, w.Status)
	})

	t.Log("A Job with as many pods as fit starts, and the scheduler binds them all")
	for _, trial := range f.trials {
		if n := room[trial.name]; n > 0 {
			fitting[f.submit(trial, n)] = trial
		}
	}
	f.await("those Jobs to be placed", fitting, func(name string, w *v1alpha1.QueuedWorkload, bound int) error {
		if bound == room[fitting[name].name] {
			return nil
		}
		return fmt.Errorf("%s has %d pods on nodes, and %+v", name, bound, w.Status)
	})
	f.await("the others to be waiting still", tooLarge, func(name string, w *v1alpha1.QueuedWorkload, _ int) error {
		if a := w.Status.Assignment; a != nil && a.CopyUID != "" {
			return await.Final(fmt.Errorf("%s has started", name))
		}
		return nil
	})

	t.Logf("of %d trials, %d had a Job that fits and %d one that does not", len(f.trials), len(fitting), len(tooLarge))
	if min(len(fitting), len(tooLarge)) < len(f.trials)/3 {
		t.Error("the trials show too little")
	}
}

func (f *fixture) forEach(do func(context.Context, trial) error) {
	running, ctx := errgroup.WithContext(f.t.Context())
	running.SetLimit(8)
	for _, trial := range f.trials {
		running.Go(func() error { return do(ctx, trial) })
	}
	must(f.t, running.Wait())
}

// build makes nodes that KWOK does not play, so their pods stay as they are put.
func (f *fixture) build(ctx context.Context, t trial) error {
	var errs []error
	for _, node := range t.nodes {
		errs = append(errs, f.worker.Client.Create(ctx, node.DeepCopy()))
	}
	for _, want := range t.foreign {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: want.Namespace, Name: want.Name}, Spec: *want.Spec.DeepCopy()}
		errs = append(errs, f.worker.Client.Create(ctx, pod),
			f.worker.Client.Status().Patch(ctx, pod, controlplane.MergePatch(`{"status": {"phase": %q}}`, want.Status.Phase)))
		if want.DeletionTimestamp != nil {
			errs = append(errs, f.worker.Client.Delete(ctx, pod))
		}
	}
	return errors.Join(errs...)
}

// askScheduler returns, by trial, how many of its pods the scheduler binds. It takes them away again.
func (f *fixture) askScheduler() map[string]int {
	// The scheduler watches nodes apart from pods. Once it binds to the newest, it has seen them all.
	ctx, last := f.t.Context(), dice{rand.New(rand.NewPCG(0, 0))}.node("last")
	last.Spec = corev1.NodeSpec{}
	first := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "first"}, Spec: corev1.PodSpec{
		NodeSelector: map[string]string{corev1.LabelHostname: last.Name}, Containers: []corev1.Container{{Name: "main", Image: "none"}},
	}}
	f.Create(f.worker, last, first)
	fleettest.Eventually(f.t, "the scheduler to know every node", func(ctx context.Context) error {
		if err := f.worker.Client.Get(ctx, client.ObjectKeyFromObject(first), first); err != nil || first.Spec.NodeName != "" {
			return err
		}
		return errors.New("it has not bound a pod to the last")
	})

	f.forEach(func(ctx context.Context, t trial) error {
		var errs []error
		for i := range probes {
			errs = append(errs, f.worker.Client.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: fmt.Sprint(t.name, "-", i)}, Spec: *t.pod.DeepCopy()}))
		}
		return errors.Join(errs...)
	})
	var room map[string]int
	fleettest.Eventually(f.t, "the scheduler's verdicts", func(ctx context.Context) error {
		var pods corev1.PodList
		err := f.worker.Client.List(ctx, &pods, client.InNamespace(team))
		room = map[string]int{}
		for _, pod := range pods.Items {
			if pod.Spec.NodeName != "" {
				room[pod.Spec.NodeSelector[trialLabel]]++
			} else if !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }) {
				return fmt.Errorf("%s has none", pod.Name)
			}
		}
		return err
	})
	// Those that wait go first, or they would take the others' room.
	must(f.t, f.worker.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(team), client.MatchingFields{"spec.nodeName": ""}))
	must(f.t, f.worker.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(team), client.GracePeriodSeconds(0)))
	return room
}

// openQueue joins the worker only now, so that the fleet's first view of it is the whole one.
func (f *fixture) openQueue() {
	f.Settle()
	must(f.t, f.JoinWorkers(f.t.Context()))
	f.Create(f.Hub, &v1alpha1.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: team}, Spec: v1alpha1.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		Flavors:           []v1alpha1.Flavor{{Name: "default", Quota: corev1.ResourceList{gpu: resource.MustParse("1M")}}},
	}}, &v1alpha1.LocalQueue{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: team}, Spec: v1alpha1.LocalQueueSpec{ClusterQueue: team}})
	fleettest.Eventually(f.t, "the fleet to take Jobs for the worker", func(ctx context.Context) error {
		job := newJob(f.trials[0], 1)
		err := errors.Join(f.Hub.Client.Get(ctx, client.ObjectKey{Name: f.worker.Name}, &v1alpha1.WorkerOffer{}), f.Hub.Client.Create(ctx, job, client.DryRunAll))
		if err == nil && job.Spec.ManagedBy == nil {
			return errors.New("no webhook takes them")
		}
		return err
	})
}

func newJob(t trial, pods int) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: fmt.Sprint(t.name, "-with-", pods), Labels: map[string]string{v1alpha1.QueueLabel: team}},
		Spec:       batchv1.JobSpec{Parallelism: new(int32(pods)), Completions: new(int32(pods)), Template: corev1.PodTemplateSpec{Spec: *t.pod.DeepCopy()}},
	}
}

func (f *fixture) submit(t trial, pods int) (name string) {
	job := newJob(t, pods)
	f.Create(f.Hub, job)
	return job.Name
}

// await holds each Job's Workload, and how many of its pods are on nodes, against check. It shows the trial of one that fails.
func (f *fixture) await(what string, jobs map[string]trial, check func(name string, w *v1alpha1.QueuedWorkload, bound int) error) {
	f.t.Helper()
	var failing trial
	err := fleettest.Patiently(f.t.Context(), what, func(ctx context.Context) error {
		var workloads v1alpha1.QueuedWorkloadList
		var pods corev1.PodList
		if err := errors.Join(f.Hub.Client.List(ctx, &workloads), f.worker.Client.List(ctx, &pods, client.InNamespace(team))); err != nil {
			return err
		}
		bound := map[string]int{}
		for _, pod := range pods.Items {
			if pod.Spec.NodeName != "" {
				bound[pod.Labels[batchv1.JobNameLabel]]++
			}
		}
		for name, trial := range jobs {
			failing = trial
			i := slices.IndexFunc(workloads.Items, func(w v1alpha1.QueuedWorkload) bool { return w.Spec.Job.Name == name })
			if i < 0 {
				return fmt.Errorf("%s has no Workload", name)
			}
			if err := check(name, &workloads.Items[i], bound[name]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		text, _ := yaml.Marshal([]any{failing.pod, failing.nodes, failing.foreign}) // These are API types.
		f.t.Fatalf("with -seed=%d: %v\nThe pod, the nodes and the foreign pods:\n%s", *seed, err, text)
	}
}
