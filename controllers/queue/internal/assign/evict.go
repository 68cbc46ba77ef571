package assign

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// maxDrained bounds a step's writes while a queue drains.
const maxDrained = 256

// declinedPause is how long a Job that every worker has declined preempts nobody.
const declinedPause = 30 * time.Minute

// tier is the holders of one priority that may be preempted.
type tier struct {
	priority int32
	holders  []*holder
	takes    amounts
}

// review drains what is stopped, and sorts the rest into those that are leaving and those that could be made to.
func (p *plan) review(running []*holder) {
	tiers := map[int32]*tier{}
	for _, h := range running {
		leaving := workload.PhaseOf(h.QueuedWorkload) == v1alpha1.WorkloadStopping
		if why := p.drains(h.QueuedWorkload); why != "" && !leaving {
			if leaving = true; len(p.evictions) < maxDrained {
				p.evict(h, v1alpha1.EvictionQueueStopped, why)
			}
		}
		switch {
		case !p.reachable(h):
			// Nobody can stop its pods, so its room is not to be counted on.
		case leaving:
			p.soon.add(h.takes)
		default:
			t := tiers[h.Spec.Priority]
			if t == nil {
				t = &tier{priority: h.Spec.Priority, takes: amounts{}}
				tiers[t.priority] = t
			}
			t.holders = append(t.holders, h)
			t.takes.add(h.takes)
		}
	}
	p.tiers = slices.SortedFunc(maps.Values(tiers), func(a, b *tier) int { return cmp.Compare(a.priority, b.priority) })
}

// drains says which queue wants a Workload stopped, if either does.
func (p *plan) drains(w *v1alpha1.QueuedWorkload) string {
	if p.Queue.Spec.StopPolicy == v1alpha1.StopHoldAndDrain {
		return fmt.Sprintf("ClusterQueue %q has stopPolicy HoldAndDrain", p.Queue.Name)
	}
	if local := p.localQueue(w); local != nil && local.Spec.StopPolicy == v1alpha1.StopHoldAndDrain {
		return fmt.Sprintf("LocalQueue %q has stopPolicy HoldAndDrain", local.Name)
	}
	return ""
}

// reachable reports whether an eviction of h would end its assignment.
func (p *plan) reachable(h *holder) bool {
	if h.assignment.Cluster == nil {
		// Nobody stops the pods that a deleted Job has left running.
		return h.DeletionTimestamp == nil || h.assignment.Problem == ""
	}
	if !h.assignment.Charged {
		return true
	}
	w := p.byUID[h.assignment.Cluster.UID]
	return w != nil && w.active
}

func (p *plan) evict(h *holder, reason, message string) {
	w := h.DeepCopy()
	workload.Evict(w, reason, message)
	p.evictions = append(p.evictions, w)
}

// preemptFor holds room for c, if it fits once the evictions under way have ended, or would with
// more. It goes no higher in priority than it must. Nothing is remembered: the next step finds the
// same evictions under way, and holds the room again. No Job is stopped for one that its
// ClusterQuotas would then keep waiting, or that a worker may decline again.
func (p *plan) preemptFor(c *candidate) bool {
	if p.Queue.Spec.Preemption.WithinQueue != v1alpha1.PreemptLowerPriority || p.lacksWorker(c) {
		return false
	}
	room, tiers := maps.Clone(p.soon), 0
	chosen, found := c.find(room)
	for ; !found; tiers++ {
		if tiers == len(p.tiers) || p.tiers[tiers].priority >= c.Spec.Priority {
			return false
		}
		room.add(p.tiers[tiers].takes)
		chosen, found = c.find(room)
	}

	if wait := c.Status.QuotaWait; tiers > 0 && !p.onHub() && (wait == nil || !wait.Preempting) {
		w, next := c.DeepCopy(), &v1alpha1.QuotaWait{Preempting: true, Flavors: v1alpha1.FlavorsOf(c.entry(chosen).PodSets)}
		if wait != nil {
			next.FullFlavors = wait.FullFlavors
		}
		workload.WaitForQuota(w, next)
		p.preemptors = append(p.preemptors, w)
		return false
	}

	need := chosen.need()
	for _, h := range victims(p.tiers[:tiers], p.soon, need) {
		// The preemptor may be another tenant's, so it is not named.
		p.evict(h, v1alpha1.EvictionPreempted, fmt.Sprintf("ClusterQueue %q needs the room for a Job of priority %d", p.Queue.Name, c.Spec.Priority))
		p.soon.add(h.takes)
		t := p.tiers[slices.IndexFunc(p.tiers, func(t *tier) bool { return t.priority == h.Spec.Priority })]
		t.takes.subtract(h.takes)
		t.holders = slices.DeleteFunc(t.holders, func(other *holder) bool { return other == h })
	}
	p.soon.subtract(need)
	return true
}

// lacksWorker reports whether every worker has lately declined c, and so probably would again.
func (p *plan) lacksWorker(c *candidate) bool {
	if c.Status.Declined == "" || c.Status.NotBefore == nil {
		return false
	}
	left := declinedPause - p.Now.Sub(c.Status.NotBefore.Time)
	if left > 0 {
		p.backoffEnds = min(cmp.Or(p.backoffEnds, left), left)
	}
	return left > 0
}

// victims returns holders whose room, added to room, covers need, and of which none could be spared.
// It takes the lowest priority first, then those that free the most of what is lacking, then those
// that have run for the shortest time.
func victims(tiers []*tier, room, need amounts) []*holder {
	lacking := maps.Clone(need)
	lacking.subtract(room)
	relief := map[*holder]float64{}
	var useful []*holder
	for _, t := range tiers {
		for _, h := range t.holders {
			for s, amount := range h.takes {
				if _, needed := need[s]; !needed {
					continue
				}
				if lack := lacking[s]; lack.Sign() > 0 {
					freed := resources.Min(amount, lack)
					relief[h] = max(relief[h], freed.AsApproximateFloat64()/lack.AsApproximateFloat64())
				}
			}
			if relief[h] > 0 {
				useful = append(useful, h)
			}
		}
	}
	slices.SortFunc(useful, func(a, b *holder) int {
		return cmp.Or(cmp.Compare(a.Spec.Priority, b.Spec.Priority), cmp.Compare(relief[b], relief[a]),
			b.assignment.Time.Compare(a.assignment.Time.Time), workload.Compare(b.QueuedWorkload, a.QueuedWorkload))
	})

	room = maps.Clone(room)
	taken := 0
	for ; taken < len(useful) && !room.covers(need); taken++ {
		room.add(useful[taken].takes)
	}
	var chosen []*holder
	for _, h := range slices.Backward(useful[:taken]) {
		if room.subtract(h.takes); !room.covers(need) {
			room.add(h.takes)
			chosen = append(chosen, h)
		}
	}
	return chosen
}
