package fit

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Node is a node that can take pods, or several that are alike. Nothing here changes its maps.
type Node struct {
	// Node needs only a name, labels and taints.
	*corev1.Node
	// Count is 1, except in an offer.
	Count       int
	Allocatable Amounts
	// Usable is what would be free if all the fleet's Jobs ended.
	Usable Amounts
	// Free includes what is held.
	Free Amounts
	Held []Held
}

// Held is room on a node that is kept for a waiting Workload, whether it is free yet or not.
type Held struct {
	For     types.UID
	Amounts Amounts
	// Until, unless it is zero, lets a Job that ends by then use the room.
	Until time.Time
}

// Room is the nodes of one worker.
type Room struct {
	Nodes []Node
	// hidden is nil for real nodes. For an offer's, it reports whether a label's key is left out.
	hidden func(key string) bool
}

// Offered returns the room that an offer shows.
func Offered(offer *v1alpha1.Offer) Room {
	var room Room
	shown, hidden := sets.KeySet(offer.Labels), sets.New(offer.HiddenLabels...)
	room.hidden = func(key string) bool { return hidden.Has(key) || offer.MoreHidden && !shown.Has(key) }
	for _, group := range offer.Groups {
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: group.Taints}}
		node.Labels = labels.Merge(offer.Labels, group.Labels)
		shown.Insert(slices.Collect(maps.Keys(group.Labels))...)
		allocatable := AmountsOf(group.Allocatable)
		for _, level := range group.Levels {
			n := Node{Node: node, Count: int(level.Nodes), Allocatable: allocatable, Usable: AmountsOf(level.Usable), Free: AmountsOf(level.Free)}
			for _, held := range level.Held {
				h := Held{For: held.For, Amounts: AmountsOf(held.Amounts)}
				if held.Until != nil {
					h.Until = held.Until.Time
				}
				n.Held = append(n.Held, h)
			}
			room.Nodes = append(room.Nodes, n)
		}
	}
	return room
}

// Emptied returns the room as it would be with no pods at all.
func (r Room) Emptied() Room { return r.with(func(n *Node) Amounts { return n.Allocatable }) }

// Drained returns the room as it would be without the fleet's Jobs.
func (r Room) Drained() Room { return r.with(func(n *Node) Amounts { return n.Usable }) }

func (r Room) with(free func(*Node) Amounts) Room {
	r.Nodes = slices.Clone(r.Nodes)
	for i := range r.Nodes {
		n := &r.Nodes[i]
		n.Free, n.Held = free(n), nil
	}
	return r
}

// Without returns the room that is left after a plan that was made for r.
func (r Room) Without(plan Plan) Room {
	r.Nodes = slices.Clone(r.Nodes)
	for _, part := range plan.Parts {
		taken := r.Nodes[part.Node]
		taken.Count, taken.Free = part.Nodes, maps.Clone(taken.Free)
		taken.Free.Add(part.Takes, -1)
		r.Nodes[part.Node].Count -= part.Nodes
		r.Nodes = append(r.Nodes, taken)
	}
	r.Nodes = slices.DeleteFunc(r.Nodes, func(n Node) bool { return n.Count == 0 })
	return r
}
