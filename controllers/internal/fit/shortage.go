package fit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Shortage is the first pod set that found too little room.
type Shortage struct {
	room Room
	set  *podSet
	// bins is the room after the sets before it, and open is the part that it could use.
	bins    []bin
	open    []opening
	several bool
}

// Missing is how many of its pods have no place.
func (s *Shortage) Missing() int { return s.set.Count - capacity(s.open) }

// Explain says, for the Job's user, what it needs and what the worker has, such as
// "needs 2 nodes with 8 free nvidia.com/gpu; worker-2 has 1".
func (s *Shortage) Explain(worker string) string { return s.Needs() + "; " + s.Has(worker) }

// Needs is the first half of that.
func (s *Shortage) Needs() string {
	set, name := s.set, s.scarcest()
	amount := quantity(name, set.Requests[name])
	var needs string
	switch {
	case !slices.Contains(set.allowed, true):
		needs = "needs a schedulable node that matches its selectors and tolerations"
	case set.Count == 1:
		needs = fmt.Sprintf("needs a node with %s free %s", &amount, name)
	case s.onePodANode():
		needs = fmt.Sprintf("needs %d nodes with %s free %s", set.Count, &amount, name)
	default:
		needs = fmt.Sprintf("needs room for %d pods of %s %s", set.Count, &amount, name)
	}
	if set.Required {
		needs += " within one " + set.Topology
	}
	if s.several {
		needs = fmt.Sprintf("pod set %q %s", set.Name, needs)
	}
	return needs
}

// Has is the second half.
func (s *Shortage) Has(worker string) string {
	switch pods := capacity(s.open); {
	case pods == 0:
		return worker + " has none"
	case s.onePodANode():
		return fmt.Sprintf("%s has %d", worker, pods)
	default:
		return fmt.Sprintf("%s has room for %d", worker, pods)
	}
}

func (s *Shortage) onePodANode() bool {
	for i := range s.room.Nodes {
		if s.set.allowed[i] && s.set.holds(s.room.Nodes[i].Allocatable) > 1 {
			return false
		}
	}
	return true
}

// scarcest returns the resource that has room for the fewest pods. Of equals, it is the set's main one.
func (s *Shortage) scarcest() (scarcest corev1.ResourceName) {
	var fewest int64
	for _, name := range s.set.names {
		var pods int64
		for _, b := range s.bins {
			if s.set.allowed[b.Node] {
				pods += min(max(0, b.free[name])/s.set.Requests[name], int64(s.set.Count)) * int64(b.Nodes)
			}
		}
		if scarcest == "" || pods < fewest || pods == fewest && name == s.set.main {
			scarcest, fewest = name, pods
		}
	}
	return scarcest
}
