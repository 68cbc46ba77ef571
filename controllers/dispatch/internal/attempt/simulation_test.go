package attempt

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// world is one Job on two workers, with any number of owners. Each reads an arbitrarily old Workload,
// and each write lands arbitrarily late, with only its preconditions to protect it.
type world struct {
	t   *testing.T
	rng *rand.Rand

	// versions holds every state of the Workload, the latest last.
	versions []*v1alpha1.QueuedWorkload
	job      Job
	jobRV    int
	copies   map[string]*simCopy
	created  int
	// decided means that some run has reached its result.
	decided bool
	// inFlight holds reads and writes that have yet to arrive.
	inFlight []func()
}

type simCopy struct {
	Copy
	attempt int32
	version int
	started bool
}

func (w *world) latest() *v1alpha1.QueuedWorkload { return w.versions[len(w.versions)-1] }

func (w *world) update(read *v1alpha1.QueuedWorkload, change func(*v1alpha1.QueuedWorkload)) {
	if read == w.latest() {
		next := read.DeepCopy()
		change(next)
		w.versions = append(w.versions, next)
	}
}

// round reads the Workload and the Job now, the copy later, and writes later still.
func (w *world) round(read *v1alpha1.QueuedWorkload) {
	if read.Status.Assignment == nil {
		return
	}
	worker, job, jobRV := read.Status.Assignment.Cluster.Name, w.job, w.jobRV
	w.inFlight = append(w.inFlight, func() {
		s := running()
		s.Workload, s.Job, s.Copy, s.Policy.MaxAttempts = read, &job, nil, 1000
		var seen simCopy
		if c := w.copies[worker]; c != nil {
			seen = *c
			if seen.Claim = Leftover; c.attempt == read.Status.Attempt {
				seen.Claim = Current
			}
			s.Copy, job.Behind = &seen.Copy, job.Progress != c.Progress
		}
		step := Decide(s)
		w.inFlight = append(w.inFlight, func() { w.land(step, read, worker, seen, jobRV) })
	})
}

func (w *world) land(step Step, read *v1alpha1.QueuedWorkload, worker string, seen simCopy, jobRV int) {
	c := w.copies[worker]
	unchanged := c != nil && c.UID == seen.UID && c.version == seen.version
	show := func(p Progress) {
		if jobRV == w.jobRV {
			w.job.Progress, w.jobRV = p, w.jobRV+1
		}
	}
	switch step.Action {
	case Create:
		if c == nil {
			w.created++
			w.copies[worker] = &simCopy{Copy: Copy{UID: types.UID(fmt.Sprint(w.created)), Untouched: true}, attempt: read.Status.Attempt}
		}
	case Start:
		if c != nil && c.UID == read.Status.Assignment.CopyUID && c.Untouched {
			w.start(c)
		}
	case TakeBack, Delete:
		if unchanged && c.Result != "" && !w.job.Finished {
			w.t.Fatal("a copy was deleted before the hub had its result")
		} else if unchanged {
			c.Deleting, c.Untouched, c.version = true, false, c.version+1
		}
	case Report:
		show(seen.Progress)
	case Conclude:
		show(Progress{read.Status.Outcome.Result, true})
	case Record:
		w.update(read, func(next *v1alpha1.QueuedWorkload) {
			a := next.Status.Assignment
			a.CopyUID, a.ClusterID, a.Dispatched = seen.UID, "cluster", ago(0)
		})
	case Finish:
		w.update(read, func(next *v1alpha1.QueuedWorkload) {
			next.Status.Outcome = &v1alpha1.Outcome{Result: step.Result, Reason: step.Reason, Time: *ago(v1alpha1.DefaultSucceededRetention)}
		})
	case Release, Retry:
		w.update(read, (*v1alpha1.QueuedWorkload).Unassign)
	case Wait, Diagnose, Tell, MarkStarted, Evict:
	}
}

func (w *world) start(c *simCopy) {
	if w.decided {
		w.t.Fatal("a Job was started after its result was decided")
	}
	for _, other := range w.copies {
		if other.started {
			w.t.Fatal("a Job was started beside another copy")
		}
	}
	c.started, c.Untouched, c.version = true, false, c.version+1
}

// others lets the queue assign, and one worker's controllers and collection act.
func (w *world) others(worker string, mayEnd bool) {
	latest := w.latest()
	if latest.Pending() {
		w.update(latest, func(next *v1alpha1.QueuedWorkload) {
			next.Status.Attempt++
			next.Status.Assignment = &v1alpha1.Assignment{Time: *ago(0), Charged: true, Cluster: &v1alpha1.ClusterReference{Name: worker, UID: "remote"}}
		})
		return
	}
	a := latest.Status.Assignment
	switch c := w.copies[worker]; {
	case c == nil:
	case c.Deleting:
		delete(w.copies, worker)
	case a == nil || c.attempt != latest.Status.Attempt || a.CopyUID != "" && a.CopyUID != c.UID:
		c.Deleting, c.Untouched, c.version = true, false, c.version+1
	case c.started && !c.Finished && mayEnd:
		c.Progress, c.version, w.decided = Progress{succeeded, c.Result != ""}, c.version+1, true
	}
}

func (w *world) deliver() {
	i := w.rng.IntN(len(w.inFlight))
	arrive := w.inFlight[i]
	w.inFlight = slices.Delete(w.inFlight, i, i+1)
	arrive()
}

func TestOneRunWithStaleReadsAndLateWrites(t *testing.T) {
	workers := []string{"a", "b"}
	retried := 0
	for seed := range uint64(500) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := &world{t: t, rng: rand.New(rand.NewPCG(seed, 0)), versions: []*v1alpha1.QueuedWorkload{{}}, copies: map[string]*simCopy{}}
			for range 600 {
				switch n := w.rng.IntN(100); {
				case n < 15:
					w.round(w.latest())
				case n < 25:
					w.round(w.versions[max(0, len(w.versions)-1-w.rng.IntN(6))])
				case n < 40:
					w.others(workers[w.rng.IntN(2)], w.rng.IntN(3) == 0)
				case n < 42 && w.latest().Reserving():
					w.update(w.latest(), func(next *v1alpha1.QueuedWorkload) {
						next.Status.Assignment.Eviction = &v1alpha1.Eviction{Reason: "Preempted"}
					})
				case len(w.inFlight) > 0 && n < 90:
					w.deliver()
				}
			}
			for i := range 60 {
				for w.round(w.latest()); len(w.inFlight) > 0; {
					w.deliver()
				}
				w.others(workers[i%2], true)
			}
			end := w.latest().Status
			if w.job.Progress != (Progress{succeeded, true}) || end.Outcome == nil || end.Outcome.Reason != "" || end.Assignment != nil || len(w.copies) > 0 {
				t.Errorf("it ends with the Job %+v, the outcome %+v, the assignment %+v and %d copies", w.job, end.Outcome, end.Assignment, len(w.copies))
			}
			if end.Attempt > 1 {
				retried++
			}
		})
	}
	if retried < 100 {
		t.Errorf("only %d runs had a second attempt", retried)
	}
}
