package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

const (
	burstJobs       = 500
	burstNamespaces = 50
	// Each Job takes one of the queue's CPUs, and every third also one of the quota's gibibytes.
	queueCPUs      = 120
	quotaGibibytes = 30
	// heldJobs come first, and run until the test has seen both limits reached. The 90 that take no
	// memory leave CPUs for 30 that do, in whatever order they start.
	heldJobs      = 135
	heldLabel     = "example.com/held"
	maxWritesAJob = 10
	submitters    = 8
)

func TestABurstSurvivesAKilledAndAPausedReplica(t *testing.T) {
	fleettest.OnlyWide(t)
	f := start(t, 3)
	f.LaunchN(3)
	for _, worker := range f.Workers {
		f.join(worker, worker.Addr)
	}
	f.prepareBurst()
	f.run("a burst that fits costs few writes", testWrites)
	runs := f.watchRuns(f.Workers...)
	hub := f.watchRuns(f.Hub)

	began := time.Now()
	var submitting sync.WaitGroup
	t.Cleanup(submitting.Wait)
	for first := range submitters {
		submitting.Go(func() { f.submitBurst(first, burstJobs, burstJob) })
	}
	usage := func() (cpus, gibibytes int) {
		return runs.peak(func(run) bool { return true }), runs.peak(func(r run) bool { return r.hungry })
	}
	f.eventually("both limits to be reached", func(context.Context) error {
		if cpus, gibibytes := usage(); cpus < queueCPUs || gibibytes < quotaGibibytes {
			return fmt.Errorf("%d CPUs and %d GiB are in use", cpus, gibibytes)
		}
		return nil
	})
	submitting.Go(f.endHeldPods)
	f.awaitFinished(hub, 50)

	// Each fault strikes the owner of a worker, with Jobs in every stage.
	ownerOf := func(worker *controlplane.Cluster) *fleet.Replica {
		name, running := f.Settle().Owner(keyof.Cluster(worker.Name)), f.Running()
		return running[slices.IndexFunc(running, func(r *fleet.Replica) bool { return r.Name == name })]
	}
	ownerOf(f.Workers[0]).Kill()
	atKill := hub.finished()
	paused := ownerOf(f.Workers[1])
	f.awaitFinished(hub, min(hub.finished()+20, burstJobs))
	pause := audit.Freeze{Replica: paused.Name, From: time.Now()}
	paused.Pause()
	atPause := hub.finished()
	f.Settle(slices.DeleteFunc(f.Running(), func(r *fleet.Replica) bool { return r == paused })...)
	pause.To = time.Now()
	paused.Resume()
	if atPause == burstJobs {
		t.Error("the burst was over before the pause")
	}

	f.awaitFinished(hub, burstJobs)
	t.Logf("%d Jobs finished in %s: %d before the kill, %d before the pause", burstJobs, time.Since(began).Round(time.Second), atKill, atPause)
	workloads := f.awaitNothingLeft()
	evidence := f.judge(pause)
	if err := evidence.Authorized(); err != nil {
		t.Errorf("RBAC:\n%v", err)
	}

	starts, ran := startsOf(evidence), runs.byName()
	onHub := hub.byName()
	for i := range burstJobs {
		job := burstJob(i)
		name := job.Namespace + "/" + job.Name
		// A start whose sender was killed may have been stored, and is logged as a timeout.
		confirmed := slices.DeleteFunc(slices.Clone(starts[name]), func(r audit.Request) bool { return r.Code != http.StatusOK })
		if len(ran[name]) != 1 || len(starts[name]) == 0 || len(confirmed) > 1 {
			t.Errorf("%s ran %d times, and was started by %v", name, len(ran[name]), starts[name])
		} else if failed := onHub[name][0].failed; failed != ran[name][0].failed || failed != (job.Spec.ActiveDeadlineSeconds != nil) {
			t.Errorf("%s failed on the hub: %t, and on its worker: %t", name, failed, ran[name][0].failed)
		}
	}
	cpus, gibibytes := usage()
	t.Logf("at most %d of %d CPUs and %d of %d GiB were in use", cpus, queueCPUs, gibibytes, quotaGibibytes)
	if cpus > queueCPUs || gibibytes > quotaGibibytes {
		t.Error("a limit was passed")
	}

	writes, total := writesBeforeStart(evidence, began, workloads)
	t.Logf("%.2f writes a Job until its start, with waits and faults: %v", float64(total)/burstJobs, writes)
}

// testWrites measures Jobs that are charged to the queue and the quota, and wait for neither. None ends
// before the last has started, as the writes that an end causes to shares and totals could not be told apart.
func testWrites(f *fixture) {
	const jobs, perNamespace = 150, burstJobs / burstNamespaces
	small := func(i int) *batchv1.Job {
		job := newJob(burstNamespace(i%(jobs/perNamespace)), fmt.Sprint("small-", i), gated)
		job.Spec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("1Mi"),
		}
		return job
	}
	began := time.Now()
	var submitting sync.WaitGroup
	for first := range submitters {
		submitting.Go(func() { f.submitBurst(first, jobs, small) })
	}
	submitting.Wait()
	for i := range jobs {
		await(f, f.Hub, small(i), "to name its worker", func(job *batchv1.Job) bool { return job.Annotations[v1alpha1.WorkerAnnotation] != "" })
	}
	var workloads v1alpha1.QueuedWorkloadList
	must(f.t, f.Hub.Client.List(f.t.Context(), &workloads))
	evidence, err := audit.Collect(f.Fleet)
	must(f.t, err)
	for i := range jobs / perNamespace {
		must(f.t, f.Hub.Client.DeleteAllOf(f.t.Context(), &batchv1.Job{}, client.InNamespace(burstNamespace(i)), client.PropagationPolicy(metav1.DeletePropagationBackground)))
	}
	f.awaitNothingLeft()

	writes, total := writesBeforeStart(evidence, began, workloads.Items)
	f.t.Logf("%.2f writes a Job until its start: %v", float64(total)/jobs, writes)
	if total > maxWritesAJob*jobs {
		f.t.Errorf("a Job may cost %d writes", maxWritesAJob)
	}
}

func burstNamespace(i int) string { return fmt.Sprint("burst-", i%burstNamespaces) }

func burstJob(i int) *batchv1.Job {
	job := newJob(burstNamespace(i), fmt.Sprint("job-", i))
	memory := "0"
	if i%3 == 0 {
		memory = "1Gi"
	}
	job.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse(memory)
	switch {
	case i < heldJobs:
		job.Spec.Template.Labels = map[string]string{heldLabel: "true"}
	case i%11 == 0:
		job.Spec.ActiveDeadlineSeconds = new(int64(1))
	default:
		brief(job)
	}
	return job
}

// endHeldPods lets the pods of the held Jobs succeed, until the test ends. What fails is tried again.
func (f *fixture) endHeldPods() {
	ctx := f.t.Context()
	release := controlplane.MergePatch(`{"metadata":{"labels":{%q:null},"annotations":{%q:"100ms"}}}`, heldLabel, runFor)
	for notify.Sleep(ctx.Done(), 500*time.Millisecond) {
		for _, worker := range f.Workers {
			var pods corev1.PodList
			_ = worker.Client.List(ctx, &pods, client.HasLabels{heldLabel})
			for i := range pods.Items {
				_ = worker.Client.Patch(ctx, &pods.Items[i], release)
			}
		}
	}
}

// submitBurst creates one submitter's share of the Jobs. It tries again when a fault cuts off a webhook.
func (f *fixture) submitBurst(first, count int, job func(int) *batchv1.Job) {
	ctx := f.t.Context()
	for i := first; i < count && ctx.Err() == nil; {
		switch err := client.IgnoreAlreadyExists(f.Hub.Client.Create(ctx, job(i))); {
		case err == nil:
			i += submitters
		case apierrors.IsInternalError(err):
			notify.Sleep(ctx.Done(), 200*time.Millisecond)
		case ctx.Err() == nil:
			f.t.Error(err)
			return
		}
	}
}

func (f *fixture) prepareBurst() {
	tenant := map[string]string{"team": "burst"}
	queue := clusterQueue("burst", strconv.Itoa(queueCPUs))
	queue.Spec.Retention = v1alpha1.Retention{Succeeded: duration(0), Failed: duration(2 * time.Second)}
	quota := &v1alpha1.ClusterQuota{ObjectMeta: metav1.ObjectMeta{Name: "burst"}}
	quota.Spec.Selector.Labels = &metav1.LabelSelector{MatchLabels: tenant}
	quota.Spec.Hard = corev1.ResourceList{corev1.ResourceRequestsMemory: *resource.NewQuantity(quotaGibibytes<<30, resource.BinarySI)}
	for i := range burstNamespaces {
		for _, cluster := range f.Clusters() {
			ns := namespace(burstNamespace(i))
			ns.Labels = tenant
			f.Create(cluster, ns)
		}
		f.Create(f.Hub, queueIn(burstNamespace(i), queue.Name))
	}
	f.Create(f.Hub, queue, quota)
	await(f, f.Hub, quota, "to be enforced", func(q *v1alpha1.ClusterQuota) bool {
		return meta.IsStatusConditionTrue(q.Status.Conditions, v1alpha1.ClusterQuotaEnforced) && q.Status.Namespaces == burstNamespaces
	})
	f.awaitWebhook(burstNamespace(0))
}

// awaitFinished is patient for as long as Jobs keep finishing.
func (f *fixture) awaitFinished(hub *runLog, count int) {
	f.t.Helper()
	for done := hub.finished(); done < count; done = hub.finished() {
		f.eventually(fmt.Sprintf("more than %d Jobs to finish", done), func(context.Context) error {
			if hub.finished() == done {
				return fmt.Errorf("%d have not", burstJobs-done)
			}
			return nil
		})
	}
}

// awaitNothingLeft waits until the workers are empty and all quota is free, and returns the Workloads.
func (f *fixture) awaitNothingLeft() []v1alpha1.QueuedWorkload {
	f.t.Helper()
	for _, worker := range f.Workers {
		for _, list := range []client.ObjectList{&batchv1.JobList{}, &corev1.PodList{}} {
			f.eventually(fmt.Sprintf("an empty %T on %s", list, worker.Name), func(ctx context.Context) error {
				if err := worker.Client.List(ctx, list, client.Limit(1)); err != nil || meta.LenList(list) == 0 {
					return err
				}
				return fmt.Errorf("it is %s", dump(list))
			})
		}
	}
	await(f, f.Hub, &v1alpha1.ClusterQuota{ObjectMeta: metav1.ObjectMeta{Name: "burst"}}, "to be free", func(q *v1alpha1.ClusterQuota) bool {
		return q.Status.Used.Name(corev1.ResourceRequestsMemory, resource.BinarySI).IsZero()
	})
	var workloads v1alpha1.QueuedWorkloadList
	f.eventually("every Workload to be let go", func(ctx context.Context) error {
		workloads = v1alpha1.QueuedWorkloadList{}
		if err := f.Hub.Client.List(ctx, &workloads); err != nil {
			return err
		}
		for _, w := range workloads.Items {
			if !leftToCount(&w) {
				return fmt.Errorf("one is %s", dump(w))
			}
		}
		return nil
	})
	return workloads.Items
}

// startsOf returns, by namespace/name, the patches of Jobs that the workers did not refuse.
func startsOf(evidence *audit.Evidence) map[string][]audit.Request {
	starts := map[string][]audit.Request{}
	for _, r := range evidence.Requests {
		if r.Worker != "" && r.Resource == "jobs" && r.Verb == "patch" && r.Code/100 != 4 {
			starts[r.Namespace+"/"+r.Name] = append(starts[r.Namespace+"/"+r.Name], r)
		}
	}
	return starts
}

// writesBeforeStart counts the fleet's writes up to the last start, failed ones included. It leaves out
// only Leases and offers, which are paced by time, and the writes to a Job, its Workload or its copy that came after that Job's start.
func writesBeforeStart(evidence *audit.Evidence, from time.Time, workloads []v1alpha1.QueuedWorkload) (byResource map[string]int, total int) {
	starts := startsOf(evidence)
	started := map[string]time.Time{}
	var last time.Time
	for _, w := range workloads {
		job := w.Namespace + "/" + w.Spec.Job.Name
		if len(starts[job]) > 0 {
			at := starts[job][0].Start
			if started[job], started[w.Namespace+"/"+w.Name] = at, at; at.After(last) {
				last = at
			}
		}
	}
	byResource = map[string]int{}
	for _, r := range evidence.Between(from, last) {
		if at, own := started[r.Namespace+"/"+r.Name]; !r.IsWrite() || r.Resource == "leases" || r.Resource == "workeroffers" || own && r.Start.After(at) {
			continue
		}
		where, _, _ := strings.Cut(cmp.Or(r.Worker, "hub"), "-")
		byResource[where+"/"+r.Resource]++
		total++
	}
	return byResource, total
}

// run is the time between a Job's start and its end. All clusters share one etcd, so their
// resourceVersions tell that time exactly.
type run struct {
	name           string
	from, to       int
	hungry, failed bool
}

// runLog is a [listwatch.Sink] that remembers each Job of the burst which it has seen unsuspended.
type runLog struct {
	t    *testing.T
	mu   sync.Mutex // guards runs
	runs map[types.UID]run
}

func (f *fixture) watchRuns(clusters ...*controlplane.Cluster) *runLog {
	log := &runLog{t: f.t, runs: map[types.UID]run{}}
	var watching sync.WaitGroup
	f.t.Cleanup(watching.Wait)
	for _, cluster := range clusters {
		watching.Go(func() { listwatch.Run(f.t.Context(), listwatch.Of(cluster.Client, &batchv1.Job{}), log) })
	}
	return log
}

func (l *runLog) Replace(jobs []*batchv1.Job, _ string) {
	for _, job := range jobs {
		l.Put(job)
	}
}

func (l *runLog) Delete(job *batchv1.Job) { l.Put(job) }

func (l *runLog) Put(job *batchv1.Job) {
	version, err := strconv.Atoi(job.ResourceVersion)
	if err != nil {
		l.t.Error(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	r, seen := l.runs[job.UID]
	if *job.Spec.Suspend && !seen || !strings.HasPrefix(job.Name, "job-") {
		return
	}
	r.name, r.from = job.Namespace+"/"+job.Name, cmp.Or(r.from, version)
	r.hungry, r.failed = !job.Spec.Template.Spec.Containers[0].Resources.Requests.Memory().IsZero(), is(job, batchv1.JobFailed)
	if r.failed || is(job, batchv1.JobComplete) {
		r.to = cmp.Or(r.to, version)
	}
	l.runs[job.UID] = r
}

func (l *runLog) byName() map[string][]run {
	l.mu.Lock()
	defer l.mu.Unlock()
	byName := map[string][]run{}
	for _, r := range l.runs {
		byName[r.name] = append(byName[r.name], r)
	}
	return byName
}

func (l *runLog) finished() (count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.runs {
		if r.to != 0 {
			count++
		}
	}
	return count
}

// peak returns the most selected runs that were under way at one time.
func (l *runLog) peak(selected func(run) bool) (most int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, at := range l.runs {
		count := 0
		for _, r := range l.runs {
			if selected(r) && r.from <= at.from && (r.to == 0 || r.to > at.from) {
				count++
			}
		}
		most = max(most, count)
	}
	return most
}
