package intake

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// scene is a Job of one pod and its Workload, either of which a case may change or drop.
type scene struct {
	job  *batchv1.Job
	w    *v1alpha1.QueuedWorkload
	pods *podList
	busy bool
}

type twist func(*scene)

func onWorker(charged bool) twist {
	return func(s *scene) {
		a := assign(s.w)
		a.Cluster, a.Charged = &v1alpha1.ClusterReference{Name: "worker"}, charged
	}
}

func evicted(reason string) twist {
	return func(s *scene) { s.w.Status.Assignment.Eviction = &v1alpha1.Eviction{Reason: reason} }
}

func showing(condition batchv1.JobConditionType) twist {
	return func(s *scene) { s.job.Status.Conditions = only(condition) }
}

func after(what action) twist {
	return func(s *scene) {
		if err := editJob(batchjob.Kind.Wrap(s.job), &s.w.Status, what); err != nil {
			panic(err)
		}
	}
}

var aged = agedBy(time.Minute)

func agedBy(age time.Duration) twist {
	return func(s *scene) { s.job.CreationTimestamp.Time, s.w.Spec.Created.Time = epoch.Add(-age), epoch.Add(-age) }
}

// withPods gives the Job a pod for each word: running, gated or terminating.
func withPods(words ...string) twist {
	return func(s *scene) {
		for _, word := range words {
			pod := &corev1.Pod{}
			switch word {
			case "gated":
				pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.QuotaGate}}
			case "terminating":
				pod.DeletionTimestamp = &metav1.Time{Time: epoch}
			}
			s.pods.items = append(s.pods.items, pod)
		}
	}
}

func copied(s *scene)     { s.w.Status.Assignment.CopyUID = "copy" }
func rehashed(s *scene)   { s.w.Spec.SpecHash = "before a new default" }
func busy(s *scene)       { s.busy = true }
func unlisted(s *scene)   { s.pods = nil }
func told(s *scene)       { s.w.Status.Assignment.Problem = "waits" }
func onHub(s *scene)      { assign(s.w) }
func grown(s *scene)      { s.job.Spec.Parallelism = new(int32(3)) }
func suspended(s *scene)  { s.job.Spec.Suspend = new(true) }
func jobGone(s *scene)    { s.job = nil }
func noWorkload(s *scene) { s.w = nil }
func deleting(s *scene)   { s.w.DeletionTimestamp = &metav1.Time{Time: epoch} }
func overdue(s *scene)    { s.w.Status.Assignment.Time.Time = epoch.Add(-time.Hour) }

// describe gives a step's action or, for a write to the Workload, what that then says.
func describe(next step) string {
	w := next.workload
	if w == nil {
		return string(next.action)
	}
	words := []string{fmt.Sprint("pods=", w.Spec.PodSets[0].Count)}
	add := func(holds bool, word string) {
		if holds {
			words = append(words, word)
		}
	}
	add(w.Spec.Suspended, "suspended")
	if a := w.Status.Assignment; a != nil {
		add(a.Started, "started")
		add(a.Problem != "", "told")
		add(a.Dispatched != nil, "restarted")
		add(a.PodSets[0].Count != nil, fmt.Sprint("holds=", w.HeldPodSets()[0].Count))
		if a.Eviction != nil {
			add(true, "evicted="+a.Eviction.Reason)
		}
	}
	add(w.Status.Assignment == nil, "unassigned")
	add(w.Status.QuotaWait != nil, "parked")
	if w.Status.Outcome != nil {
		add(true, string(w.Status.Outcome.Result))
	}
	if w.Status.NotBefore != nil {
		add(true, fmt.Sprint("backoff=", w.Status.NotBefore.Sub(epoch)))
	}
	add(len(w.Finalizers) == 0, "free")
	return strings.Join(words, " ")
}

type decision struct {
	want   action
	twists []twist
}

func want(result action, twists ...twist) decision { return decision{result, twists} }

func checkDecisions(t *testing.T, runOn v1alpha1.RunOn, cases map[string]decision) {
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			s := scene{job: newJob(runOn), pods: &podList{}}
			s.w = decide(stateOf(runOn, s.job, nil)).workload
			for _, twist := range tc.twists {
				twist(&s)
			}
			if s.w != nil {
				workload.Respecify(s.w, s.w.Spec) // The twists leave its stored phase behind.
			}
			state := stateOf(runOn, s.job, s.w)
			state.pods, state.busy = s.pods, s.busy
			if got := describe(decide(state)); got != string(tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAStalePhaseIsWrittenOnce(t *testing.T) {
	for want, twists := range map[v1alpha1.WorkloadPhase][]twist{
		v1alpha1.WorkloadStopping:  {jobGone, deleting},
		v1alpha1.WorkloadSucceeded: {func(s *scene) { s.w.Status.Outcome = &v1alpha1.Outcome{Result: v1alpha1.ResultSucceeded} }},
	} {
		s := scene{job: newJob(v1alpha1.RunOnWorkers)}
		s.w = decide(stateOf(v1alpha1.RunOnWorkers, s.job, nil)).workload
		for _, twist := range append([]twist{onWorker(true), copied}, twists...) {
			twist(&s)
		}
		written := decide(stateOf(v1alpha1.RunOnWorkers, s.job, s.w)).workload
		if written == nil || written.Status.Phase != want || written.Status.Assignment == nil {
			t.Fatalf("want the phase %s and the assignment kept, got %+v", want, written)
		}
		if next := decide(stateOf(v1alpha1.RunOnWorkers, s.job, written)); next.action != wait {
			t.Errorf("once it is %s, the next step is to %s", want, next.action)
		}
	}
}

func TestJobsForWorkers(t *testing.T) {
	charged, uncharged := onWorker(true), onWorker(false)
	checkDecisions(t, v1alpha1.RunOnWorkers, map[string]decision{
		"a new Job gets a Workload":            want("pods=1 unassigned", noWorkload),
		"a decided Job gets none":              want(wait, noWorkload, showing(batchv1.JobFailureTarget)),
		"another controller's Job gets none":   want(wait, noWorkload, func(s *scene) { s.job.Spec.ManagedBy = new("example.com/other") }),
		"a long wait is shown on the Job":      want(showWaiting, aged),
		"and only once":                        want(wait, aged, func(s *scene) { batchjob.Kind.Wrap(s.job).ShowWaiting(epoch) }),
		"nothing is written for a short one":   want(wait),
		"a quiet hub shows it within seconds":  want(showWaiting, agedBy(2*time.Second)),
		"a busy one saves the write":           want(wait, agedBy(2*time.Second), busy),
		"but not for long":                     want(showWaiting, aged, busy),
		"a slow charge is shown too":           want(showWaiting, aged, uncharged),
		"a Job with a copy is not":             want(wait, aged, charged, copied),
		"nothing is written during its charge": want(wait, uncharged),
		"a waiting Job is priced again":        want("pods=3 unassigned", grown),
		"a waiting Job that ends is recorded":  want("pods=1 unassigned Failed free", showing(batchv1.JobFailed)),

		"an edit ends an uncharged assignment":     want("pods=3 unassigned", uncharged, grown),
		"an eviction ends an uncharged assignment": want("pods=1 unassigned", uncharged, evicted("Preempted")),
		"a deletion ends an uncharged assignment":  want("pods=1 unassigned free", uncharged, jobGone, deleting),
		"an edit only evicts a charged one":        want("pods=1 evicted=Edited", charged, grown),
		"and never one with a copy":                want("pods=1", charged, copied, grown, func(s *scene) { s.job.Generation++ }),
		"a new default is no edit":                 want(wait, charged, copied, rehashed),
		"a move to another queue is an edit":       want("pods=1 evicted=Edited", charged, func(s *scene) { s.job.Labels[v1alpha1.QueueLabel] = "other" }),
		"a new TTL is no edit":                     want(wait, charged, func(s *scene) { s.job.Spec.TTLSecondsAfterFinished = new(int32(1)) }),
		"suspension evicts":                        want("pods=1 suspended evicted=Suspended", charged, suspended),
		"the first eviction stands":                want("pods=1 suspended evicted=Preempted", charged, evicted("Preempted"), suspended),
		"a decided Job is left to finish":          want(wait, charged, grown, showing(batchv1.JobSuccessCriteriaMet)),
		"a charged assignment keeps the finalizer": want(wait, charged, jobGone, deleting),
		"a finalizer that was removed comes back":  want("pods=1", charged, func(s *scene) { s.w.Finalizers = nil }),
		"a Workload without its Job is deleted":    want(deleteWorkload, charged, jobGone),
		"so is one whose Job is no longer ours":    want(deleteWorkload, func(s *scene) { s.job.Spec.ManagedBy = nil }),
		"an assignment to the hub is given back":   want("pods=1 unassigned", onHub),
		"a deleted Workload goes once unassigned":  want("pods=1 unassigned free", deleting),
	})
}

func TestJobsOnTheHub(t *testing.T) {
	running := func(s *scene) { onHub(s); after(startJob)(s) }
	released := after(releaseJob)
	timedOut := evicted(v1alpha1.ReasonStartTimeout)
	failedBefore := func(n int32) twist { return func(s *scene) { s.w.Status.FailedStarts = n } }
	checkDecisions(t, v1alpha1.RunOnHub, map[string]decision{
		"it waits for an assignment":          want(wait),
		"one that runs without is stopped":    want(suspendJob, func(s *scene) { s.job.Spec.Suspend = new(false) }),
		"an assigned Job is started":          want(startJob, onHub),
		"not if it has grown since":           want("pods=1 evicted=Edited", onHub, grown),
		"its flavor is no edit":               want(wait, running),
		"nor is a change that costs nothing":  want(wait, running, func(s *scene) { s.job.Spec.BackoffLimit = new(int32(1)) }),
		"ready pods end the timeout":          want("pods=1 started", running, overdue, func(s *scene) { s.job.Status.Ready = new(int32(1)) }),
		"late pods end the attempt":           want("pods=1 evicted=StartTimeout", running, overdue),
		"eviction first suspends":             want(suspendJob, running, timedOut),
		"then waits for the pods":             want(wait, running, timedOut, suspended),
		"then restores the template":          want(releaseJob, running, timedOut, suspended, showing(batchv1.JobSuspended)),
		"and only then frees the room":        want("pods=1 unassigned backoff=10s", running, timedOut, released),
		"the backoff doubles":                 want("pods=1 unassigned backoff=1m20s", running, timedOut, released, failedBefore(3)),
		"the last attempt fails the Job":      want(abortJob, running, timedOut, released, failedBefore(4)),
		"preemption is no failed start":       want("pods=1 unassigned", running, evicted("Preempted"), released, failedBefore(4)),
		"a Job that never started is changed": want(releaseJob, onHub, evicted("Preempted")),
		"a decided Job keeps its room":        want(wait, running, evicted("Preempted"), showing(batchv1.JobSuccessCriteriaMet)),
		"a finished Job frees it":             want("pods=1 unassigned Succeeded free", running, showing(batchv1.JobComplete)),

		"a new default is no edit":           want(wait, running, rehashed, func(s *scene) { s.w.Spec.PodSets[0].Template.Spec.HostNetwork = true }),
		"more pods than were paid for are":   want("pods=1 evicted=Edited", running, grown),
		"pods that are not needed free room": want("pods=1 started holds=0", running, func(s *scene) { s.job.Spec.Parallelism = new(int32(0)) }),

		"late pods are looked at first":          want(findPods, running, overdue, unlisted),
		"a wait for quota is no timeout":         want("pods=1 told", running, overdue, withPods("running", "gated")),
		"nor is a refusal by count/pods":         want("pods=1 told", running, overdue, func(s *scene) { s.pods.refused = true }),
		"the timeout begins when it is over":     want("pods=1 restarted", running, overdue, told, withPods("running")),
		"a Job with only gated pods gives way":   want("pods=1 told evicted=WaitingForQuota", running, overdue, told, withPods("gated")),
		"so does half a gang, after the timeout": want("pods=1 told evicted=WaitingForQuota", running, overdue, told, withPods("running", "gated")),
		"at no cost":                             want("pods=1 unassigned parked", running, evicted("WaitingForQuota"), released, failedBefore(4)),

		"a deleted Job's pods are looked for": want(findPods, running, jobGone, deleting, unlisted),
		"they hold its room while they stop":  want(wait, running, jobGone, deleting, withPods("terminating")),
		"or run on":                           want("pods=1 told", running, jobGone, withPods("running"), func(s *scene) { s.w.DeletionTimestamp = &metav1.Time{} }),
		"as do Jobs that it has left":         want(wait, running, jobGone, deleting, func(s *scene) { s.pods.orphanedJobs = true }),
		"and free it when they have gone":     want("pods=1 unassigned free", running, jobGone, deleting),
		"deleting the Workload stops the Job": want(suspendJob, running, deleting),
	})
}

func TestWorkloadNames(t *testing.T) {
	for _, name := range []string{"a", strings.Repeat("a", 253), strings.Repeat("a", 47) + ".b"} {
		first, second := workload.Name(v1alpha1.JobReference{Kind: "Job", Name: name, UID: "1"}), workload.Name(v1alpha1.JobReference{Kind: "Job", Name: name, UID: "2"})
		if first == second || len(first) > 63 || len(validation.IsDNS1123Subdomain(first)) > 0 {
			t.Errorf("two Jobs named %q get the Workloads %q and %q", name, first, second)
		}
	}
}

func TestWhichResourceQuotasRefuseAPod(t *testing.T) {
	set := &v1alpha1.PodSet{Requests: amounts("cpu", "2")}
	for key, want := range map[string]bool{"cpu": true, "requests.cpu": true, "pods": false, "requests.memory": false} {
		if got := refuses(&corev1.ResourceQuotaStatus{Hard: amounts(key, "4"), Used: amounts(key, "3")}, set); got != want {
			t.Errorf("with 1 %s left, got %t", key, got)
		}
	}
	if !refuses(&corev1.ResourceQuotaStatus{Hard: amounts("count/pods", "1"), Used: amounts("count/pods", "1")}, set) {
		t.Error("a full count/pods takes another")
	}
}
