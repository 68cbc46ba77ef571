package scheduler

import (
	"fmt"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/preempt"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Preemption takes several steps, and a Workload's hold carries it from one to the next:
//
//  1. preempt picks the flavors and the worker, and lists who may be evicted there.
//  2. The worker's owner plans nodes, and names the Jobs that are on them.
//  3. pursue has the Job's ClusterQuotas hold room for it.
//  4. pursue evicts those Jobs, and any more that its quota needs. It then keeps the room until the Job is admitted.

const (
	// maxUnanswered bounds the holds that one step asks for.
	maxUnanswered = 32
	// maxCases bounds the choices of flavors for which one Job weighs victims.
	maxCases = 16
)

func isPreempting(w *v1alpha1.QueuedWorkload) bool {
	return w.Status.Hold != nil && w.Status.Hold.Preempting
}

func isPlanned(hold *v1alpha1.Hold) bool { return hold.Cluster == nil || hold.Plan != nil }

// mayEvict reports whether a preemptor is at its last step.
func mayEvict(w *v1alpha1.QueuedWorkload) bool {
	return isPlanned(w.Status.Hold) && (hasTenantRoom(w) || tenantIsFull(w))
}

func (q *queue) preemptsWithin() bool {
	return q.Spec.Preemption.WithinQueue != "" && q.Spec.Preemption.WithinQueue != v1alpha1.PreemptNever
}

// outranksSome reports whether a Job may evict some Job of its own queue. The last of those is the least in the order.
func (p *pass) outranksSome(c *contender) bool {
	holders := p.field.Holders[c.queue.Name]
	return len(holders) > 0 && preempt.Outranks(c.QueuedWorkload, holders[len(holders)-1].QueuedWorkload, c.queue.Spec.Preemption.WithinQueue)
}

// mayReclaim reports whether a Job may evict borrowers, with its own queue's Jobs as they are.
func (p *pass) mayReclaim(c *contender) bool {
	if p.Cohort == nil || c.queue.Spec.Preemption.Reclaim == v1alpha1.ReclaimNever {
		return false
	}
	_, withinQuota := c.options.Search(flavor.Any, p.field.Soon.Unused(c.queue.Name))
	return withinQuota
}

func (p *pass) open(c *contender, chosen flavor.Choice) (*preempt.Case, bool) {
	tenant, ok := p.tenantOf(c, chosen)
	if !ok {
		return nil, false
	}
	return p.field.Open(preempt.Claim{QueuedWorkload: c.QueuedWorkload, Policy: c.queue.Spec.Preemption, Need: chosen.Need(), Tenant: tenant})
}

// preempt begins to clear room for a Job by evictions, if those could make it fit.
func (p *pass) preempt(c *contender) (v verdict, begun bool) {
	q, parked := c.queue, workload.WaitsForQuota(c.QueuedWorkload)
	if (parked || !p.mayReclaim(c)) && !p.outranksSome(c) || parked && !tenantIsFull(c.QueuedWorkload) || p.unanswered >= maxUnanswered {
		return verdict{}, false
	}
	options, tenant := c.open, [2]string{c.shape, c.Namespace}
	switch {
	case !parked:
		options = c.withTenantRoom()
	case q.stuck.Has(tenant):
		return verdict{}, false
	default:
		p.pending(p.Now.Add(tenantPoll))
	}

	var best *v1alpha1.Hold
	var choice flavor.Choice
	var least []float64
	cases := 0
	c.Could(options, q.most, func(chosen flavor.Choice) (enough bool) {
		if hold, cost := p.weigh(c, chosen); hold != nil && (best == nil || slices.Compare(cost, least) < 0) {
			best, choice, least = hold, slices.Clone(chosen), cost
		}
		cases++
		return cases == maxCases
	})
	// Like Jobs ask a worker that has refused only one at a time.
	for _, r := range c.Status.Refusals {
		if r.Preempting {
			q.spurned.Insert([2]string{c.shape, r.Cluster})
		}
	}
	if best == nil {
		if parked {
			q.stuck.Insert(tenant)
		}
		return verdict{}, false
	}
	p.setHold(c.QueuedWorkload, best)
	if !isPlanned(best) {
		p.awaitPlan(c, best, choice)
	}
	return p.keepRoom(c, choice), true
}

// weigh returns a hold with which a Job could have the chosen flavors, or nil, and what it would cost: first whether its
// own queue loses Jobs, then the highest priority and the number of those that go for its quota.
func (p *pass) weigh(c *contender, chosen flavor.Choice) (*v1alpha1.Hold, []float64) {
	claim, possible := p.open(c, chosen)
	if !possible || len(claim.Suspects) == 0 {
		return nil, nil
	}
	victims, _ := claim.Victims(nil)
	if len(victims) == 0 && claim.Tenant == nil && claim.Need.Within(p.taken.Available(c.queue.Name)) && c.FitsNow(chosen) {
		return nil, nil // Only an earlier Job's reservation is in its way.
	}
	own, highest := false, math.Inf(-1)
	for _, s := range victims {
		own, highest = own || !s.Borrower, max(highest, float64(s.Spec.Priority))
	}
	spurned := func(worker string) bool { return c.queue.spurned.Has([2]string{c.shape, worker}) }
	return c.Preempt(chosen, claim.Lineups(), spurned), []float64{control.OneIf(own), highest, float64(len(victims))}
}

// keepRoom keeps later Jobs from the quota that a preemptor will have.
func (p *pass) keepRoom(c *contender, chosen flavor.Choice) verdict {
	p.field.Soon.Take(c.queue.Name, chosen.Need())
	p.withReservations = nil
	p.keepTenantRoom(c, chosen)
	return c.waiting(holds, func() string { return "other Jobs are stopping, and their room is held for this one" })
}

// pursue takes a preemptor one step on. If it can no longer succeed, its hold ends, and the next pass judges it afresh.
func (p *pass) pursue(c *contender) verdict {
	w, hold := c.QueuedWorkload, c.Status.Hold
	giveUp := c.waiting(waits, func() string { return p.whyNoRoom(c) })
	chosen, found := c.held(c.options, c.queue.most)
	if !found {
		return giveUp
	}
	claim, possible := p.open(c, chosen)
	switch {
	case !possible:
		return giveUp
	case !isPlanned(hold):
		p.awaitPlan(c, hold, chosen)
		return p.keepRoom(c, chosen)
	}

	onNodes, allowed := p.onNodes(hold, claim)
	victims, enough := claim.Victims(onNodes)
	switch {
	case !allowed || !enough:
		return p.abandon(c, "the Jobs on the nodes that it planned may no longer be evicted", replanPause)
	case p.clearWithTenant(c, claim, chosen, len(victims) > 0):
		for _, s := range victims {
			p.evict(s, w)
		}
	}
	return p.keepRoom(c, chosen)
}

// abandon ends a Job's hold as if its worker had refused it.
func (p *pass) abandon(c *contender, why string, rest time.Duration) verdict {
	p.change(c.QueuedWorkload, func(w *v1alpha1.QueuedWorkload) { workload.Decline(w, v1alpha1.RefusedNoHold, why, p.Now.Add(rest)) })
	return c.waiting(holds, func() string { return p.whyNoRoom(c) })
}

// onNodes returns the Jobs that must be evicted from a hold's nodes. The plan may also name Jobs that have left since,
// and other preemptors' victims, which are theirs to evict.
func (p *pass) onNodes(hold *v1alpha1.Hold, claim *preempt.Case) (suspects []*preempt.Suspect, allowed bool) {
	if hold.Plan == nil {
		return nil, true
	}
	byUID := map[types.UID]*preempt.Suspect{}
	for _, s := range claim.Suspects {
		byUID[s.UID] = s
	}
	for _, uid := range hold.Plan.WaitsFor {
		switch {
		case p.running[uid] == nil, workload.Cluster(p.running[uid].QueuedWorkload) != hold.Cluster.Name:
		case !slices.ContainsFunc(hold.Candidates, func(c v1alpha1.Candidate) bool { return c.UID == uid }):
		case byUID[uid] == nil:
			return nil, false
		default:
			suspects = append(suspects, byUID[uid])
		}
	}
	return suspects, true
}

// evict names the preemptor's queue but not the preemptor, which may be another tenant's.
func (p *pass) evict(s *preempt.Suspect, preemptor *v1alpha1.QueuedWorkload) {
	queue, w := preemptor.Spec.ClusterQueue, s.DeepCopy()
	if s.Borrower {
		workload.Preempt(w, v1alpha1.EvictionReclaimed, fmt.Sprintf("ClusterQueue %q needs the room that %q has borrowed", queue, w.Spec.ClusterQueue), queue)
	} else {
		workload.Preempt(w, v1alpha1.EvictionPreempted, fmt.Sprintf("ClusterQueue %q needs the room for a Job of priority %d", queue, preemptor.Spec.Priority), queue)
	}
	p.Evictions = append(p.Evictions, w)
	p.field.Evict(s.Holder)
	delete(p.running, s.UID)
	p.withReservations, p.timed, p.queues[s.Spec.ClusterQueue].score = nil, nil, nil
	p.expectTenantRoom(s.QueuedWorkload)
}

// change has a waiting Workload written. A pass does so once at most.
func (p *pass) change(w *v1alpha1.QueuedWorkload, edit func(*v1alpha1.QueuedWorkload)) {
	w = w.DeepCopy()
	edit(w)
	p.Holds = append(p.Holds, w)
}

// setHold replaces a Workload's hold, or with nil ends it.
func (p *pass) setHold(w *v1alpha1.QueuedWorkload, hold *v1alpha1.Hold) {
	if hold != nil {
		hold.Time = metav1.NewTime(p.Now)
	}
	if hold != nil || w.Status.Hold != nil {
		p.change(w, func(w *v1alpha1.QueuedWorkload) { workload.HoldRoom(w, hold.DeepCopy()) })
	}
}

func (p *pass) dropHold(w *v1alpha1.QueuedWorkload) { p.setHold(w, nil) }
