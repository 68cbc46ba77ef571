package forecast

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/place"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// worker is the nodes of one, and the pool's Jobs on them.
type worker struct {
	shown *place.Offer
	// room has each node on which the pool has or holds something by itself. The others stay together.
	room  fit.Room
	unfit []v1alpha1.UnfitShape
	// takes is by Workload, and then by index of the room's nodes.
	takes map[types.UID]map[int]fit.Amounts
}

func (w *worker) offer() *place.Offer { return w.shown.Suppose(w.room, w.unfit) }

// split leaves one node at an index, and returns the index of any others that were with it.
func (w *worker) split(i int) int {
	rest := w.room.Nodes[i]
	if rest.Count--; rest.Count == 0 {
		return i
	}
	w.room.Nodes[i].Count = 1
	w.room.Nodes = append(w.room.Nodes, rest)
	return len(w.room.Nodes) - 1
}

// spread returns what a plan takes of each node.
func (w *worker) spread(plan fit.Plan) map[int]fit.Amounts {
	takes, moved := map[int]fit.Amounts{}, map[int]int{}
	for _, part := range plan.Parts {
		for range part.Nodes {
			i := cmp.Or(moved[part.Node], part.Node)
			takes[i], moved[part.Node] = part.Takes, w.split(i)
		}
	}
	return takes
}

// accept takes no room for a Job that does not fit, as on a worker that adds nodes.
func (w *worker) accept(job *v1alpha1.QueuedWorkload, now time.Time) {
	a := job.Status.Assignment
	if plan, short := w.room.Place(fit.JobOf(job, a.PodSets, a.Outranks), now); short == nil {
		w.takes[job.UID] = w.spread(plan)
		w.addFree(w.takes[job.UID], -1)
	}
	w.release(func(uid types.UID) bool { return uid == job.UID })
}

func (w *worker) vacate(job types.UID) {
	w.addFree(w.takes[job], 1)
	delete(w.takes, job)
	w.unfit = nil
}

// addFree keeps within what is usable, since an offer's amounts are rounded up.
func (w *worker) addFree(takes map[int]fit.Amounts, times int) {
	for i, amounts := range takes {
		n := &w.room.Nodes[i]
		n.Free = maps.Clone(n.Free)
		n.Free.Add(amounts, times)
		for name := range amounts {
			n.Free[name] = min(n.Free[name], n.Usable[name])
		}
	}
}

func (w *worker) release(held func(types.UID) bool) {
	for i := range w.room.Nodes {
		if n := &w.room.Nodes[i]; len(n.Held) > 0 {
			n.Held = slices.DeleteFunc(slices.Clone(n.Held), func(h fit.Held) bool { return held(h.For) })
		}
	}
}

// hold plans all the pool's holds afresh, and returns changed copies of the Workloads whose answer is new.
func (w *worker) hold(asking []*v1alpha1.QueuedWorkload, pool map[types.UID]*v1alpha1.QueuedWorkload, now time.Time) (answered []*v1alpha1.QueuedWorkload) {
	w.release(func(uid types.UID) bool { return pool[uid] != nil })
	slices.SortFunc(asking, func(a, b *v1alpha1.QueuedWorkload) int {
		return cmp.Or(cmp.Compare(len(b.Status.Hold.Outranks), len(a.Status.Hold.Outranks)), workload.Compare(a, b))
	})
	for _, job := range asking {
		plan := w.clear(job, pool, now)
		if plan != nil && equality.Semantic.DeepEqual(plan, job.Status.Hold.Plan) {
			continue
		}
		if job = job.DeepCopy(); plan != nil {
			workload.PlanHold(job, plan)
		} else {
			workload.Decline(job, v1alpha1.RefusedNoHold, "", now.Add(refusalLasts))
		}
		answered = append(answered, job)
	}
	return answered
}

// clear holds nodes for a Job, and returns what they wait for. That is nil if none could be cleared.
func (w *worker) clear(job *v1alpha1.QueuedWorkload, pool map[types.UID]*v1alpha1.QueuedWorkload, now time.Time) *v1alpha1.HoldPlan {
	asked := job.Status.Hold
	needs := fit.JobOf(job, asked.PodSets, asked.Outranks)
	needs.RunTime = 0
	nodes, victims, found := w.room.Clear(needs, now, w.occupants(asked, pool, now), asked.Borrowed)
	if !found {
		return nil
	}
	plan, until, bounded := &v1alpha1.HoldPlan{}, time.Time{}, !asked.Preempting
	for _, o := range victims {
		plan.WaitsFor = append(plan.WaitsFor, o.UID)
		if end := workload.Deadline(pool[o.UID]); !isStopping(pool[o.UID]) {
			if bounded = bounded && !end.IsZero(); end.After(until) {
				until = end
			}
		}
	}
	if slices.Sort(plan.WaitsFor); !bounded {
		until = time.Time{}
	} else if !until.IsZero() {
		plan.Until = new(metav1.NewTime(until))
	}
	for i, amounts := range w.spread(nodes) {
		n := &w.room.Nodes[i]
		n.Held = append(slices.Clip(n.Held), fit.Held{For: job.UID, Amounts: amounts, Until: until})
	}
	return plan
}

// occupants returns the Jobs that could make way: those that are stopping, and a preemptor's candidates or else all, at
// the cost of the wait for each.
func (w *worker) occupants(asked *v1alpha1.Hold, pool map[types.UID]*v1alpha1.QueuedWorkload, now time.Time) (all []fit.Occupant) {
	for _, uid := range slices.Sorted(maps.Keys(w.takes)) {
		tier := int32(math.MaxInt32)
		switch end := workload.Deadline(pool[uid]); {
		case isStopping(pool[uid]):
			tier = fit.Leaving
		case asked.Preempting:
			continue
		case !end.IsZero():
			tier = int32(min(max(end.Unix()-now.Unix(), 0), math.MaxInt32-1))
		}
		all = append(all, fit.Occupant{Candidate: v1alpha1.Candidate{UID: uid, Tier: tier}, Takes: w.takes[uid]})
	}
	for _, c := range asked.Candidates {
		if takes := w.takes[c.UID]; takes != nil && !isStopping(pool[c.UID]) {
			all = append(all, fit.Occupant{Candidate: c, Takes: takes})
		}
	}
	return all
}
