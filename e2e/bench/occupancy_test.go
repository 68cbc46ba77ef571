package bench

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// evictionGrace is how soon after an eviction an urgent Job must run on that worker, for it to have been of use.
const evictionGrace = 20 * time.Second

// occupancy follows a mix by the workers' pods alone, so that it measures every system alike.
type occupancy struct {
	jobs map[string]*occupant
	now  time.Time
	// While measuring, backlog adds up the time in which some Job waits, and busy the GPUs' work in that time.
	measuring     bool
	backlog, busy time.Duration
	// longestPartial is the longest that a gang has held GPUs without running whole.
	longestPartial          time.Duration
	evictions, urgentStarts []moment
}

type moment struct {
	worker string
	at     time.Time
}

type occupant struct {
	gpuJob
	// bound has its pods that hold GPUs.
	bound           map[types.UID]*corev1.Pod
	whole, done     bool
	waited, partial time.Duration
}

func (j *occupant) waits() bool { return !j.whole && !j.done }

func (o *occupancy) advance(now time.Time) {
	elapsed, busy, backlog := now.Sub(o.now), 0, false
	o.now = now
	for _, j := range o.jobs {
		if j.whole {
			busy += j.gpus
		}
		if j.waits() {
			j.waited, backlog = j.waited+elapsed, true
		}
		if j.waits() && j.pods() > 1 && len(j.bound) > 0 {
			j.partial += elapsed
			o.longestPartial = max(o.longestPartial, j.partial)
		} else {
			j.partial = 0
		}
	}
	if o.measuring && backlog {
		o.backlog, o.busy = o.backlog+elapsed, o.busy+elapsed*time.Duration(busy)
	}
}

func (o *occupancy) submit(job gpuJob, now time.Time) {
	o.advance(now)
	o.jobs[job.name] = &occupant{gpuJob: job, bound: map[types.UID]*corev1.Pod{}}
}

// observe takes a change to a pod, and returns its Job if that now runs whole and did not before.
func (o *occupancy) observe(worker string, pod *corev1.Pod, gone bool, now time.Time) (started *occupant) {
	j := o.jobs[pod.Labels[batchv1.JobNameLabel]]
	if j == nil {
		return nil
	}
	o.advance(now)
	j.done = j.done || pod.Status.Phase == corev1.PodSucceeded
	if j.bound[pod.UID] = pod; gone || pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed {
		delete(j.bound, pod.UID)
	}
	running := 0
	for _, pod := range j.bound {
		if pod.Status.Phase == corev1.PodRunning {
			running++
		}
	}
	was := j.whole
	switch j.whole = !j.done && running >= j.pods(); {
	case was && j.waits():
		o.evictions = append(o.evictions, moment{worker, now})
	case !was && j.whole:
		if started = j; j.urgent {
			o.urgentStarts = append(o.urgentStarts, moment{worker, now})
		}
	}
	return started
}

func (o *occupancy) waiting() int {
	return len(slices.DeleteFunc(slices.Collect(maps.Values(o.jobs)), func(j *occupant) bool { return !j.waits() }))
}

func (o *occupancy) busyGPUs() float64 { return o.busy.Seconds() / o.backlog.Seconds() }

func (o *occupancy) futileEvictions() (futile int) {
	for _, e := range o.evictions {
		if !slices.ContainsFunc(o.urgentStarts, func(s moment) bool {
			return s.worker == e.worker && !s.at.Before(e.at) && s.at.Sub(e.at) <= evictionGrace
		}) {
			futile++
		}
	}
	return futile
}

// wait returns a percentile, by nearest rank, of all the time that some Jobs have spent not running.
func (o *occupancy) wait(percentile float64, of func(gpuJob) bool) time.Duration {
	var waits []time.Duration
	for _, j := range o.jobs {
		if of(j.gpuJob) {
			waits = append(waits, j.waited)
		}
	}
	slices.Sort(waits)
	return waits[int(math.Ceil(percentile/100*float64(len(waits))))-1]
}

func TestOccupancyCountsOnlyWholeJobsAsBusy(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	o := &occupancy{jobs: map[string]*occupant{}, now: at(0), measuring: true}
	see := func(second int, worker, job, uid string, phase corev1.PodPhase) {
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}, Status: corev1.PodStatus{Phase: phase}}
		pod.UID, pod.Labels = types.UID(job+uid), map[string]string{batchv1.JobNameLabel: job}
		o.observe(worker, pod, false, at(second))
	}
	for _, job := range []gpuJob{{name: "gang", gpus: 16}, {name: "small", gpus: 4}, {name: "urgent", gpus: 8, urgent: true}} {
		o.submit(job, at(0))
	}
	see(0, "a", "small", "1", corev1.PodRunning)
	see(3, "b", "gang", "1", corev1.PodRunning)
	see(10, "b", "gang", "2", corev1.PodRunning)
	see(20, "a", "small", "1", corev1.PodFailed)
	see(20, "b", "gang", "1", corev1.PodFailed)
	see(20, "b", "gang", "2", corev1.PodFailed)
	see(22, "b", "urgent", "1", corev1.PodRunning)
	see(40, "b", "urgent", "1", corev1.PodSucceeded)

	got := []float64{o.busyGPUs(), o.longestPartial.Seconds(), float64(len(o.evictions)), float64(o.futileEvictions()), o.wait(95, largest).Seconds(), float64(o.waiting())}
	if want := []float64{(4*20 + 16*10 + 8*18) / 40.0, 7, 2, 1, 30, 2}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
