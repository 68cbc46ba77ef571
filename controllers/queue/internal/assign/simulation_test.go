package assign

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const (
	seeds = 100
	acts  = 500
)

// someQueues has three, which start in one cohort on most seeds.
func someQueues(seed uint64, s sabotage) *world {
	var queues []*v1alpha1.ClusterQueue
	for i := range uint64(3) {
		q := newQueue(fmt.Sprint("q", i))
		if seed%5 > 0 {
			q.Spec.Cohort = cohortNames[1]
		}
		if (seed+i)%2 == 0 {
			q.Spec.Preemption.WithinQueue = v1alpha1.PreemptLowerPriority
		}
		switch (seed + i) % 4 {
		case 0:
			q.Spec.Flavors[0].LendingLimit = cpu(2)
		case 1:
			q.Spec.Flavors[1].BorrowingLimit = cpu(3)
		}
		queues = append(queues, q)
	}
	return newWorld(seed, s, queues...)
}

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

// act does one thing that a replica, a user or the network might.
func (w *world) act() {
	w.base.Now = w.base.Now.Add(statusInterval / 4)
	switch n := w.random.IntN(100); {
	case n < 55:
		w.owners[n%2].step(pick(w, w.pools()))
	case n < 57:
		w.restart(n % 2)
	case n < 62 && len(w.late) > 0:
		i := w.random.IntN(len(w.late))
		write := w.late[i]
		w.late = slices.Delete(w.late, i, i+1)
		_ = write()
	case n >= 62 && n < 65:
		w.administer()
	default:
		w.touch(fmt.Sprint("job-", w.random.IntN(24)))
	}
}

func (w *world) administer() {
	q := pick(w, w.queues.sorted(len(w.queues)-1)).DeepCopy()
	q.Generation++
	switch cohort := w.cohorts.now()[q.Status.Cohort].DeepCopy(); {
	case w.random.IntN(8) == 0 && cohort != nil:
		cohort.DeletionTimestamp = &metav1.Time{Time: epoch}
		w.cohorts.put(cohort)
		return
	case w.random.IntN(4) == 0:
		q.Spec.Flavors[0].Quota = cpu(w.random.Int64N(simulated + 1))
	default:
		q.Spec.Cohort = pick(w, cohortNames)
	}
	w.queues.put(q)
}

// touch does to one Job what its user, its namespace's owner or its worker's might.
func (w *world) touch(name string) {
	job := w.workloads.now()[name].DeepCopy()
	switch n := w.random.IntN(10); {
	case job == nil, n == 0 && job.Status.Assignment == nil:
		// The first queue has the most Jobs, and so borrows.
		queue := w.queues.sorted(len(w.queues) - 1)[max(0, w.random.IntN(5)-2)]
		job = newJob(name, queue.Name, 1+w.random.Int64N(4), w.random.Int32N(3))
		job.Spec.Created = metav1.NewTime(w.base.Now)
	case n == 1:
		w.workloads.remove(name)
		return
	case job.Status.Assignment == nil:
	case job.Status.Assignment.Eviction != nil || n == 2:
		workload.Release(job)
	default:
		return
	}
	w.label(job, max(0, len(w.queues)-1-w.random.IntN(10)))
}

// label saves a waiting Workload in the pool that its queue names, by one state of the queues.
func (w *world) label(job *wl, at int) {
	if q := w.queues[at][job.Spec.ClusterQueue]; q != nil {
		spec := job.Spec
		spec.Cohort = q.Spec.Cohort
		workload.Respecify(job, spec)
	}
	w.workloads.put(job)
}

func (w *world) storm() {
	w.faulty = true
	for range acts {
		w.act()
	}
	w.faulty = false
}

// settle lets one owner work until nothing is written for longer than any delay. Victims stop one at a time, and
// no Job ends by itself, so evictions that went round in a circle would never let it finish.
func (w *world) settle() {
	for _, write := range w.late {
		_ = write()
	}
	w.late = nil
	for steps, quiet := 0, 0; quiet < 6 && w.violation == nil; steps++ {
		if steps > 300 {
			w.fail("the writes never end")
		}
		before, stopped := w.writes, false
		w.base.Now = w.base.Now.Add(statusInterval)
		for _, key := range w.pools() {
			w.owners[0].step(key)
		}
		for _, job := range w.workloads.sorted(len(w.workloads) - 1) {
			job, q := job.DeepCopy(), w.queues.now()[job.Spec.ClusterQueue]
			switch {
			case job.Reserving() && job.Status.Assignment.Eviction != nil && !stopped:
				stopped = true
				workload.Release(job)
			case !job.Pending() || q == nil || job.Spec.Cohort == q.Spec.Cohort:
				continue
			}
			w.label(job, len(w.queues)-1)
			w.writes++
		}
		if quiet++; w.writes != before {
			quiet = 0
		}
	}
}

func simulate(seed uint64, s sabotage) *world {
	w := someQueues(seed, s)
	w.storm()
	w.settle()
	if w.violation == nil {
		w.judgeRest()
	}
	return w
}

func TestTwoOwnersKeepLimitsAndGuarantees(t *testing.T) {
	var assigned, evicted, moves int
	for seed := range uint64(seeds) {
		w := simulate(seed, sabotage{})
		if w.violation != nil {
			t.Fatalf("seed %d: %v", seed, w.violation)
		}
		assigned, evicted, moves = assigned+w.assigned, evicted+w.evicted, moves+w.moves
	}
	if t.Logf("%d assignments, %d evictions, %d moves", assigned, evicted, moves); assigned < 10*seeds || evicted < seeds || moves < 3*seeds {
		t.Error("too little happened to prove much")
	}
}

func TestAPromiseBreaksWithoutEachSafeguard(t *testing.T) {
	for name, s := range map[string]sabotage{
		"set-aside": {dropEntries: true}, "the consistent list": {dropFloor: true}, "relabelling": {dropRelabels: true},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(seeds) {
				w := someQueues(seed, s)
				if w.storm(); w.violation != nil {
					t.Logf("seed %d: %v", seed, w.violation)
					return
				}
			}
			t.Error("no seed broke a promise, so the simulation is too tame")
		})
	}
}

func TestAStaleOwnerDoesNotLetAQueueBackIn(t *testing.T) {
	for _, trustCache := range []bool{false, true} {
		w := someQueues(1, sabotage{trustCache: trustCache})
		w.settle()
		w.restart(1)
		q := w.queues.now()["q0"].DeepCopy()
		q.Spec.Cohort, q.Generation = cohortNames[2], q.Generation+1
		w.queues.put(q)
		w.settle()

		stale := w.owners[1]
		stale.cohortsAt = len(w.cohorts) - 1
		stale.stepAsCached(keyof.Cohort(cohortNames[1]))
		if back := w.generation("q0", w.cohorts.now()[cohortNames[1]]) != nil; back != trustCache {
			t.Errorf("trusting the cache: %t; the queue is in two cohorts: %t", trustCache, back)
		}
	}
}

func TestADeletedQueueStaysUntilNothingHoldsItsRoom(t *testing.T) {
	for seed := range uint64(seeds / 10) {
		w := simulate(seed, sabotage{})
		deleted := w.queues.now()["q0"].DeepCopy()
		deleted.DeletionTimestamp, deleted.Generation = &metav1.Time{Time: w.base.Now}, deleted.Generation+1
		w.queues.put(deleted)
		for _, ending := range append([]*wl{{}}, w.workloads.sorted(len(w.workloads)-1)...) {
			w.workloads.remove(ending.Name)
			if w.settle(); w.violation != nil {
				t.Fatalf("seed %d: %v", seed, w.violation)
			}
			if kept, inUse := w.queues.now()["q0"] != nil, w.taken("q0", "a")+w.taken("q0", "b") > 0; kept != inUse {
				t.Fatalf("seed %d: the queue is kept: %t, and in use: %t", seed, kept, inUse)
			}
		}
	}
}
