package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/lend"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/preempt"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// reservation is quota that is held for the first blocked Job of a flavor.
type reservation struct {
	queue string
	need  flavor.Amounts
	// start is when the Job will have its room at the latest, or zero if that cannot be told.
	start time.Time
	// book is the pool as it will be then, with the Job in it.
	book *lend.Book
	// contested means that the Job would borrow, as other queues' would. Its own queue then borrows nothing for later
	// Jobs, whose use could keep it from ever coming first.
	contested bool
}

// passedBy reports whether w, admitted now, would have ended by the start.
func (r *reservation) passedBy(w *v1alpha1.QueuedWorkload, now time.Time) bool {
	end := workload.DeadlineFrom(w, now)
	return !end.IsZero() && !end.After(r.start)
}

// roomFor returns the quota that a Job may take now.
func (p *pass) roomFor(c *contender) flavor.Room {
	name := c.queue.Name
	free := flavor.Least(p.taken.Available(name), p.field.Soon.Available(name))
	return flavor.RoomFunc(func(s flavor.Slot) resource.Quantity {
		room, own := free.Of(s), p.field.Soon.Unused(name).Of(s)
		for _, r := range p.reservations {
			if room.Sign() <= 0 {
				break
			}
			if _, needed := r.need[s]; !needed {
				continue
			}
			switch passes := r.passedBy(c.QueuedWorkload, p.Now); {
			case passes && r.queue == name && r.contested:
				room = resources.Min(room, own)
			case passes:
			case r.queue == name:
				room = resources.Min(room, r.book.Available(name).Of(s))
			case resources.Less(own, room): // Another queue's only keeps it from borrowing.
				room = resources.Min(room, flavor.Most(r.book.Available(name), p.field.Soon.Unused(name)).Of(s))
			}
		}
		return room
	})
}

func (c *contender) holdFrom() time.Time {
	return c.Spec.Created.Add(control.DurationOr(c.queue.Spec.Backfill.HoldAfter, v1alpha1.DefaultHoldAfter))
}

// due reports whether a Job has waited long enough for room to be held.
func (p *pass) due(c *contender) bool {
	return c.queue.Spec.QueueingStrategy == v1alpha1.Backfill && !c.holdFrom().After(p.Now)
}

// reserve holds room for a Job, if it is the first to be blocked in its flavors and has waited long enough. It asks for
// nodes only if it has its quota or will get that with them, or a team at its limit could keep nodes idle.
func (p *pass) reserve(c *contender) bool {
	q, hold := c.queue, c.Status.Hold
	options, room := c.open.Keep(func(_, flavor string) bool { return !q.claimed.Has(flavor) }), q.most
	if p.withinQuota {
		room = p.ownRoom(q)
	}
	chosen, found := c.held(options, room)
	hasQuota := found
	if !found {
		hold = nil
		chosen, hasQuota = c.Could(options, flavor.Least(room, p.roomFor(c)), nil)
	}
	if !hasQuota {
		chosen, found = c.Could(options, room, nil)
	}
	if !found && !hasQuota || c.Lacks(chosen) {
		return false
	}
	if q.claimed.Insert(chosen.Names()...); p.pending(c.holdFrom()) {
		return false
	}

	if hold == nil {
		hold = c.Backfill(chosen)
		if !hasQuota && hold != nil {
			if hasQuota = p.Cohort == nil && !c.FitsNow(chosen) && c.BringsQuota(hold, chosen, p.roomFor(c)); !hasQuota {
				hold = nil
			}
		}
		p.setHold(c.QueuedWorkload, hold)
	}
	if hold != nil && hold.Plan == nil {
		p.awaitPlan(c, hold, chosen)
	}
	r := p.reservationFor(q.Name, chosen.Need(), hold, hasQuota)
	p.reserved().Take(r.queue, r.need)
	p.reservations = append(p.reservations, r)
	return true
}

// probe asks again for nodes for a Job that every worker has refused. No quota is held for it until one has planned them.
func (p *pass) probe(c *contender, chosen flavor.Choice) bool {
	if hold := c.Status.Hold; hold != nil {
		return hold.Plan == nil
	}
	hold := c.Backfill(chosen)
	p.setHold(c.QueuedWorkload, hold)
	return hold != nil
}

// held returns the flavors of the Job's hold, if it has one that is still of use.
func (c *contender) held(options flavor.Options, room flavor.Room) (flavor.Choice, bool) {
	if c.Status.Hold == nil {
		return nil, false
	}
	flavors := v1alpha1.FlavorsOf(c.Status.Hold.PodSets)
	return c.Could(options.Keep(func(podSet, flavor string) bool { return flavors[podSet] == flavor }), room, c.KeepsHold)
}

// awaitPlan keeps later Jobs from a Job's flavors for the moment in which its worker's owner does not know of its hold.
func (p *pass) awaitPlan(c *contender, hold *v1alpha1.Hold, chosen flavor.Choice) {
	if p.unanswered++; p.due(c) && p.pending(hold.Time.Add(planExpected)) {
		c.queue.block(chosen.Names(), "needs room that is being held for an earlier Job")
	}
}

// reservationFor works out when a Job can start, by the run times of those that it waits for.
func (p *pass) reservationFor(queue string, need flavor.Amounts, hold *v1alpha1.Hold, lacksNodes bool) *reservation {
	r := &reservation{queue: queue, need: need, book: p.reserved().Clone()}
	r.contested = !p.withinQuota && (len(p.borrowers) > 1 || len(p.borrowers) == 1 && !p.borrowers.Has(queue))
	plan := &v1alpha1.HoldPlan{}
	if hold != nil && hold.Plan != nil {
		plan = hold.Plan
	}
	if lacksNodes && plan.Until == nil || !r.schedule(p.byDeadline(), plan) {
		// Whenever that is, the Jobs on its nodes will have ended.
		for _, uid := range plan.WaitsFor {
			if h := p.running[uid]; h != nil {
				r.book.Return(h.Spec.ClusterQueue, h.Takes)
			}
		}
	}
	r.book.Take(queue, need)
	return r
}

// reserved returns field.Soon with what the reservations need.
func (p *pass) reserved() *lend.Book {
	if p.withReservations == nil {
		p.withReservations = p.field.Soon.Clone()
		for _, r := range p.reservations {
			p.withReservations.Take(r.queue, r.need)
		}
	}
	return p.withReservations
}

// schedule sets the start to the first deadline by which the Job has both its nodes and its quota, if there is one.
func (r *reservation) schedule(timed []*preempt.Holder, plan *v1alpha1.HoldPlan) bool {
	book, start := r.book, time.Time{}
	if len(timed) > 0 {
		book = book.Clone()
	}
	if plan.Until != nil {
		start = plan.Until.Time
	}
	for _, h := range timed {
		if end := workload.Deadline(h.QueuedWorkload); end.After(start) {
			if r.need.Within(book.Available(r.queue)) {
				break
			}
			start = end
		}
		book.Return(h.Spec.ClusterQueue, h.Takes)
	}
	if !r.need.Within(book.Available(r.queue)) {
		return false
	}
	r.book, r.start = book, start
	return true
}

// byDeadline returns the running Jobs that have one, the soonest first.
func (p *pass) byDeadline() []*preempt.Holder {
	if p.timed == nil {
		p.timed = slices.AppendSeq([]*preempt.Holder{}, maps.Values(p.running))
		p.timed = slices.DeleteFunc(p.timed, func(h *preempt.Holder) bool { return h.Spec.MaxRunTime == nil })
		slices.SortFunc(p.timed, func(a, b *preempt.Holder) int {
			return cmp.Or(workload.Deadline(a.QueuedWorkload).Compare(workload.Deadline(b.QueuedWorkload)), cmp.Compare(a.UID, b.UID))
		})
	}
	return p.timed
}
