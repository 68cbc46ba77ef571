package fit

import (
	"fmt"
	"slices"
	"strings"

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
	set := s.set
	each := func(format string) string {
		var parts []string
		for _, name := range s.scarce() {
			parts = append(parts, fmt.Sprintf(format, new(quantity(name, set.Requests[name])), name))
		}
		return strings.Join(parts, " and ")
	}
	var needs string
	switch {
	case !slices.Contains(set.allowed, true):
		needs = "needs a schedulable node that matches its selectors and tolerations"
	case set.Count == 1:
		needs = "needs a node with " + each("%s free %s")
	case s.onePodANode():
		needs = fmt.Sprintf("needs %d nodes with %s", set.Count, each("%s free %s"))
	default:
		needs = fmt.Sprintf("needs room for %d pods of %s", set.Count, each("%s %s"))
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

// scarce returns the resource that has room for the fewest pods, which of equals is the set's main one. If there
// is enough of that, it adds those that are lacking on the nodes which have it.
func (s *Shortage) scarce() []corev1.ResourceName {
	set := s.set
	holds := func(b *bin, name corev1.ResourceName) int64 {
		if !set.allowed[b.Node] {
			return 0
		}
		return min(max(0, b.free[name])/set.Requests[name], int64(set.Count)) * int64(b.Nodes)
	}
	var scarcest corev1.ResourceName
	var fewest int64
	for _, name := range set.names {
		var pods int64
		for i := range s.bins {
			pods += holds(&s.bins[i], name)
		}
		if scarcest == "" || pods < fewest || pods == fewest && name == set.main {
			scarcest, fewest = name, pods
		}
	}
	names := []corev1.ResourceName{scarcest}
	for _, name := range set.names {
		if fewest >= int64(set.Count) && slices.ContainsFunc(s.bins, func(b bin) bool { return holds(&b, name) < holds(&b, scarcest) }) {
			names = append(names, name)
		}
	}
	return names
}
