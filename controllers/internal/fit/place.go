package fit

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Plan is a place for every pod of a Job.
type Plan struct {
	Parts []Part
	// Domains is, by pod set, the value of its topology label.
	Domains map[string]string
	// Scattered means that a preferred topology could not be had.
	Scattered bool
	// Broken counts the nodes whose devices were all free, and of which the Job leaves some.
	Broken int
	// Leftover counts the devices that stay free on its nodes.
	Leftover int64
}

// Part is the pods that go on one node, or on each of several that are alike.
type Part struct {
	// Node is an index of the room's, of which this takes Nodes.
	Node, Nodes int
	// Pods is by pod set, and Takes is their sum.
	Pods  map[string]int
	Takes Amounts
}

// Place packs all of a Job's pods, starting now, or says what is missing. It fills the fullest nodes
// first, which leaves whole nodes for large Jobs.
func (r Room) Place(job Job, now time.Time) (Plan, *Shortage) {
	return newPacker(r, job, now).place()
}

// packer is one Job's view of a room.
type packer struct {
	room Room
	// sets has the hardest to place first.
	sets []*podSet
	// start has a bin for each of the room's nodes, in order.
	start []bin
}

type podSet struct {
	PodSet
	// allowed is by index of the room's nodes.
	allowed []bool
	// choices counts the nodes that could hold one of its pods.
	choices int
	// names is the resources that it requests, and main is the one by which nodes are packed.
	names []corev1.ResourceName
	main  corev1.ResourceName
}

// bin is nodes that are alike, and the pods that each has got so far. Its maps are replaced, never changed.
type bin struct {
	Part
	free Amounts
	// lent means that the room is held for this Job, or for one that cannot use it before this has ended.
	lent bool
}

func newPacker(room Room, job Job, now time.Time) *packer {
	p := &packer{room: room, start: make([]bin, len(room.Nodes))}
	for i := range room.Nodes {
		n := &room.Nodes[i]
		b := bin{Part: Part{Node: i, Nodes: n.Count}, free: n.Free}
		for _, held := range n.Held {
			if job.Passes(held, now) {
				b.lent = b.lent || held.For == job.Holder || !slices.Contains(job.Outranks, held.For)
			} else {
				b.free = plus(b.free, held.Amounts, -1)
			}
		}
		p.start[i] = b
	}
	for _, set := range job.PodSets {
		p.sets = append(p.sets, newPodSet(room, set))
	}
	slices.SortStableFunc(p.sets, func(a, b *podSet) int {
		return cmp.Or(cmp.Compare(b.devices(), a.devices()), cmp.Compare(b.Requests[corev1.ResourceCPU], a.Requests[corev1.ResourceCPU]),
			cmp.Compare(b.Requests[corev1.ResourceMemory], a.Requests[corev1.ResourceMemory]))
	})
	return p
}

func newPodSet(room Room, set PodSet) *podSet {
	if room.hidden != nil && room.hidden(set.Topology) {
		set.Topology, set.Required = "", false
	}
	s := &podSet{PodSet: set, allowed: make([]bool, len(room.Nodes)), names: slices.Sorted(maps.Keys(set.Requests)), main: corev1.ResourceCPU}
	if i := slices.IndexFunc(s.names, resources.IsDevice); i >= 0 {
		s.main = s.names[i]
	}
	matches := set.matcher(room.hidden)
	for i := range room.Nodes {
		n := &room.Nodes[i]
		_, inDomain := n.Labels[set.Topology]
		if s.allowed[i] = (inDomain || !set.Required) && matches(n.Node); s.allowed[i] && s.holds(n.Allocatable) > 0 {
			s.choices += n.Count
		}
	}
	return s
}

// holds returns how many of the set's pods fit in free.
func (s *podSet) holds(free Amounts) int {
	pods := int64(math.MaxInt32)
	for _, name := range s.names {
		if pods = min(pods, free[name]/s.Requests[name]); pods <= 0 {
			return 0
		}
	}
	return int(pods)
}

func plus(a, more Amounts, times int) Amounts {
	sum := make(Amounts, len(a))
	maps.Copy(sum, a)
	sum.Add(more, times)
	return sum
}

// place tries the largest pods first. That can crowd out a set which has few nodes to choose from, so it
// then tries those first.
func (p *packer) place() (Plan, *Shortage) {
	plan, short := p.placeInOrder(p.sets)
	if short != nil && len(p.sets) > 1 {
		pickiest := slices.SortedStableFunc(slices.Values(p.sets), func(a, b *podSet) int { return cmp.Compare(a.choices, b.choices) })
		if plan, again := p.placeInOrder(pickiest); again == nil {
			return plan, nil
		}
	}
	return plan, short
}

func (p *packer) placeInOrder(sets []*podSet) (Plan, *Shortage) {
	bins, plan := slices.Clone(p.start), Plan{}
	for _, set := range sets {
		open := p.openBins(bins, set)
		if set.Topology != "" {
			domain, within := p.bestDomain(open, set)
			switch {
			case capacity(within) >= set.Count:
				if open = within; plan.Domains == nil {
					plan.Domains = map[string]string{}
				}
				plan.Domains[set.Name] = domain
			case set.Required:
				return Plan{}, &Shortage{room: p.room, set: set, bins: bins, open: within, several: len(sets) > 1}
			default:
				plan.Scattered = true
			}
		}
		if capacity(open) < set.Count {
			return Plan{}, &Shortage{room: p.room, set: set, bins: bins, open: open, several: len(sets) > 1}
		}
		bins = fill(bins, open, set)
	}
	for _, b := range bins {
		if b.Pods != nil {
			plan.add(b, &p.room.Nodes[b.Node])
		}
	}
	return plan, nil
}

func (plan *Plan) add(b bin, n *Node) {
	plan.Parts = append(plan.Parts, b.Part)
	for name := range b.Takes {
		if left := b.free[name]; resources.IsDevice(name) && left > 0 {
			if plan.Leftover += min(left, math.MaxInt32) * int64(b.Nodes); n.Free[name] >= n.Allocatable[name] {
				plan.Broken += b.Nodes
			}
		}
	}
}

// opening is a bin that has room for some of a set's pods.
type opening struct {
	bin, node, nodes, pods int
	// strands means that the pods would take CPU and memory from devices that they do not use.
	strands, lent bool
	free          int64
}

// openBins returns the bins with room, the best first.
func (p *packer) openBins(bins []bin, set *podSet) []opening {
	var open []opening
	for i := range bins {
		b := &bins[i]
		if !set.allowed[b.Node] {
			continue
		}
		if pods := set.holds(b.free); pods > 0 {
			open = append(open, opening{i, b.Node, b.Nodes, pods, set.strands(p.room.Nodes[b.Node].Allocatable), b.lent, b.free[set.main]})
		}
	}
	slices.SortFunc(open, func(a, b opening) int {
		return cmp.Or(falseFirst(a.strands, b.strands), falseFirst(!a.lent, !b.lent), cmp.Compare(a.free, b.free), cmp.Compare(a.bin, b.bin))
	})
	return open
}

func (s *podSet) strands(allocatable Amounts) bool {
	if resources.IsDevice(s.main) {
		return false
	}
	for name := range allocatable {
		if resources.IsDevice(name) {
			return true
		}
	}
	return false
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

func capacity(open []opening) (pods int) {
	for _, o := range open {
		pods += o.nodes * o.pods
	}
	return pods
}

// bestDomain returns the value of the set's topology label with the least room that is enough, or else with the most.
func (p *packer) bestDomain(open []opening, set *podSet) (best string, within []opening) {
	domains := map[string][]opening{}
	for _, o := range open {
		if value, labelled := p.room.Nodes[o.node].Labels[set.Topology]; labelled {
			domains[value] = append(domains[value], o)
		}
	}
	most := 0
	for _, value := range slices.Sorted(maps.Keys(domains)) {
		if pods := capacity(domains[value]); most < set.Count && pods > most || pods >= set.Count && pods < most {
			best, most = value, pods
		}
	}
	return best, domains[best]
}

// fill puts the set's pods in the open bins, and splits a bin of which it needs only some nodes.
func fill(bins []bin, open []opening, set *podSet) []bin {
	left := set.Count
	for _, o := range open {
		for left > 0 && o.nodes > 0 {
			pods := min(o.pods, left)
			filled := bins[o.bin]
			filled.Nodes = min(o.nodes, left/pods)
			filled.free, filled.Takes = plus(filled.free, set.Requests, -pods), plus(filled.Takes, set.Requests, pods)
			filled.Pods = map[string]int{set.Name: pods}
			maps.Copy(filled.Pods, bins[o.bin].Pods)

			left -= filled.Nodes * pods
			if o.nodes -= filled.Nodes; o.nodes == 0 {
				bins[o.bin] = filled
			} else {
				bins[o.bin].Nodes = o.nodes
				bins = append(bins, filled)
			}
		}
	}
	return bins
}
