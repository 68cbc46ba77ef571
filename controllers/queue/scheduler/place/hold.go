package place

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/preempt"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

const (
	// askAgain is how long a worker that has refused a Job is not asked to hold nodes for it. Each try costs two writes.
	askAgain = time.Minute
	// retryFromBackfill is how long a Job with nodes held for it leaves a worker that refused to preempt. Each try
	// lets go of those nodes for a moment.
	retryFromBackfill = 5 * time.Minute
)

// couldTake reports whether the Job would fit on a worker once the fleet's Jobs there had ended.
func (w *worker) couldTake(a ask, now time.Time) bool {
	if w.unknown() {
		return true
	}
	could, known := w.could[a.shape]
	if !known {
		_, short := w.offer.drained.Place(a.Job, now)
		if could = short == nil; w.could == nil {
			w.could = map[string]bool{}
		}
		w.could[a.shape] = could
	}
	return could
}

// Could returns the best choice in room with which the Job could run, if others made way. accept may be nil.
func (j *Job) Could(options flavor.Options, room flavor.Room, accept func(flavor.Choice) bool) (flavor.Choice, bool) {
	if accept == nil {
		accept = flavor.Any
	}
	if j.site.onHub {
		return options.Search(func(chosen flavor.Choice) bool { return len(chosen) < len(options) || accept(chosen) }, room)
	}
	var judged []string
	accepted := false
	return j.search(options, room, func(w *worker, chosen flavor.Choice, a ask) bool {
		if !j.adopts() && !w.couldTake(a, j.workers.now) {
			return false
		} else if len(chosen) < len(options) {
			return true
		}
		if names := chosen.Names(); judged == nil || !slices.Equal(names, judged) {
			judged, accepted = names, accept(chosen)
		}
		return accepted
	})
}

// Retries returns the times at which a Workload may ask a worker again.
func Retries(w *v1alpha1.QueuedWorkload) (times []time.Time) {
	for _, r := range w.Status.Refusals {
		times = append(times, r.Until.Time, r.Until.Add(askAgain), r.Until.Add(retryFromBackfill))
	}
	return times
}

// Lacks reports whether every worker that could run the Job has said that waiting for other Jobs would not help it.
func (j *Job) Lacks(chosen flavor.Choice) bool {
	return !j.site.onHub && !slices.ContainsFunc(j.hosts(chosen), func(w *worker) bool {
		return j.refusal(w, v1alpha1.RefusedLacking, false) == nil && j.refusal(w, v1alpha1.RefusedNoHold, false) == nil
	})
}

// hosts returns the workers on which the Job could run in the chosen flavors.
func (j *Job) hosts(chosen flavor.Choice) []*worker {
	a := j.ask(chosen)
	return slices.DeleteFunc(slices.Clone(j.ableWorkers()), func(w *worker) bool { return !j.site.has(w, chosen) || !w.couldTake(a, j.workers.now) })
}

// KeepsHold reports whether the Job's hold is still in a place where it could run, in the chosen flavors.
func (j *Job) KeepsHold(chosen flavor.Choice) bool {
	return j.site.onHub || slices.Contains(j.hosts(chosen), j.workers.holderOf(j.QueuedWorkload))
}

// FitsNow reports whether some worker has nodes for the Job in the chosen flavors, whatever its quota.
func (j *Job) FitsNow(chosen flavor.Choice) bool {
	a := j.ask(chosen)
	return j.site.onHub || slices.ContainsFunc(j.hosts(chosen), func(w *worker) bool { return j.fitsOn(w, chosen, a) })
}

func (j *Job) fitsOn(w *worker, chosen flavor.Choice, a ask) bool {
	return j.bid(w, chosen, a, false) != nil || j.bid(w, chosen, a, true) != nil
}

// Backfill returns a hold on the worker that is nearest to having room, or nil if there is none to ask.
func (j *Job) Backfill(chosen flavor.Choice) *v1alpha1.Hold {
	hosts := slices.DeleteFunc(j.hosts(chosen), func(w *worker) bool {
		return w.unknown() || j.refuses(w, v1alpha1.RefusedNoHold, askAgain) || j.refuses(w, v1alpha1.RefusedLacking, askAgain)
	})
	if j.site.onHub || len(hosts) == 0 {
		return nil
	}
	total := j.ask(chosen).Total()
	best := slices.MinFunc(hosts, func(a, b *worker) int {
		return cmp.Or(cmp.Compare(j.lastRefused(a, false), j.lastRefused(b, false)), cmp.Compare(j.lastFailure(a), j.lastFailure(b)),
			cmp.Compare(b.freeShare(total), a.freeShare(total)), cmp.Compare(b.load, a.load), j.breakTie(a, b))
	})
	return &v1alpha1.Hold{PodSets: chosen.PodSets(), Cluster: best.reference(), Outranks: j.outranked(best)}
}

// BringsQuota reports whether the Jobs that a hold would wait for must free the Job's quota as well as its nodes. That is
// so if all of the fleet's Jobs there are the pool's, and the quota that is free covers what is free there.
func (j *Job) BringsQuota(hold *v1alpha1.Hold, chosen flavor.Choice, quota flavor.Room) bool {
	w := j.workers.byUID[hold.Cluster.UID]
	free, usable := w.free(), fit.Amounts{}
	for _, n := range w.offer.drained.Nodes {
		usable.Add(n.Free, n.Count)
	}
	for slot, need := range chosen.Need() {
		name, has := slot.Resource, quota.Of(slot)
		covered := fit.AmountsOf(resources.List{name: has})[name] >= free[name]
		if resources.Less(has, need) && (!covered || usable[name]-free[name] > w.placed[name]) {
			return false
		}
	}
	return true
}

func (j *Job) lastRefused(w *worker, preempting bool) int64 {
	if r := j.refusal(w, v1alpha1.RefusedNoHold, preempting); r != nil {
		return r.Until.Unix()
	}
	return 0
}

// Preempt returns a hold on the worker where evictions promise to cost the least, or nil if they cannot help on any.
// skip names workers not to ask.
func (j *Job) Preempt(chosen flavor.Choice, lineups map[string]*preempt.Lineup, skip func(worker string) bool) *v1alpha1.Hold {
	hold := &v1alpha1.Hold{PodSets: chosen.PodSets(), Preempting: true}
	if j.site.onHub {
		return hold
	}
	var best *worker
	var least []float64
	a := j.ask(chosen)
	for _, w := range j.hosts(chosen) {
		lineup := cmp.Or(lineups[w.Name], &preempt.Lineup{})
		if w.offer == nil || skip(w.Name) || !j.mayAskToPreempt(w, lineup) {
			continue
		}
		tier, victims, size := -1.0, 0.0, 0.0
		if !j.fitsOn(w, chosen, a) {
			if tier, victims, size = w.estimate(a.Job, lineup); math.IsInf(victims, 0) {
				continue
			}
		}
		cost := []float64{float64(j.lastRefused(w, true)), tier, victims, size, control.OneIf(w.unknown())}
		if best == nil || cmp.Or(slices.Compare(cost, least), j.breakTie(w, best)) < 0 {
			best, least = w, cost
			hold.Cluster, hold.Outranks, hold.Candidates, hold.Borrowed = w.reference(), j.outranked(w), lineup.Candidates, lineup.Borrowed
		}
	}
	if best == nil {
		return nil
	}
	return hold
}

func (j *Job) mayAskToPreempt(w *worker, lineup *preempt.Lineup) bool {
	r, hold := j.refusal(w, v1alpha1.RefusedNoHold, true), j.Status.Hold
	switch {
	case r == nil:
		return true
	case r.Until.After(j.workers.now):
		return false
	case hold == nil || j.workers.now.Sub(r.Until.Time) >= retryFromBackfill:
		return true
	}
	// If it may evict all that it waits for, the answer is known.
	return hold.Plan != nil && w == j.workers.holderOf(j.QueuedWorkload) && !slices.ContainsFunc(hold.Plan.WaitsFor, func(uid types.UID) bool {
		return !slices.ContainsFunc(lineup.Candidates, func(c v1alpha1.Candidate) bool { return c.UID == uid })
	})
}

// estimate returns the highest tier, the number and the size of the candidates that must go for the worker to have room,
// on whichever nodes. The number is infinite if all would not be enough.
func (w *worker) estimate(job fit.Job, lineup *preempt.Lineup) (tier, victims, size float64) {
	total, free := job.Total(), w.free()
	free.Add(w.stopping, 1)
	enough := func() bool {
		for name, amount := range total {
			if free[name] < amount {
				return false
			}
		}
		return true
	}
	if len(w.stopping) > 0 && enough() {
		return -1, 0, 0
	}
	for i, holder := range lineup.Workloads {
		if free.Add(fit.JobOf(holder, nil, nil).Total(), 1); enough() {
			last := i
			for last+1 < len(lineup.Candidates) && lineup.Candidates[last+1].Tier == lineup.Candidates[i].Tier {
				last++
			}
			victims, size = w.fewest(job, lineup.Workloads[:last+1])
			return float64(lineup.Candidates[i].Tier), victims, size
		}
	}
	return 0, math.Inf(1), 0
}

// fewest returns how few of some Jobs could make way, and their size as a multiple of the Job's. It goes by the Job's
// main resource, and takes free room to help only on as many nodes as the Job has pods.
func (w *worker) fewest(job fit.Job, holders []*v1alpha1.QueuedWorkload) (victims, size float64) {
	total, main := job.Total(), corev1.ResourcePods
	if total[corev1.ResourceCPU] > 0 {
		main = corev1.ResourceCPU
	}
	for _, name := range slices.Sorted(maps.Keys(total)) {
		if resources.IsDevice(name) {
			main = name
		}
	}
	lacking, pods := float64(total[main]), total[corev1.ResourcePods]
	for _, n := range slices.SortedFunc(slices.Values(w.room.Nodes), func(a, b fit.Node) int { return cmp.Compare(b.Free[main], a.Free[main]) }) {
		nodes := min(pods, int64(n.Count))
		lacking, pods = lacking-float64(nodes)*float64(max(0, n.Free[main])), pods-nodes
	}
	sizes := make([]float64, len(holders))
	for i, holder := range holders {
		sizes[i] = float64(fit.JobOf(holder, nil, nil).Total()[main])
	}
	slices.Sort(sizes)
	// Each is the smallest that is enough, or else the largest.
	for len(sizes) > 0 && (lacking > 0 || victims == 0) {
		i, _ := slices.BinarySearch(sizes, lacking)
		i = min(i, len(sizes)-1)
		victims, size, lacking = victims+1, size+sizes[i], lacking-sizes[i]
		sizes = slices.Delete(sizes, i, i+1)
	}
	return victims, size / float64(total[main])
}
