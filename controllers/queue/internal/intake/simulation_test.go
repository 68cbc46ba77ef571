package intake

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
)

// world is every version of a Job on the hub and of its Workload, the latest last.
type world struct {
	random    *rand.Rand
	jobs      []*batchv1.Job
	workloads []*v1alpha1.QueuedWorkload
	// inFlight is the reads and writes that owners have begun. They end in any order.
	inFlight []func()
	starts   int
}

func last[T any](versions []T) T { return versions[len(versions)-1] }

func (w *world) putJob(job *batchv1.Job) {
	if job.ResourceVersion == last(w.jobs).ResourceVersion {
		job.ResourceVersion = strconv.Itoa(len(w.jobs))
		w.jobs = append(w.jobs, job)
	}
}

func (w *world) putWorkload(workload *v1alpha1.QueuedWorkload) {
	if workload.ResourceVersion == last(w.workloads).ResourceVersion {
		workload.ResourceVersion = strconv.Itoa(len(w.workloads))
		w.workloads = append(w.workloads, workload)
	}
}

func (w *world) lag(versions int) int { return max(0, versions-1-w.random.IntN(2)*w.random.IntN(6)) }

// reconcile does as the reconciler does, from caches that lag.
func (w *world) reconcile(t *testing.T) {
	next := decide(stateOf(v1alpha1.RunOnHub, w.jobs[w.lag(len(w.jobs))], w.workloads[w.lag(len(w.workloads))]))
	if !next.doubtful {
		if next.action == updateWorkload {
			w.inFlight = append(w.inFlight, func() { w.putWorkload(next.workload) })
		}
		return
	}
	job := last(w.jobs).DeepCopy()
	w.inFlight = append(w.inFlight, func() {
		workload := last(w.workloads)
		next := decide(stateOf(v1alpha1.RunOnHub, job, workload))
		w.inFlight = append(w.inFlight, func() {
			switch next.action {
			case updateWorkload:
				w.putWorkload(next.workload)
			case startJob, suspendJob, releaseJob:
				if err := editJob(batchjob.Kind.Wrap(job), &workload.Status, next.action); err != nil {
					t.Fatal(err)
				}
				if next.action == startJob && job.ResourceVersion == last(w.jobs).ResourceVersion {
					w.starts++
				}
				w.putJob(job)
			default:
			}
		})
	})
}

func (w *world) step(t *testing.T) {
	job, workload := last(w.jobs).DeepCopy(), last(w.workloads).DeepCopy()
	switch n := w.random.IntN(40); {
	case n == 0 && workload.Reserving():
		workload.Status.Assignment.Eviction = &v1alpha1.Eviction{Reason: v1alpha1.EvictionPreempted}
		w.putWorkload(workload)
	case n == 1 && *job.Spec.Suspend: // The webhook allows growth only then.
		job.Spec.Parallelism = new(1 + w.random.Int32N(3))
		w.putJob(job)
	case n == 2:
		job.Annotations[v1alpha1.SuspendAnnotation] = strconv.FormatBool(w.random.IntN(3) == 0)
		w.putJob(job)
	case n < 6 && workload.Pending():
		assign(workload)
		w.putWorkload(workload)
	case n < 9: // The Job controller.
		if job.Status = (batchv1.JobStatus{Conditions: only(batchv1.JobSuspended)}); !*job.Spec.Suspend {
			job.Status = batchv1.JobStatus{Active: ptr.Deref(job.Spec.Parallelism, 1)}
		}
		if job.Status.Active != last(w.jobs).Status.Active {
			w.putJob(job)
		}
	case n < 20:
		w.reconcile(t)
	case len(w.inFlight) > 0:
		// The newest mostly ends first, so that the oldest is very late.
		i := len(w.inFlight) - 1
		if w.random.IntN(8) == 0 {
			i = w.random.IntN(len(w.inFlight))
		}
		end := w.inFlight[i]
		w.inFlight = slices.Delete(w.inFlight, i, i+1)
		end()
	}
}

func TestAJobOnTheHubNeverRunsUnpaid(t *testing.T) {
	const seeds = 40
	starts := 0
	for seed := range uint64(seeds) {
		job := newJob(v1alpha1.RunOnHub)
		job.Status.Conditions = only(batchv1.JobSuspended)
		w := &world{
			random: rand.New(rand.NewPCG(seed, 0)), jobs: []*batchv1.Job{job},
			workloads: []*v1alpha1.QueuedWorkload{decide(stateOf(v1alpha1.RunOnHub, job, nil)).workload},
		}
		for i := range 1000 {
			w.step(t)
			job, workload := last(w.jobs), last(w.workloads)
			var paid, pods int32 = 0, job.Status.Active
			if workload.Reserving() {
				paid = workload.Spec.PodSets[0].Count
			}
			if !*job.Spec.Suspend {
				pods = max(pods, ptr.Deref(job.Spec.Parallelism, 1))
			}
			if pods > paid {
				t.Fatalf("seed %d, step %d: %d pods may run, and %d are paid for", seed, i, pods, paid)
			}
		}
		starts += w.starts
	}
	if starts < 2*seeds {
		t.Errorf("only %d starts were tried out", starts)
	}
}
