package scheduler

import (
	"slices"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/preempt"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// No Job is stopped for one that its ClusterQuotas would then keep waiting. So a preemptor first has them hold room
// for it. If they are full, it may evict the lower priorities of its queue that they charge.

func hasTenantRoom(w *v1alpha1.QueuedWorkload) bool {
	return w.Status.QuotaWait != nil && w.Status.QuotaWait.Preempting && !workload.WaitsForQuota(w)
}

// tenantIsFull reports whether w's ClusterQuotas have answered that they would admit it if they had room.
func tenantIsFull(w *v1alpha1.QueuedWorkload) bool {
	return workload.WaitsForQuota(w) && w.Status.QuotaWait.Message != "" && w.Status.QuotaWait.Reason == ""
}

// justFreed reports whether a Job's ClusterQuotas may not show yet what its victims have freed.
func (p *pass) justFreed(c *contender) bool {
	hold := c.Status.Hold
	return hold != nil && hold.QuotaFreed != nil && p.pending(hold.QuotaFreed.Add(tenantLag))
}

// tenantOf returns what a Job lacks in its ClusterQuotas, if they are full. It fails if evictions would not help.
func (p *pass) tenantOf(c *contender, chosen flavor.Choice) (*preempt.Tenant, bool) {
	w := c.QueuedWorkload
	if !tenantIsFull(w) {
		return nil, !workload.WaitsForQuota(w) || w.Status.QuotaWait.Reason == ""
	}
	cost, free := p.Tenants.Cost(w, v1alpha1.FlavorsOf(chosen.PodSets())), p.Tenants.Free(w.Namespace)
	if p.justFreed(c) {
		return &preempt.Tenant{Cost: p.charged}, true
	} else if cost.Within(free) {
		return nil, false // What is free is held for others.
	}
	free.Add(p.comingToTenants())
	return &preempt.Tenant{Lacks: cost.Beyond(free), Cost: p.charged}, true
}

func (p *pass) charged(w *v1alpha1.QueuedWorkload) flavor.Amounts {
	cost, known := p.charges[w.UID]
	if !known && w.Admitted() {
		cost = p.Tenants.Cost(w, w.Flavors())
		p.charges[w.UID] = cost
	}
	return cost
}

// comingToTenants is worked out only for a pass that needs it, since pricing is slow.
func (p *pass) comingToTenants() flavor.Amounts {
	if p.tenantsSoon == nil {
		p.tenantsSoon = flavor.Amounts{}
	}
	for _, w := range p.stopping {
		p.tenantsSoon.Add(p.charged(w))
	}
	p.stopping = nil
	return p.tenantsSoon
}

func (p *pass) expectTenantRoom(victim *v1alpha1.QueuedWorkload) {
	p.stopping = append(p.stopping, victim)
}

func (p *pass) keepTenantRoom(c *contender, chosen flavor.Choice) {
	if tenantIsFull(c.QueuedWorkload) {
		p.comingToTenants().Subtract(p.Tenants.Cost(c.QueuedWorkload, v1alpha1.FlavorsOf(chosen.PodSets())))
	}
}

// clearWithTenant reports whether a preemptor's ClusterQuotas let it evict now, and otherwise asks them.
func (p *pass) clearWithTenant(c *contender, claim *preempt.Case, chosen flavor.Choice, hasVictims bool) bool {
	w := c.QueuedWorkload
	switch freed := c.Status.Hold.QuotaFreed; {
	case claim.Tenant != nil:
		// While its victims stop, the time is kept fresh.
		stillStopping := p.evicting.Has(c.queue.Name) && freed != nil && !p.pending(freed.Add(tenantLag/4))
		if hasVictims || stillStopping {
			p.change(w, func(w *v1alpha1.QueuedWorkload) { workload.FreeQuota(w, p.Now) })
		}
		return true
	case hasVictims && !hasTenantRoom(w) && !workload.WaitsForQuota(w):
		wait := &v1alpha1.QuotaWait{Preempting: true, Flavors: v1alpha1.FlavorsOf(chosen.PodSets())}
		if w.Status.QuotaWait != nil {
			wait.FullFlavors = slices.Clone(w.Status.QuotaWait.FullFlavors)
		}
		p.change(w, func(w *v1alpha1.QueuedWorkload) { workload.WaitForQuota(w, wait) })
	}
	return hasTenantRoom(w)
}
