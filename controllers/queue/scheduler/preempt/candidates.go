package preempt

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Lineup is the suspects on one worker, as its owner is told of them.
type Lineup struct {
	Workloads  []*v1alpha1.QueuedWorkload
	Candidates []v1alpha1.Candidate
	Borrowed   map[string]int64
}

// Lineups returns the suspects by worker.
func (c *Case) Lineups() map[string]*Lineup {
	lineups := map[string]*Lineup{}
	for _, s := range c.Suspects {
		cluster, queue := workload.Cluster(s.QueuedWorkload), s.Spec.ClusterQueue
		if lineups[cluster] == nil {
			lineups[cluster] = &Lineup{Borrowed: map[string]int64{}}
		}
		l, candidate := lineups[cluster], v1alpha1.Candidate{UID: s.UID, Tier: s.Tier}
		if len(l.Candidates) == v1alpha1.MaxCandidates {
			continue
		}
		if s.Borrower {
			slot, found := c.contested(queue)
			if candidate.Queue, candidate.Size = queue, units(slot, s.Takes[slot]); !found || candidate.Size == 0 {
				continue
			}
			l.Borrowed[queue] = units(slot, c.borrowed[queue][slot])
		}
		l.Workloads, l.Candidates = append(l.Workloads, s.QueuedWorkload), append(l.Candidates, candidate)
	}
	return lineups
}

// contested returns the slot for whose sake a queue may lose nodes. If the Job needs devices it is one of those,
// so that a queue loses no GPUs of its own for a CPU that it borrows.
func (c *Case) contested(queue string) (flavor.Slot, bool) {
	isDevice := func(s flavor.Slot) bool { return resources.IsDevice(s.Resource) }
	slots := slices.Collect(maps.Keys(c.borrowed[queue]))
	if slices.ContainsFunc(slices.Collect(maps.Keys(c.Need)), isDevice) {
		slots = slices.DeleteFunc(slots, func(s flavor.Slot) bool { return !isDevice(s) })
	}
	if len(slots) == 0 {
		return flavor.Slot{}, false
	}
	return slices.MinFunc(slots, func(a, b flavor.Slot) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Flavor, b.Flavor))
	}), true
}

func units(s flavor.Slot, amount resource.Quantity) int64 {
	return fit.AmountsOf(resources.List{s.Resource: amount})[s.Resource]
}
