package differential

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
)

var seed = flag.Uint64("seed", 1, "Seed of the cohorts and their Jobs.")

const (
	cohortsOfEachTest = 5
	arrivals          = 40
	// borrowers is enough Jobs to take all that a queue can borrow.
	borrowers = 24
)

// tally shows that a run has met the cases that it is there to compare.
type tally struct{ admitted, borrowed, laterFlavor, refused, guaranteed, reclaimed atomic.Int32 }

func TestAgainstKueue(t *testing.T) {
	var peaceful, reclaiming []*cohort
	for i := range uint64(cohortsOfEachTest) {
		peaceful = append(peaceful, newCohort(fmt.Sprint("admit-", i), rand.New(rand.NewPCG(*seed, 2*i)), []string{"", "StrictFIFO"}, []string{""}))
		reclaiming = append(reclaiming, newCohort(fmt.Sprint("reclaim-", i), rand.New(rand.NewPCG(*seed, 2*i+1)), []string{""}, []string{"Any", "LowerPriority"}))
	}
	theirs, ours := start(t, slices.Concat(peaceful, reclaiming))

	var n tally
	t.Run("cohort", func(t *testing.T) {
		for _, c := range peaceful {
			t.Run(c.Name, func(t *testing.T) { t.Parallel(); testAdmission(t, c, theirs, ours, &n) })
		}
		for _, c := range reclaiming {
			t.Run(c.Name, func(t *testing.T) { t.Parallel(); testReclaim(t, c, theirs, ours, &n) })
		}
	})
	t.Logf("seed %d: both admitted %d Jobs (%d by borrowing, %d in a later flavor) and refused %d; both gave %d Jobs their guarantee, for which Kueue evicted %d",
		*seed, n.admitted.Load(), n.borrowed.Load(), n.laterFlavor.Load(), n.refused.Load(), n.guaranteed.Load(), n.reclaimed.Load())
	if min(n.borrowed.Load(), n.laterFlavor.Load(), n.refused.Load(), n.reclaimed.Load()) == 0 {
		t.Error("one of those cases was never compared")
	}
}

// testAdmission has Jobs arrive and leave one at a time. One that is refused is withdrawn.
func testAdmission(t *testing.T, c *cohort, theirs, ours system, n *tally) {
	var running []job // Each one's pool is the flavor that it has.
	settle := func(queue string) {
		holding := len(slices.DeleteFunc(slices.Clone(running), func(j job) bool { return j.queue != queue }))
		for _, s := range []system{theirs, ours} {
			s.awaitWorkloads(t, c.Name, len(running))
			s.awaitQueue(t, queue, holding)
		}
	}
	remove := func(j job) {
		running = slices.DeleteFunc(running, func(other job) bool { return other.name == j.name })
		theirs.remove(t, j.manifest(c.Name))
		ours.remove(t, j.manifest(c.Name))
		settle(j.queue)
	}
	for i := range arrivals {
		if len(running) > 0 && c.random.IntN(4) == 0 {
			j := pick(c.random, running...)
			settle(j.queue) // A count that never had the Job would not show that it has gone.
			remove(j)
		}
		q := pick(c.random, c.Queues...)
		j := c.newJob(i, q)
		theirJob, ourJob := theirs.submit(t, j.manifest(c.Name)), ours.submit(t, j.manifest(c.Name))
		want, got := theirs.verdict(t, theirJob), ours.verdict(t, ourJob)
		if got != want {
			t.Fatalf("Kueue gave %+v the flavor %q, and the fleet %q, beside %+v", j, want, got, running)
		}
		if want == "" {
			n.refused.Add(1)
			remove(j)
			continue
		}
		j.pool = want
		running = append(running, j)
		n.admitted.Add(1)
		at := slices.IndexFunc(q.Offers, func(o offer) bool { return o.Flavor == want })
		if at > 0 {
			n.laterFlavor.Add(1)
		}
		if !within(q.Name, q.Offers[at], running) {
			n.borrowed.Add(1)
		}
	}
	if want, got := theirs.running(t, c.Name), ours.running(t, c.Name); !maps.Equal(got, want) {
		t.Errorf("in the end Kueue runs %v, and the fleet %v", want, got)
	}
}

// within reports whether those of the jobs that are in the queue and the offer's flavor fit its nominal quota.
func within(queue string, o offer, jobs []job) bool {
	var cpus, gpus int
	for _, j := range jobs {
		if j.queue == queue && j.pool == o.Flavor {
			cpus, gpus = cpus+j.pods*j.cpu, gpus+j.pods*j.gpu
		}
	}
	return cpus <= o.CPU.Nominal && gpus <= o.GPU.Nominal
}

// testReclaim has some queues borrow all that they can, and keep a backlog. Then the others ask for their quota.
func testReclaim(t *testing.T, c *cohort, theirs, ours system, n *tally) {
	greedy, lenders := c.Queues[:len(c.Queues)-2], c.Queues[len(c.Queues)-2:]
	var theirJobs, ourJobs []*batchv1.Job
	for i := range borrowers * len(greedy) {
		j := c.newJob(i, pick(c.random, greedy...))
		j.class = pick(c.random, "", classes[0], classes[1])
		theirJobs, ourJobs = append(theirJobs, theirs.submit(t, j.manifest(c.Name))), append(ourJobs, ours.submit(t, j.manifest(c.Name)))
	}
	for i := range theirJobs {
		theirs.verdict(t, theirJobs[i])
		ours.verdict(t, ourJobs[i])
	}
	before := theirs.running(t, c.Name)

	var given []job
	for i := range arrivals {
		q := pick(c.random, lenders...)
		o, j := pick(c.random, q.Offers...), c.newJob(len(theirJobs)+i, q)
		j.pool, j.tolerates = o.Flavor, true
		if q.Reclaim == "LowerPriority" {
			j.class = classes[2]
		}
		if !within(q.Name, o, append(slices.Clone(given), j)) {
			continue
		}
		if theirJob := theirs.submit(t, j.manifest(c.Name)); theirs.verdict(t, theirJob) == "" {
			t.Logf("Kueue refuses %+v its guarantee", j)
			theirs.remove(t, theirJob)
			continue
		}
		ours.awaitStart(t, ours.submit(t, j.manifest(c.Name)))
		given = append(given, j)
		n.guaranteed.Add(1)
	}

	want, got := theirs.running(t, c.Name), ours.running(t, c.Name)
	for _, j := range given {
		if want[j.name] != "" && got[j.name] != want[j.name] {
			t.Errorf("in the end Kueue runs %+v in the flavor %q, and the fleet in %q", j, want[j.name], got[j.name])
		}
	}
	for name := range before {
		if want[name] == "" {
			n.reclaimed.Add(1)
		}
	}
}
