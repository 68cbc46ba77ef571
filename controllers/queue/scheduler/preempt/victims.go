package preempt

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/lend"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Victims returns the suspects that must go to free nodes, and as few more as give the Job its quota. It
// fails if there are not enough, or if a queue would lose a Job after it has given back what it borrows.
func (c *Case) Victims(forNodes []*Suspect) ([]*Suspect, bool) {
	if !c.entitled && !slices.ContainsFunc(forNodes, func(s *Suspect) bool { return s.Borrower }) {
		// Among its own Jobs, it may go on borrowing.
		if victims, found := c.newTrial(false).run(forNodes); found {
			return victims, true
		}
	}
	return c.newTrial(true).run(forNodes)
}

// trial is a case with some victims taken out.
type trial struct {
	*Case
	// reclaiming lets borrowers be victims, and has the Job end within its queue's quota.
	reclaiming bool
	book       *lend.Book
	// freed is in the slots of the Job's tenant.
	freed   flavor.Amounts
	victims []*Suspect
}

func (c *Case) newTrial(reclaiming bool) *trial {
	return &trial{Case: c, reclaiming: reclaiming, book: c.field.Soon.Clone(), freed: flavor.Amounts{}}
}

// run takes the lowest tier first, then those that free the most of what is lacking. It then spares any whose
// room turns out not to be needed.
func (t *trial) run(forNodes []*Suspect) ([]*Suspect, bool) {
	for _, s := range forNodes {
		if s.Borrower && !t.stillBorrows(s, t.Need) {
			return nil, false
		}
		t.take(s)
	}
	gap, reliefs := t.gap(), map[*Suspect]float64{}
	if gap.closed() {
		return t.victims, true
	}
	var useful []*Suspect
	for _, s := range t.Suspects {
		if reliefs[s] = t.relief(s, gap); reliefs[s] > 0 && !slices.Contains(forNodes, s) {
			useful = append(useful, s)
		}
	}
	slices.SortStableFunc(useful, func(a, b *Suspect) int {
		return cmp.Or(cmp.Compare(a.Tier, b.Tier), cmp.Compare(reliefs[b], reliefs[a]))
	})
	for _, s := range useful {
		if t.relief(s, gap) > 0 && (!s.Borrower || t.stillBorrows(s, gap.pool)) {
			t.take(s)
			gap = t.gap()
		}
	}
	if !gap.closed() {
		return nil, false
	}
	for i := len(t.victims) - 1; i >= len(forNodes); i-- {
		s := t.victims[i]
		if t.spare(i); !t.gap().closed() {
			t.take(s)
		}
	}
	return t.victims, true
}

func (t *trial) take(s *Suspect) {
	t.victims = append(t.victims, s)
	if t.book.Return(s.Spec.ClusterQueue, s.Takes); t.Tenant != nil {
		t.freed.Add(t.Tenant.Cost(s.QueuedWorkload))
	}
}

func (t *trial) spare(i int) {
	s := t.victims[i]
	t.victims = slices.Delete(t.victims, i, i+1)
	if t.book.Take(s.Spec.ClusterQueue, s.Takes); t.Tenant != nil {
		t.freed.Subtract(t.Tenant.Cost(s.QueuedWorkload))
	}
}

// gap is what the Job still lacks: in the pool, of its queue's own quota, and in its ClusterQuotas.
type gap struct{ pool, own, tenant flavor.Amounts }

func (g gap) closed() bool { return len(g.pool)+len(g.own)+len(g.tenant) == 0 }

func (t *trial) gap() (g gap) {
	if g.pool = t.Need.Beyond(t.book.Available(t.Spec.ClusterQueue)); t.reclaiming {
		g.own = t.Need.Beyond(t.book.Unused(t.Spec.ClusterQueue))
	}
	if t.Tenant != nil {
		g.tenant = t.Tenant.Lacks.Beyond(t.freed)
	}
	return g
}

func (t *trial) relief(s *Suspect, g gap) float64 {
	switch {
	case s.Borrower && !t.reclaiming:
		return 0
	case s.Borrower:
		return relief(s.Takes, g.pool)
	case len(g.tenant) > 0:
		return relief(s.Takes, g.pool) + relief(s.Takes, g.own) + relief(t.Tenant.Cost(s.QueuedWorkload), g.tenant)
	}
	return relief(s.Takes, g.pool) + relief(s.Takes, g.own)
}

// relief returns the largest part of any lack that takes would make up for.
func relief(takes, lacking flavor.Amounts) (most float64) {
	for s, lack := range lacking {
		freed := resources.Min(takes[s], lack)
		most = max(most, freed.AsApproximateFloat64()/lack.AsApproximateFloat64())
	}
	return most
}

// stillBorrows reports whether s's queue would borrow in one of the slots before each of its evictions, if the
// largest came last.
func (t *trial) stillBorrows(s *Suspect, slots flavor.Amounts) bool {
	queue := s.Spec.ClusterQueue
	for slot := range slots {
		largest := s.Takes[slot]
		if largest.IsZero() {
			continue
		}
		var before resource.Quantity
		for _, other := range t.victims {
			if amount := other.Takes[slot]; other.Spec.ClusterQueue == queue {
				if resources.Less(largest, amount) {
					largest, amount = amount, largest
				}
				before = resources.Plus(before, amount)
			}
		}
		if resources.Less(before, t.borrowed[queue][slot]) {
			return true
		}
	}
	return false
}
