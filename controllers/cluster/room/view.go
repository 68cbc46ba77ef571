package room

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
)

// site is the nodes that can take pods, with nothing on them. It lasts until a Node changes.
type site struct {
	source *worker.NodeSnapshot
	nodes  []fit.Node
	// index is by name.
	index map[string]int
	// layout is nil until an offer has been made.
	layout *layout
}

func siteOf(source *worker.NodeSnapshot) *site {
	s := &site{source: source, index: map[string]int{}}
	for _, node := range source.Items {
		// A virtual node means that the worker is the hub of another fleet. It runs nothing.
		if _, virtual := node.Labels[v1alpha1.VirtualNodeLabel]; !virtual && !node.Spec.Unschedulable {
			s.index[node.Name] = len(s.nodes)
			s.nodes = append(s.nodes, fit.Node{Node: node, Count: 1, Allocatable: fit.AmountsOf(node.Status.Allocatable)})
		}
	}
	return s
}

// view is the room at one time. Its nodes' Free and Held are its own, and change as Jobs are accepted.
type view struct {
	*site
	fit.Room
	made        time.Time
	autoscaling bool
	// podFailure, if set, is why no pods are counted. The fleet's Jobs are then taken to be where they were planned.
	podFailure *worker.Error
}

func newView(s *site, pods *podIndex, now time.Time) *view {
	v := &view{site: s, Room: fit.Room{Nodes: slices.Clone(s.nodes)}, made: now}
	for i := range v.Nodes {
		n := &v.Nodes[i]
		n.Free = maps.Clone(n.Allocatable)
		n.Free.Add(pods.on(n.Name), -1)
	}
	return v
}

func (v *view) blind() bool { return v.source.Failure != nil }

// takesAll reports whether Jobs are accepted whether or not they fit.
func (v *view) takesAll() bool { return v.blind() || v.autoscaling }

// node returns nil unless the node of that name can take pods.
func (v *view) node(name string) *corev1.Node {
	if i, ok := v.index[name]; ok {
		return v.Nodes[i].Node
	}
	return nil
}

func (v *view) hold(uid types.UID, h *hold) {
	for name, amounts := range h.nodes {
		if i, ok := v.index[name]; ok {
			v.Nodes[i].Held = append(v.Nodes[i].Held, fit.Held{For: uid, Amounts: amounts, Until: h.until()})
		}
	}
}

func (v *view) release(uid types.UID, h *hold) {
	for name := range h.nodes {
		if i, ok := v.index[name]; ok {
			v.Nodes[i].Held = slices.DeleteFunc(v.Nodes[i].Held, func(held fit.Held) bool { return held.For == uid })
		}
	}
}
