// Package preempt says which running Workloads may be evicted for a waiting one, and picks those that
// free the quota that it lacks. A rule about who may be evicted, or who goes first, goes here. Which of
// them must go to free nodes is for their worker's owner to say.
//
// There are two reasons to evict: a higher priority in the same queue, and a Job that ends within its
// queue's quota and takes back what others have borrowed.
package preempt

import (
	"cmp"
	"slices"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/lend"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Holder is an assigned Workload that could be evicted, and the room that this would free.
type Holder struct {
	*v1alpha1.QueuedWorkload
	Takes flavor.Amounts
}

// Field is a pool's running Workloads.
type Field struct {
	// Holders is by queue.
	Holders map[string][]*Holder
	// Staying counts those that are not stopping. Soon adds what is held for earlier preemptors.
	Staying, Soon *lend.Book
	// Score is a queue's recent use for its weight.
	Score func(queue string) float64
}

// Evict takes a holder out of the field, and counts its room as coming.
func (f *Field) Evict(h *Holder) {
	queue := h.Spec.ClusterQueue
	f.Holders[queue] = slices.DeleteFunc(f.Holders[queue], func(other *Holder) bool { return other == h })
	f.Staying.Return(queue, h.Takes)
	f.Soon.Return(queue, h.Takes)
}

// Claim is a waiting Workload's need for room.
type Claim struct {
	*v1alpha1.QueuedWorkload
	Policy v1alpha1.Preemption
	Need   flavor.Amounts
	// Tenant is nil unless the Job must also make room in its ClusterQuotas.
	Tenant *Tenant
}

// Tenant is a Job's standing with its ClusterQuotas. Each slot is a key of one of those.
type Tenant struct {
	Lacks flavor.Amounts
	// Cost returns what a holder is charged.
	Cost func(*v1alpha1.QueuedWorkload) flavor.Amounts
}

// Outranks reports whether w may evict another Job of its own queue.
func Outranks(w, other *v1alpha1.QueuedWorkload, policy v1alpha1.PreemptionPolicy) bool {
	switch policy {
	case v1alpha1.PreemptLowerPriority:
		return w.Spec.Priority > other.Spec.Priority
	case v1alpha1.PreemptLowerOrNewerEqualPriority:
		return workload.RankOf(w).Compare(workload.RankOf(other)) < 0
	}
	return false
}

func (c *Claim) reclaims(h *Holder) bool {
	return c.Policy.Reclaim == v1alpha1.ReclaimAny || c.Policy.Reclaim == v1alpha1.ReclaimLowerPriority && c.Spec.Priority > h.Spec.Priority
}

// Suspect is a holder that a claim may evict.
type Suspect struct {
	*Holder
	// Tier is what that costs: any number from lower tiers go before one from a higher.
	Tier int32
	// Borrower means that it is another queue's.
	Borrower bool
	score    float64
}

// Case is a claim, and the holders that it may evict.
type Case struct {
	Claim
	field *Field
	// Suspects is in the reverse of the order in which they would be admitted.
	Suspects []*Suspect
	// entitled means that the Job is within its queue's quota as that stands.
	entitled bool
	// borrowed is by queue, in the slots that the Job needs.
	borrowed map[string]flavor.Amounts
}

// Open returns a claim's case, or false if no evictions that it is allowed would give it its quota.
func (f *Field) Open(claim Claim) (*Case, bool) {
	own := claim.Spec.ClusterQueue
	c := &Case{Claim: claim, field: f, entitled: claim.Need.Within(f.Soon.Unused(own)), borrowed: map[string]flavor.Amounts{}}
	left := f.Soon.Clone()
	for _, h := range f.Holders[own] {
		if Outranks(claim.QueuedWorkload, h.QueuedWorkload, claim.Policy.WithinQueue) {
			c.Suspects = append(c.Suspects, &Suspect{Holder: h})
			left.Return(own, h.Takes)
		}
	}
	if claim.Need.Within(left.Unused(own)) {
		for queue, holders := range f.Holders {
			if queue != own {
				c.addBorrowers(queue, holders)
			}
		}
	}
	c.rank()
	_, possible := c.Victims(nil)
	return c, possible
}

func (c *Case) addBorrowers(queue string, holders []*Holder) {
	borrowed := flavor.Amounts{}
	for s, amount := range c.field.Staying.Borrowed(queue) {
		if _, needed := c.Need[s]; needed {
			borrowed[s] = amount
		}
	}
	if len(borrowed) == 0 {
		return
	}
	c.borrowed[queue] = borrowed
	score := c.field.Score(queue)
	for _, h := range holders {
		if c.reclaims(h) && relief(h.Takes, borrowed) > 0 {
			c.Suspects = append(c.Suspects, &Suspect{Holder: h, Borrower: true, score: score})
		}
	}
}

// rank puts borrowers first, unless the Job's own queue must shrink anyway. Then come the queue that has used the
// most for its weight, the lowest priority, and the Job that has run for the shortest time.
func (c *Case) rank() {
	class := func(s *Suspect) int {
		if s.Borrower == c.entitled {
			return 0
		}
		return 1
	}
	byTier := func(a, b *Suspect) int {
		return cmp.Or(class(a)-class(b), cmp.Compare(b.score, a.score), cmp.Compare(a.Spec.Priority, b.Spec.Priority))
	}
	slices.SortFunc(c.Suspects, func(a, b *Suspect) int {
		return cmp.Or(byTier(a, b), b.Status.Assignment.Time.Compare(a.Status.Assignment.Time.Time), workload.Compare(b.QueuedWorkload, a.QueuedWorkload))
	})
	for i := 1; i < len(c.Suspects); i++ {
		if c.Suspects[i].Tier = c.Suspects[i-1].Tier; byTier(c.Suspects[i-1], c.Suspects[i]) != 0 {
			c.Suspects[i].Tier++
		}
	}
}
