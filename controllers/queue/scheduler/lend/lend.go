// Package lend says how much of each flavor a queue may take, when queues lend each other what they do
// not use. A rule about limits on borrowing or lending goes here. A queue with no cohort is a pool of one.
package lend

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// terms is what the specs say.
type terms struct {
	queues map[string]*limits
	// own is the cohort's own room, and shared is that with all that the queues would lend.
	own, shared flavor.Amounts
}

type limits struct {
	// index is the queue's place in a Book.
	index int
	quota flavor.Amounts
	// kept is the part of quota that is never lent.
	kept flavor.Amounts
	// ceiling has the slots in which borrowing is limited.
	ceiling flavor.Amounts
}

// Book is a pool's room, and what each queue takes of it.
type Book struct {
	*terms
	// used is by queue. Its values are replaced and never changed, so that clones can share them.
	used []flavor.Amounts
	// drawn is what the queues take of the shared room: all that they use beyond what they keep.
	drawn flavor.Amounts
}

// NewBook returns a pool's room with nothing taken. A negative amount, which its queue reports, counts as zero.
func NewBook(queues []*v1alpha1.ClusterQueue, own []v1alpha1.CohortFlavor) *Book {
	t := &terms{queues: map[string]*limits{}, own: flavor.Amounts{}, shared: flavor.Amounts{}}
	for _, f := range own {
		t.own.Add(amountsOf(f.Name, f.Quota))
	}
	t.shared.Add(t.own)
	for i, q := range queues {
		l := &limits{index: i, quota: flavor.Amounts{}, kept: flavor.Amounts{}, ceiling: flavor.Amounts{}}
		for _, f := range q.Spec.Flavors {
			l.quota.Add(amountsOf(f.Name, f.Quota))
			for s, limit := range amountsOf(f.Name, f.LendingLimit) {
				l.kept[s] = resources.Minus(l.quota[s], limit)
			}
			for s, limit := range amountsOf(f.Name, f.BorrowingLimit) {
				l.ceiling[s] = resources.Plus(l.quota[s], limit)
			}
		}
		t.queues[q.Name] = l
		t.shared.Add(l.quota.Beyond(l.kept))
	}
	return &Book{terms: t, used: make([]flavor.Amounts, len(queues)), drawn: flavor.Amounts{}}
}

func amountsOf(name string, list resources.List) flavor.Amounts {
	amounts := flavor.In(name, resources.Clamp(list))
	for s, amount := range amounts {
		amounts[s] = resources.Minus(amount, resource.Quantity{})
	}
	return amounts
}

// Clone returns a Book that changes apart from b.
func (b *Book) Clone() *Book { return &Book{b.terms, slices.Clone(b.used), maps.Clone(b.drawn)} }

// Take counts room as used by a queue, whether there is that much or not.
func (b *Book) Take(queue string, amounts flavor.Amounts) { b.change(queue, amounts, resources.Plus) }

// Return undoes Take.
func (b *Book) Return(queue string, amounts flavor.Amounts) {
	b.change(queue, amounts, resources.Minus)
}

func (b *Book) change(queue string, amounts flavor.Amounts, by func(a, b resource.Quantity) resource.Quantity) {
	if len(amounts) == 0 {
		return
	}
	l := b.queues[queue]
	used, kept := flavor.Amounts{}, l.kept
	maps.Copy(used, b.used[l.index])
	for s, amount := range amounts {
		others := resources.Minus(b.drawn[s], resources.Minus(used[s], kept[s]))
		used[s] = by(used[s], amount)
		b.drawn[s] = resources.Plus(others, resources.Minus(used[s], kept[s]))
	}
	b.used[l.index] = used
}

// Available returns what more a queue may take, by borrowing or not. It follows later changes to b.
func (b *Book) Available(queue string) flavor.Room {
	l := b.queues[queue]
	return flavor.RoomFunc(func(s flavor.Slot) resource.Quantity {
		if _, listed := l.quota[s]; !listed {
			return resource.Quantity{}
		}
		used := b.used[l.index][s]
		available := resources.Plus(resources.Minus(l.kept[s], used), resources.Minus(b.shared[s], b.drawn[s]))
		if ceiling, limited := l.ceiling[s]; limited {
			return resources.Min(available, resources.Minus(ceiling, used))
		}
		return available
	})
}

// Unused returns what a queue does not use of its own quota, whether that is lent or not.
func (b *Book) Unused(queue string) flavor.Room {
	l := b.queues[queue]
	return flavor.RoomFunc(func(s flavor.Slot) resource.Quantity { return resources.Minus(l.quota[s], b.used[l.index][s]) })
}

// Borrowed returns what a queue uses beyond its quota.
func (b *Book) Borrowed(queue string) flavor.Amounts {
	l := b.queues[queue]
	return b.used[l.index].Beyond(l.quota)
}

// Share returns the largest part of any shared resource that a queue borrows.
func (b *Book) Share(queue string) float64 { return Dominant(b.Borrowed(queue), b.shared) }

// Dominant returns the largest part of room that used makes up in any slot, from 0 to 1.
func Dominant(used flavor.Amounts, room flavor.Room) (share float64) {
	for s, amount := range used {
		if all := room.Of(s); all.Sign() > 0 {
			share = max(share, amount.AsApproximateFloat64()/all.AsApproximateFloat64())
		}
	}
	return min(share, 1)
}

// Lent returns, by queue, how much of its quota others use. Nobody borrows from one queue in particular, so
// this counts the cohort's own room first, and then the queues that have the most idle.
func (b *Book) Lent() map[string]flavor.Amounts {
	names, borrowed, lent := slices.Sorted(maps.Keys(b.queues)), flavor.Amounts{}, map[string]flavor.Amounts{}
	for _, name := range names {
		borrowed.Add(b.Borrowed(name))
		lent[name] = flavor.Amounts{}
	}
	for s, left := range borrowed.Beyond(b.own) {
		idle := map[string]resource.Quantity{}
		for name, l := range b.queues {
			idle[name] = resources.Min(b.Unused(name).Of(s), resources.Minus(l.quota[s], l.kept[s]))
		}
		slices.SortFunc(names, func(x, y string) int { return cmp.Or(new(idle[y]).Cmp(idle[x]), cmp.Compare(x, y)) })
		for _, name := range names {
			if part := resources.Min(left, idle[name]); part.Sign() > 0 {
				lent[name][s], left = part, resources.Minus(left, part)
			}
		}
	}
	return lent
}
