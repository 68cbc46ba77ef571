package room

import (
	"cmp"
	"slices"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Planned returns the nodes of an attempt that was admitted, or nil if they are too many to record.
func (a *Arbiter) Planned(w *v1alpha1.QueuedWorkload) (planned []v1alpha1.PlannedPods) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.claimOf(w)
	if c == nil || len(c.seats) > v1alpha1.MaxPlannedPods {
		return nil
	}
	for s, pods := range c.seats {
		planned = append(planned, v1alpha1.PlannedPods{Node: s.node, PodSet: s.set, Count: int32(pods)})
	}
	slices.SortFunc(planned, func(x, y v1alpha1.PlannedPods) int {
		return cmp.Or(cmp.Compare(x.Node, y.Node), cmp.Compare(x.PodSet, y.PodSet))
	})
	return planned
}
