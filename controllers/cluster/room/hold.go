package room

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// hold is the room that is being cleared for a waiting Workload.
type hold struct {
	workload *v1alpha1.QueuedWorkload
	// nodes is by name. It is empty in a hold that was taken over from another owner, until that is planned.
	nodes map[string]fit.Amounts
	// plan is nil if there is a refusal, or neither has been worked out.
	plan    *v1alpha1.HoldPlan
	refusal error
}

func (h *hold) request() *v1alpha1.Hold { return h.workload.Status.Hold }

func (h *hold) until() time.Time {
	if h.plan == nil || h.plan.Until == nil {
		return time.Time{}
	}
	return h.plan.Until.Time
}

func (h *hold) waitsFor() []types.UID {
	if h.plan == nil {
		return nil
	}
	return h.plan.WaitsFor
}

// serves reports whether w still asks for what the hold was planned for.
func (h *hold) serves(w *v1alpha1.QueuedWorkload) bool {
	asked := w.Status.Hold
	return w.Spec.SpecHash == h.workload.Spec.SpecHash && asked.Preempting == h.request().Preempting && equality.Semantic.DeepEqual(asked.PodSets, h.request().PodSets)
}

// Hold keeps nodes for a Workload that asks for some, for as long as it does, and returns what they wait for.
// The plan is nil if the Workload no longer asks as it did.
func (a *Arbiter) Hold(w *v1alpha1.QueuedWorkload) (*v1alpha1.HoldPlan, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.view == nil && !a.refresh() {
		return nil, ErrNotListed
	}
	if a.holds[w.UID] == nil {
		a.holds[w.UID] = &hold{workload: w, plan: w.Status.Hold.Plan}
	}
	if !a.refresh() {
		return nil, ErrNotListed
	}
	if h := a.holds[w.UID]; h != nil && h.workload.ResourceVersion == w.ResourceVersion {
		return h.plan.DeepCopy(), h.refusal
	}
	return nil, nil
}

// followHolds drops the holds that are no longer asked for, and takes over those that another owner answered.
func (a *Arbiter) followHolds(workloads []*v1alpha1.QueuedWorkload) {
	known := a.holds
	a.holds = make(map[types.UID]*hold, len(known))
	for _, w := range workloads {
		if workload.HeldCluster(w) != a.name || w.DeletionTimestamp != nil || w.Reserving() && a.claimOf(w) != nil {
			continue
		}
		switch h := known[w.UID]; {
		case h != nil && h.serves(w):
			h.workload, a.holds[w.UID] = w, h
		case h != nil:
			a.holds[w.UID] = &hold{workload: w}
		case w.Status.Hold.Plan != nil:
			a.holds[w.UID] = &hold{workload: w, plan: w.Status.Hold.Plan}
		}
	}
}

// planHolds brings each plan up to date. Those that outrank fewer come later, and so see what was taken from them.
func (a *Arbiter) planHolds() {
	holds := slices.SortedFunc(maps.Values(a.holds), func(x, y *hold) int {
		return cmp.Or(cmp.Compare(len(y.request().Outranks), len(x.request().Outranks)),
			x.workload.Spec.Created.Compare(y.workload.Spec.Created.Time), cmp.Compare(x.workload.UID, y.workload.UID))
	})
	for _, h := range holds {
		before := *h
		a.plan(h)
		a.view.release(h.workload.UID, &before)
		a.view.hold(h.workload.UID, h)
		if h.refusal != nil && before.refusal == nil || !equality.Semantic.DeepEqual(h.plan, before.plan) {
			a.wake(client.ObjectKeyFromObject(h.workload))
			a.changed.Raise()
		}
	}
}

// plan keeps to the nodes that the hold has and those that have come free, unless they will no longer do.
func (a *Arbiter) plan(h *hold) {
	v := a.view
	if v.takesAll() {
		h.nodes, h.plan, h.refusal = nil, &v1alpha1.HoldPlan{}, nil
		return
	}
	job := fit.JobOf(h.workload, h.request().PodSets, h.request().Outranks)
	job.RunTime = 0 // When it will start is not known, so it cannot count on room that is lent until some time.
	if h.plan != nil && a.clear(h, job, a.nearby(h, job)) || a.clear(h, job, func(int) bool { return true }) {
		return
	}
	needs := "needs more"
	if _, short := v.Place(job, v.made); short != nil {
		needs = short.Needs()
	}
	h.nodes, h.plan = nil, nil
	h.refusal = fmt.Errorf("%s; %s would not have that even without the Jobs that could make way", needs, a.name)
}

// nearby selects the nodes that the hold has or waits on, and those with room for one of its pods.
func (a *Arbiter) nearby(h *hold, job fit.Job) func(node int) bool {
	awaited := sets.New[int]()
	for _, uid := range h.waitsFor() {
		if c := a.claims[uid]; c != nil && h.nodes == nil {
			for _, t := range c.takes {
				awaited.Insert(t.node)
			}
		}
	}
	return func(i int) bool {
		n := &a.view.Nodes[i]
		return h.nodes[n.Name] != nil || awaited.Has(i) || slices.ContainsFunc(job.PodSets, func(s fit.PodSet) bool { return n.Free.Holds(s.Requests) > 0 })
	}
}

// clear plans the hold on the selected nodes, and leaves it as it is if they will not do.
func (a *Arbiter) clear(h *hold, job fit.Job, selected func(node int) bool) bool {
	var room fit.Room
	// clearable gives the index in room of each node of the view whose Jobs the hold may wait for.
	clearable := map[int]int{}
	for i, n := range a.view.Nodes {
		if !selected(i) {
			continue
		}
		// The holds on one node are all served together. So one that only waits keeps off another's nodes,
		// where it would delay a Job whose victims have already gone.
		taken := slices.ContainsFunc(n.Held, func(held fit.Held) bool { return !job.Passes(held, a.view.made) })
		if h.request().Preempting || h.nodes[n.Name] != nil || !taken {
			clearable[i] = len(room.Nodes)
		}
		room.Nodes = append(room.Nodes, n)
	}
	plan, victims, ok := room.Clear(job, a.view.made, a.occupants(h, clearable), h.request().Borrowed)
	if !ok {
		return false
	}
	h.nodes, h.plan, h.refusal = map[string]fit.Amounts{}, a.planFor(h, victims), nil
	for _, part := range plan.Parts {
		h.nodes[room.Nodes[part.Node].Name] = part.Takes
	}
	return true
}

func (a *Arbiter) planFor(h *hold, victims []*fit.Occupant) *v1alpha1.HoldPlan {
	plan := &v1alpha1.HoldPlan{}
	var last time.Time
	bounded := !h.request().Preempting
	for _, o := range victims {
		c := a.claims[o.UID]
		if c.ended.IsZero() {
			plan.WaitsFor = append(plan.WaitsFor, o.UID)
		}
		if deadline := workload.Deadline(c.workload); !c.stopping() {
			if bounded = bounded && !deadline.IsZero(); deadline.After(last) {
				last = deadline
			}
		}
	}
	slices.Sort(plan.WaitsFor)
	plan.WaitsFor = plan.WaitsFor[:min(len(plan.WaitsFor), v1alpha1.MaxCandidates)]
	if bounded && !last.IsZero() {
		plan.Until = new(metav1.NewTime(last))
	}
	return plan
}

// occupants returns the Jobs on the clearable nodes that may make way for a hold, those that should go first first.
func (a *Arbiter) occupants(h *hold, clearable map[int]int) []fit.Occupant {
	asked := h.request()
	ranks := make(map[types.UID]int, len(asked.Candidates))
	for i, candidate := range asked.Candidates {
		ranks[candidate.UID] = i + 1
	}
	// Victims stay chosen, as they may be evicted at any moment.
	chosen := sets.New[types.UID]()
	for _, other := range a.holds {
		if request := other.request(); request.Preempting && len(other.waitsFor()) > 0 {
			awaited := sets.New(other.waitsFor()...)
			for _, candidate := range request.Candidates {
				if awaited.Has(candidate.UID) {
					chosen.Insert(candidate.UID)
				}
			}
		}
	}

	var occupants []fit.Occupant
	for uid, c := range a.claims {
		o := fit.Occupant{Candidate: v1alpha1.Candidate{UID: uid, Tier: fit.Leaving}}
		switch rank := ranks[uid]; {
		case c.stuck && c.stopping():
			continue
		case c.stopping():
		case !asked.Preempting:
			o.Tier = tierOf(workload.Deadline(c.workload), a.view.made)
		case rank > 0:
			if o.Candidate = asked.Candidates[rank-1]; chosen.Has(uid) {
				o.Tier = fit.Leaving
			}
		case !chosen.Has(uid):
			continue
		}
		if o.Takes = c.takesOn(clearable); o.Takes != nil {
			occupants = append(occupants, o)
		}
	}
	slices.SortFunc(occupants, func(x, y fit.Occupant) int {
		return cmp.Or(cmp.Compare(ranks[x.UID], ranks[y.UID]), byAcceptance(a.claims[x.UID], a.claims[y.UID]))
	})
	return occupants
}

// takesOn sums the claim's room on some nodes, under the indexes that those are mapped to. It is nil if there is none.
func (c *claim) takesOn(nodes map[int]int) (takes map[int]fit.Amounts) {
	for _, t := range c.takes {
		if i, ok := nodes[t.node]; ok {
			if takes == nil {
				takes = map[int]fit.Amounts{}
			}
			if takes[i] == nil {
				takes[i] = fit.Amounts{}
			}
			takes[i].Add(t.amounts, t.times)
		}
	}
	return takes
}

// tierOf is the seconds until a deadline, and highest without one.
func tierOf(deadline, now time.Time) int32 {
	if deadline.IsZero() {
		return math.MaxInt32
	}
	return int32(min(max(deadline.Unix()-now.Unix(), 0), math.MaxInt32-1))
}
