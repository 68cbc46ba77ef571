package room

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math/bits"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// roundUp keeps devices exact, two digits of CPU, three bits of pods, and five of the rest. So a nearly full
// node is shown almost exactly, and a small pod on an emptier one changes nothing.
func roundUp(name corev1.ResourceName, amount int64) int64 {
	unit := int64(1)
	switch {
	case amount <= 0:
		return 0
	case name == corev1.ResourceCPU:
		for amount/unit >= 100 {
			unit *= 10
		}
	case name == corev1.ResourcePods:
		unit <<= max(0, bits.Len64(uint64(amount))-3)
	case !resources.IsDevice(name):
		unit <<= max(0, bits.Len64(uint64(amount))-5)
	}
	return (amount + unit - 1) / unit * unit
}

// grain is how much two nodes of a group may differ and still share a level. A level has the most that any of
// its nodes has, so a coarser grain only shows more room.
type grain int

const (
	byAmounts grain = iota
	byFree
	byMagnitude
	byDevices
	byHolds
	byGroup
)

// offer shows nodes whose Usable is set, at the finest grain that the bound on levels allows.
func (l *layout) offer(nodes []fit.Node) v1alpha1.Offer {
	offer := v1alpha1.Offer{Labels: l.labels, HiddenLabels: l.hidden, MoreHidden: l.moreHidden}
	var levels [][][]int
	for g := byAmounts; levels == nil; g++ {
		levels = l.levels(nodes, g)
	}
	for i, g := range l.groups {
		shown := v1alpha1.NodeGroup{Labels: g.labels, Taints: g.taints, Allocatable: g.allocatable.List()}
		for _, members := range levels[i] {
			shown.Levels = append(shown.Levels, l.level(nodes, g, members))
		}
		offer.Groups = append(offer.Groups, shown)
	}
	return offer
}

// levels returns, by group, the nodes of each level. It is nil if there are too many.
func (l *layout) levels(nodes []fit.Node, g grain) [][][]int {
	levels, count := make([][][]int, len(l.groups)), 0
	for i, group := range l.groups {
		byKey := map[string][]int{}
		for _, node := range group.members {
			key := l.key(&nodes[node], g)
			if byKey[key] = append(byKey[key], node); count+len(byKey) > v1alpha1.MaxOfferLevels {
				return nil
			}
		}
		// In this order, two nodes that swap their loads change nothing.
		for _, key := range slices.Sorted(maps.Keys(byKey)) {
			levels[i] = append(levels[i], byKey[key])
		}
		count += len(byKey)
	}
	return levels
}

func (l *layout) key(n *fit.Node, g grain) string {
	var key []byte
	add := func(amount int64) { key = binary.BigEndian.AppendUint64(key, uint64(amount)) }
	for _, name := range l.resources {
		switch free := roundUp(name, n.Free[name]); {
		case g == byAmounts:
			add(free)
			add(roundUp(name, n.Usable[name]))
		case g == byFree, g <= byDevices && resources.IsDevice(name):
			add(free)
		case g == byMagnitude && (name == corev1.ResourceCPU || name == corev1.ResourceMemory):
			add(int64(bits.Len64(uint64(free))))
		}
	}
	if g <= byHolds && len(n.Held) > 0 {
		key = fmt.Append(key, n.Held)
	}
	return string(key)
}

func (l *layout) level(nodes []fit.Node, g group, members []int) v1alpha1.NodeLevel {
	free, usable, held := fit.Amounts{}, fit.Amounts{}, slices.Clone(nodes[members[0]].Held)
	for _, i := range members {
		n := &nodes[i]
		for _, name := range l.resources {
			free[name], usable[name] = max(free[name], n.Free[name]), max(usable[name], n.Usable[name])
		}
		held = slices.DeleteFunc(held, func(h fit.Held) bool {
			return !slices.ContainsFunc(n.Held, func(other fit.Held) bool { return other.For == h.For && maps.Equal(other.Amounts, h.Amounts) })
		})
	}
	for _, amounts := range []fit.Amounts{free, usable} {
		for name, amount := range amounts {
			amounts[name] = min(roundUp(name, amount), g.allocatable[name])
		}
	}
	level := v1alpha1.NodeLevel{Nodes: int32(len(members)), Free: free.List(), Usable: usable.List()}
	for _, h := range held[:min(len(held), maxHeld)] {
		room := v1alpha1.HeldRoom{For: h.For, Amounts: h.Amounts.List()}
		if !h.Until.IsZero() {
			room.Until = new(metav1.NewTime(h.Until))
		}
		level.Held = append(level.Held, room)
	}
	return level
}

func byHolder(a, b fit.Held) int { return cmp.Compare(a.For, b.For) }
