// Package preempt chooses the running Workloads to evict, so that one of a higher priority fits. A rule
// about who may be evicted, or who goes first, goes here.
package preempt

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Holder is an assigned Workload that could be preempted, and the room that this would free.
type Holder struct {
	*v1alpha1.QueuedWorkload
	Takes flavor.Amounts
}

// Tiers is holders, grouped by rising priority.
type Tiers []*tier

type tier struct {
	priority int32
	holders  []*Holder
	takes    flavor.Amounts
}

func (ts Tiers) index(priority int32) (int, bool) {
	return slices.BinarySearchFunc(ts, priority, func(t *tier, p int32) int { return cmp.Compare(t.priority, p) })
}

// Add makes h a possible victim.
func (ts *Tiers) Add(h *Holder) {
	i, found := ts.index(h.Spec.Priority)
	if !found {
		*ts = slices.Insert(*ts, i, &tier{priority: h.Spec.Priority, takes: flavor.Amounts{}})
	}
	t := (*ts)[i]
	t.holders = append(t.holders, h)
	t.takes.Add(h.Takes)
}

// Remove takes out a victim, so that no other preemptor counts on its room.
func (ts Tiers) Remove(h *Holder) {
	i, _ := ts.index(h.Spec.Priority)
	ts[i].takes.Subtract(h.Takes)
	ts[i].holders = slices.DeleteFunc(ts[i].holders, func(other *Holder) bool { return other == h })
}

// Needed returns the fewest of the lowest tiers, all below priority, with whose room find succeeds, and its choice.
func (ts Tiers) Needed(priority int32, room flavor.Amounts, find func(...flavor.Amounts) (flavor.Choice, bool)) (Tiers, flavor.Choice, bool) {
	room = maps.Clone(room)
	for n := 0; ; n++ {
		if chosen, found := find(room); found || n == len(ts) || ts[n].priority >= priority {
			return ts[:n], chosen, found
		}
		room.Add(ts[n].takes)
	}
}

// Victims returns holders whose room, added to room, covers need, and of which none could be spared.
// It takes the lowest priority first, then those that free the most of what is lacking, then those
// that have run for the shortest time.
func (ts Tiers) Victims(room, need flavor.Amounts) []*Holder {
	lacking := maps.Clone(need)
	lacking.Subtract(room)
	relief := map[*Holder]float64{}
	var useful []*Holder
	for _, t := range ts {
		for _, h := range t.holders {
			for s, amount := range h.Takes {
				_, needed := need[s]
				if lack := lacking[s]; needed && lack.Sign() > 0 {
					freed := resources.Min(amount, lack)
					relief[h] = max(relief[h], freed.AsApproximateFloat64()/lack.AsApproximateFloat64())
				}
			}
			if relief[h] > 0 {
				useful = append(useful, h)
			}
		}
	}
	slices.SortFunc(useful, func(a, b *Holder) int {
		return cmp.Or(cmp.Compare(a.Spec.Priority, b.Spec.Priority), cmp.Compare(relief[b], relief[a]),
			b.Status.Assignment.Time.Compare(a.Status.Assignment.Time.Time), workload.Compare(b.QueuedWorkload, a.QueuedWorkload))
	})

	room = maps.Clone(room)
	taken := 0
	for ; taken < len(useful) && !room.Covers(need); taken++ {
		room.Add(useful[taken].Takes)
	}
	var chosen []*Holder
	for _, h := range slices.Backward(useful[:taken]) {
		if room.Subtract(h.Takes); !room.Covers(need) {
			room.Add(h.Takes)
			chosen = append(chosen, h)
		}
	}
	return chosen
}
