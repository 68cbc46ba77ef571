package placement

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// TestPlacement shares two replicas and two workers among tests that each have nodes of their own. A third
// worker is for the test that changes what a worker allows.
func TestPlacement(t *testing.T) {
	env := fleettest.Start(t, fleet.Options{
		Hub:     controlplane.Options{Controllers: []string{"garbage-collector-controller"}},
		Worker:  controlplane.Options{Controllers: []string{"job-controller", "garbage-collector-controller"}, Nodes: nodesAWorker},
		Workers: 3, ReplicaFlags: []string{"--start-backoff=2s"},
	})
	env.LaunchN(2)
	allowWatchingPods(t, env.Workers[2], false)
	must(t, env.JoinWorkers(t.Context()))
	for _, worker := range env.Workers {
		env.Patch(env.Hub, &v1alpha1.RemoteCluster{ObjectMeta: named("", worker.Name)}, `{"metadata":{"labels":{%q:%q}}}`, nameLabel, worker.Name)
	}

	// The tests mostly wait, so they all run at once, however few CPUs there are.
	spare := &spareNodes{taken: map[string]int{}}
	var tests sync.WaitGroup
	for name, test := range map[string]func(*fixture){
		"foreign-pods":  testForeignPods,
		"gangs":         testGangs,
		"flavor":        testFlavorFindsItsNodes,
		"packing":       testPacking,
		"topology":      testTopology,
		"race":          testTwoQueuesOneNode,
		"unschedulable": testUnschedulable,
		"displaced":     testDisplaced,
		"preemption":    testPreemption,
		"refused":       testNoEvictionForARefusedJob,
		"backfill":      testBackfill,
		"other-workers": testOtherWorkers,
	} {
		tests.Go(func() {
			t.Run(name, func(t *testing.T) {
				f := &fixture{Env: env.For(t), t: t, name: name, workers: env.Workers[:2], spare: spare}
				for _, cluster := range append([]*controlplane.Cluster{f.Hub}, f.Workers...) {
					f.Create(cluster, &corev1.Namespace{ObjectMeta: named("", name)})
				}
				test(f)
			})
		})
	}
	tests.Wait()

	for _, r := range env.Running() {
		r.Kill()
	}
	evidence, err := audit.Collect(env.Fleet)
	must(t, err)
	_, errOwner := evidence.OneOwnerDespite(nil)
	_, errShard := evidence.OnlyItsShard()
	must(t, errors.Join(errOwner, errShard))
}

func allowWatchingPods(t *testing.T, worker *controlplane.Cluster, allowed bool) {
	t.Helper()
	var role rbacv1.ClusterRole
	must(t, worker.Client.Get(t.Context(), client.ObjectKey{Name: "shardfleet-worker"}, &role))
	rule := &role.Rules[slices.IndexFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.Resources, "pods") })]
	if rule.Verbs = slices.DeleteFunc(rule.Verbs, func(verb string) bool { return verb == "watch" }); allowed {
		rule.Verbs = append(rule.Verbs, "watch")
	}
	must(t, worker.Client.Update(t.Context(), &role))
}

func (f *fixture) submitSmall(count int, options ...option) (names []string) {
	f.t.Helper()
	for i := range count {
		names = append(names, f.submit(fmt.Sprint("small-", i), 1, 1, options...).Name)
	}
	return names
}

// As many Jobs as there are free GPUs all run, although pods of others take most of one worker.
func testForeignPods(f *fixture) {
	a, b := f.Workers[0], f.Workers[1]
	for _, node := range f.nodes(a, "r", "r") {
		f.occupy(a, node, 7)
	}
	f.nodes(b, "r")
	f.awaitOffered(a, 2)
	f.queue(f.name)
	for _, job := range f.submitSmall(10) {
		f.awaitRunning(job)
	}
	f.submit("extra", 1, 1)
	f.expectWaiting("extra")
}

func testGangs(f *fixture) {
	a, b := f.Workers[0], f.Workers[1]
	half, whole := f.nodes(a, "r", "r"), f.nodes(b, "r", "r")
	foreign := f.occupy(a, half[0], 1)
	f.awaitOffered(a, 15)
	f.queue(f.name)
	f.submit("first", 2, 8)
	f.expectOn("first", whole...)

	f.submit("second", 2, 8)
	f.submit("huge", 3, 8)
	f.awaitEvent("second", "needs 2 nodes with 8 free "+gpu)
	f.expectWaiting("second", "huge")
	f.remove(a, foreign)
	f.expectOn("second", half...)
}

func testFlavorFindsItsNodes(f *fixture) {
	f.nodes(f.Workers[0], "l4")
	wanted := f.nodes(f.Workers[1], "h100", "h100")
	f.Patch(f.Workers[1], &corev1.Node{ObjectMeta: named("", wanted[0])}, `{"spec":{"taints":[{"key":"broken","effect":"NoSchedule"}]}}`)
	f.awaitOffered(f.Workers[1], 16)
	f.queue(f.name, func(q *v1alpha1.ClusterQueueSpec) {
		q.Flavors[0].NodeLabels[rackLabel], q.Flavors[0].ClusterSelector = "h100", nil
	})
	for _, job := range f.submitSmall(3) {
		f.expectOn(job, wanted[1])
	}
}

// kube-scheduler alone would spread these over all three nodes.
func testPacking(f *fixture) {
	f.nodes(f.Workers[0], "r", "r", "r")
	f.awaitOffered(f.Workers[0], 24)
	f.queue(f.name)
	for _, job := range append(f.submitSmall(5), f.submit("several", 3, 1).Name) {
		f.awaitRunning(job)
	}
	f.submit("large", 2, 8)
	f.awaitRunning("large")
}

func testTopology(f *fixture) {
	worker := f.Workers[1]
	nodes := f.nodes(worker, "a", "b", "c", "c")
	f.awaitOffered(worker, 32)
	f.queue(f.name)
	required := onPods(v1alpha1.RequiredTopologyAnnotation, rackLabel)
	first := f.submit("required", 4, 4, required)
	f.expectOn("required", nodes[2:]...)
	second := f.submit("again", 2, 8, required)
	f.awaitEvent("again", "within one "+rackLabel)
	f.remove(f.Hub, second)

	preferred := onPods(v1alpha1.PreferredTopologyAnnotation, rackLabel)
	scattered := f.submit("scattered", 2, 8, preferred)
	f.expectOn("scattered", nodes[:2]...)
	f.remove(f.Hub, first)
	f.remove(f.Hub, scattered)
	f.awaitOffered(worker, 32)
	f.submit("together", 2, 8, preferred)
	f.expectOn("together", nodes[2:]...)
}

// Two queues on different replicas each have a Job for the last free node.
func testTwoQueuesOneNode(f *fixture) {
	worker := f.Workers[0]
	f.nodes(worker, "r")
	f.awaitOffered(worker, 8)
	owners, err := f.Assignment(f.t.Context())
	must(f.t, err)
	names := []string{f.name, f.name}
	for i := 0; owners.Owner(keyof.Queue(names[0])) == owners.Owner(keyof.Queue(names[1])); i++ {
		names[1] = fmt.Sprint("rival-", i)
	}
	var queues []*v1alpha1.ClusterQueue
	jobs := map[string]*batchv1.Job{}
	for _, name := range names {
		queues = append(queues, f.queue(name, func(q *v1alpha1.ClusterQueueSpec) { q.StopPolicy = v1alpha1.StopHold }))
		jobs[name] = f.submit(name, 1, 8, labelled(v1alpha1.QueueLabel, name))
		f.await(name, "to wait", hasNoCopy)
	}
	for _, queue := range queues {
		f.Patch(f.Hub, queue, `{"spec":{"stopPolicy":"None"}}`)
	}
	f.eventually("one Job to run", func(ctx context.Context) error {
		all, err := f.workloads(ctx)
		if slices.Reverse(names); err != nil || running(all[names[0]]) {
			return err
		}
		return fmt.Errorf("%s does not", names[0])
	})
	f.expectWaiting(names[1])
	var copies batchv1.JobList
	if must(f.t, worker.Client.List(f.t.Context(), &copies, client.InNamespace(f.name))); len(copies.Items) != 1 {
		f.t.Errorf("the worker has %d copies", len(copies.Items))
	}
	f.remove(f.Hub, jobs[names[0]])
	f.awaitRunning(names[1])
}

// The fit knows nothing of pod anti-affinity, so it accepts a gang of which the scheduler places only half.
func testUnschedulable(f *fixture) {
	worker := f.Workers[1]
	f.nodes(worker, "r")
	f.awaitOffered(worker, 8)
	f.queue(f.name)
	f.submit("apart", 2, 4, func(job *batchv1.Job) {
		job.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.JobNameLabel: job.Name}},
		}}}}
	})
	f.awaitEvent("apart", "anti-affinity")
	f.await("apart", "to be back in its queue", func(w *queued) bool { return len(w.Status.Refusals) > 0 || w.Status.Attempt > 1 })
	f.nodes(worker, "r")
	f.awaitRunning("apart")
}

func testDisplaced(f *fixture) {
	a, b := f.Workers[0], f.Workers[1]
	node := f.nodes(a, "r")[0]
	queue := f.queue(f.name)
	f.submit("victim", 1, 8)
	f.expectOn("victim", node)
	// The Job may have been proposed, and declined, before its worker's owner had seen the node.
	attempt := f.await("victim", "to run", running).Status.Attempt
	displace := func() *corev1.Pod {
		// The node is cordoned meanwhile, or the replacement could come first.
		cordon := func(on bool) {
			f.Patch(a, &corev1.Node{ObjectMeta: named("", node)}, `{"spec":{"unschedulable":%t}}`, on)
		}
		cordon(true)
		f.remove(a, &f.pods(a, "victim")[0])
		foreign := f.occupy(a, node, 4)
		cordon(false)
		f.await("victim", "to be displaced", func(w *queued) bool { return w.Status.Reason == v1alpha1.ReasonDisplaced })
		return foreign
	}
	foreign := displace()
	f.awaitEvent("victim", `Displaced: worker "`+a.Name+`" has no node`)
	small := f.submit("small", 1, 1)
	f.expectWaiting("small")
	f.remove(a, foreign)
	if w := f.await("victim", "to run again", running); w.Status.Attempt != attempt {
		f.t.Errorf("the Job was restarted: %s", dump(w.Status))
	}

	f.remove(f.Hub, small)
	displace()
	other := f.nodes(b, "r")
	f.timeOut(queue, "victim")
	f.expectOn("victim", other...)
}

// timeOut ends a Job's start timeout, and waits until it is back in its queue. That is held meanwhile, so that the
// short timeout applies to this attempt alone.
func (f *fixture) timeOut(queue *v1alpha1.ClusterQueue, job string) {
	f.t.Helper()
	f.Patch(f.Hub, queue, `{"spec":{"stopPolicy":"Hold","start":{"timeout":"1s"}}}`)
	f.await(job, "to be back in its queue", (*queued).Pending)
	f.Patch(f.Hub, queue, `{"spec":{"stopPolicy":"None","start":{"timeout":"1h"}}}`)
}

func preempting(q *v1alpha1.ClusterQueueSpec) {
	q.Preemption.WithinQueue, q.Priorities = v1alpha1.PreemptLowerPriority, []v1alpha1.Priority{{Name: "high", Value: 1}}
}

// expectEvicted checks which of some Jobs, that have all run, no longer have their first copies.
func (f *fixture) expectEvicted(before map[string]*queued, want int, worker *controlplane.Cluster) {
	f.t.Helper()
	now, err := f.workloads(f.t.Context())
	must(f.t, err)
	var evicted []string
	for name, w := range before {
		if a := now[name].Status.Assignment; a == nil || a.Eviction != nil || a.CopyUID != w.Status.Assignment.CopyUID {
			evicted = append(evicted, w.Status.Assignment.Cluster.Name)
		}
	}
	if !slices.Equal(evicted, slices.Repeat([]string{worker.Name}, want)) {
		f.t.Errorf("Jobs were evicted from %v, want %d from %s", evicted, want, worker.Name)
	}
}

// fill runs so many Jobs of 4 GPUs.
func (f *fixture) fill(count int) map[string]*queued {
	f.t.Helper()
	all := map[string]*queued{}
	for i := range count {
		all[f.submit(fmt.Sprint("low-", i), 1, 4).Name] = nil
	}
	for name := range all {
		all[name] = f.await(name, "to run", running)
	}
	return all
}

// Only one worker could ever run the gang, so only Jobs there give way, and no more than it needs.
func testPreemption(f *fixture) {
	a, b := f.Workers[0], f.Workers[1]
	f.occupy(a, f.nodes(a, "r", "r")[0], 4)
	f.nodes(b, "r", "r", "r")
	f.awaitOffered(a, 12)
	f.queue(f.name, preempting)
	before := f.fill(9)
	f.submit("gang", 2, 8, labelled(v1alpha1.PriorityLabel, "high"))
	f.awaitRunning("gang")
	f.expectEvicted(before, 4, b)
}

func testNoEvictionForARefusedJob(f *fixture) {
	worker := f.Workers[0]
	f.nodes(worker, "r")
	f.queue(f.name, preempting)
	before := f.fill(2)
	quota := &corev1.ResourceQuota{ObjectMeta: named(f.name, "jobs")}
	f.Create(worker, quota)
	// No controller counts the worker's quotas, so the test writes what one would.
	f.Patch(worker, quota, `{"spec":{"hard":{"count/jobs.batch":"2"}}}`)
	must(f.t, worker.Client.Status().Patch(f.t.Context(), quota, controlplane.MergePatch(`{"status":{"hard":{"count/jobs.batch":"2"},"used":{"count/jobs.batch":"2"}}}`)))
	f.eventually("the quota to apply", func(ctx context.Context) error {
		if worker.Client.Create(ctx, f.newJob("probe", 1, 1), client.DryRunAll) == nil {
			return errors.New("a Job is admitted")
		}
		return nil
	})
	f.submit("urgent", 1, 4, labelled(v1alpha1.PriorityLabel, "high"))
	f.await("urgent", "to be refused", func(w *queued) bool {
		return slices.ContainsFunc(w.Status.Refusals, func(r v1alpha1.Refusal) bool { return strings.Contains(r.Message, "exceeded quota") })
	})
	f.expectEvicted(before, 0, worker)
	f.remove(worker, quota)
	f.awaitRunning("urgent")
	f.expectEvicted(before, 1, worker)
}

func testBackfill(f *fixture) {
	node := f.nodes(f.Workers[1], "r")
	f.queue(f.name, func(q *v1alpha1.ClusterQueueSpec) { q.Backfill.HoldAfter = &metav1.Duration{Duration: time.Second} })
	first := f.submit("first", 1, 4, runTime("1h"))
	f.awaitRunning("first")
	f.submit("large", 1, 8)
	f.await("large", "to have room held", func(w *queued) bool {
		return w.Status.Hold != nil && w.Status.Hold.Plan != nil && w.Status.Hold.Plan.Until != nil
	})
	f.submit("unlimited", 1, 1)
	f.submit("long", 1, 1, runTime("2h"))
	short := f.submit("short", 1, 1, runTime("30m"))
	f.awaitRunning("short")
	f.awaitCluster(f.Workers[1], "to show held GPUs", func(s *v1alpha1.RemoteClusterStatus) bool {
		return s.Usage != nil && s.Usage.Held.Name(gpu, "").Value() >= 3
	})
	f.expectWaiting("unlimited", "long")

	f.remove(f.Hub, first)
	f.remove(f.Hub, short)
	f.expectOn("large", node...)
	f.expectWaiting("unlimited", "long")
}

// The third worker first forbids watching Pods, as one that an earlier release joined does, and later autoscales.
func testOtherWorkers(f *fixture) {
	worker := f.Workers[2]
	f.workers = f.Workers[2:]
	nodes := f.nodes(worker, "r", "r")
	f.awaitCluster(worker, "to say what it lacks", func(s *v1alpha1.RemoteClusterStatus) bool {
		c := meta.FindStatusCondition(s.Conditions, v1alpha1.RemoteClusterPodsCounted)
		return c != nil && c.Status == metav1.ConditionFalse && strings.Contains(c.Message, "shardfleet join")
	})
	queue := f.queue(f.name)
	first := f.submit("first", 2, 8)
	f.awaitRunning("first")
	f.submit("second", 1, 8)
	f.expectWaiting("second")
	f.remove(f.Hub, first)
	taken := f.awaitRunning("second")

	f.occupy(worker, nodes[1-slices.Index(nodes, taken[0])], 3)
	allowWatchingPods(f.t, worker, true)
	f.awaitCluster(worker, "to count its pods", func(s *v1alpha1.RemoteClusterStatus) bool {
		return meta.IsStatusConditionTrue(s.Conditions, v1alpha1.RemoteClusterPodsCounted) && s.Usage.Used.Name(gpu, "").Value() == 11 && s.Usage.Free.Name(gpu, "").Value() == 5
	})
	var used float64
	for _, r := range f.Running() {
		used += f.Scrape(r).Named("shardfleet_worker_devices").With("cluster", worker.Name).With("state", "used").Sum()
	}
	if used != 11 {
		f.t.Errorf("the metrics show %v GPUs in use, want 11", used)
	}

	f.Patch(f.Hub, &v1alpha1.RemoteCluster{ObjectMeta: named("", worker.Name)}, `{"spec":{"autoscaling":true}}`)
	f.submit("scaled", 2, 8, onPods(v1alpha1.RequiredTopologyAnnotation, rackLabel))
	attempt := f.await("scaled", "to be accepted", func(w *queued) bool { return !hasNoCopy(w) }).Status.Attempt
	f.awaitEvent("scaled", "FailedScheduling")
	f.await("scaled", "to stay", func(w *queued) bool { return w.Status.Attempt == attempt && !hasNoCopy(w) })
	f.timeOut(queue, "scaled")
	f.expectOn("scaled", f.nodes(worker, "new", "new")...)
}
