package worker

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Nodes is a session's one watch on the worker's Nodes, which any service may read and subscribe to.
type Nodes struct {
	mu          sync.Mutex // guards the fields below
	byName      map[string]*corev1.Node
	watched     bool
	failure     *Error
	snapshot    *NodeSnapshot
	subscribers []notify.Signal
}

// NodeSnapshot is the Nodes at one time, and must not be changed.
type NodeSnapshot struct {
	// Items is trimmed by [TrimNode], and sorted by name.
	Items []*corev1.Node
	// Failure, if set, is why there are none.
	Failure *Error
}

// TrimNode keeps what decides which pods fit, and so nothing that a heartbeat changes. It marks a node
// that is not Ready as unschedulable.
func TrimNode(node *corev1.Node) *corev1.Node {
	ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	trimmed := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels},
		Spec:       corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable || !ready},
		Status:     corev1.NodeStatus{Capacity: resources.Clamp(node.Status.Capacity), Allocatable: resources.Clamp(node.Status.Allocatable)},
	}
	for _, taint := range node.Spec.Taints {
		if taint.TimeAdded = nil; taint.Effect != corev1.TaintEffectPreferNoSchedule {
			trimmed.Spec.Taints = append(trimmed.Spec.Taints, taint)
		}
	}
	return trimmed
}

// NodeSource lists and watches a worker's Nodes, trimmed.
func NodeSource(conn *Connection) listwatch.Source[*corev1.Node] {
	return Collection(conn, "Nodes", &corev1.Node{}, TrimNode)
}

// Follow keeps n up to date until ctx ends.
func (n *Nodes) Follow(ctx context.Context, source listwatch.Source[*corev1.Node]) {
	(&Follower[*corev1.Node]{Plural: "Nodes", Source: source, Sink: nodeSink{n}, ListTimeout: requestTimeout, Report: n.report}).Run(ctx)
}

// Subscribe has changed raised now, and whenever there is a new snapshot.
func (n *Nodes) Subscribe(changed notify.Signal) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.subscribers = append(n.subscribers, changed)
	changed.Raise()
}

// Snapshot returns the same pointer until something changes. It is nil until the watch has opened or failed.
func (n *Nodes) Snapshot() *NodeSnapshot {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.snapshot != nil:
	case n.failure != nil:
		n.snapshot = &NodeSnapshot{Failure: n.failure}
	case n.watched:
		n.snapshot = &NodeSnapshot{Items: slices.SortedFunc(maps.Values(n.byName), func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })}
	}
	return n.snapshot
}

// update applies a change, which reports whether it changed anything.
func (n *Nodes) update(change func() bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if change() {
		n.snapshot = nil
		for _, changed := range n.subscribers {
			changed.Raise()
		}
	}
}

func (n *Nodes) report(failure *Error) {
	n.update(func() bool {
		changed := !n.watched || n.failure != failure
		n.watched, n.failure = failure == nil, failure
		return changed
	})
}

type nodeSink struct{ *Nodes }

func (s nodeSink) Replace(nodes []*corev1.Node, _ string) {
	s.update(func() bool {
		s.byName = make(map[string]*corev1.Node, len(nodes))
		for _, node := range nodes {
			s.byName[node.Name] = node
		}
		return true
	})
}

func (s nodeSink) Put(node *corev1.Node) {
	s.update(func() bool {
		if old := s.byName[node.Name]; old != nil && alike(old, node) {
			return false
		}
		s.byName[node.Name] = node
		return true
	})
}

func (s nodeSink) Delete(node *corev1.Node) {
	s.update(func() bool {
		delete(s.byName, node.Name)
		return true
	})
}

func alike(a, b *corev1.Node) bool {
	return a.Spec.Unschedulable == b.Spec.Unschedulable && maps.Equal(a.Labels, b.Labels) && slices.Equal(a.Spec.Taints, b.Spec.Taints) &&
		maps.EqualFunc(a.Status.Capacity, b.Status.Capacity, resource.Quantity.Equal) &&
		resources.Equal(a.Status.Allocatable, b.Status.Allocatable)
}
