// Package summary reduces a worker's Nodes to a description of bounded size.
package summary

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// summarize describes trimmed nodes. Their order does not matter.
func summarize(nodes []*corev1.Node) *v1alpha1.NodeSummary {
	summary := &v1alpha1.NodeSummary{}
	capacity, allocatable := resources.List{}, resources.List{}
	var shapes []resources.List
	for _, node := range nodes {
		if _, virtual := node.Labels[v1alpha1.VirtualNodeLabel]; virtual {
			continue // The worker is the hub of another fleet, and this node runs nothing.
		}
		if summary.Nodes++; summary.Nodes == 1 {
			summary.Labels = maps.Clone(node.Labels)
		}
		maps.DeleteFunc(summary.Labels, func(key, agreed string) bool {
			value, has := node.Labels[key]
			return !has || value != agreed
		})
		resources.Add(capacity, node.Status.Capacity)
		if !node.Spec.Unschedulable {
			summary.SchedulableNodes++
			resources.Add(allocatable, node.Status.Allocatable)
			shapes = append(shapes, node.Status.Allocatable)
		}
	}
	resources.Raise(capacity, allocatable) // A node may leave a resource out of its capacity.
	keepFirst(capacity, v1alpha1.MaxSummaryResources, nativeFirst)
	keepFirst(summary.Labels, v1alpha1.MaxSummaryLabels, strings.Compare)

	summary.Capacity = resources.Clamp(capacity)
	// Zeros are spelt out, since the API takes a Node with no allocatable to offer its whole capacity.
	summary.Allocatable = resources.Clamp(resources.Only(allocatable, capacity))
	summary.LargestNodes = largest(shapes, resources.Names(capacity))
	return summary
}

func keepFirst[K comparable, V any](m map[K]V, limit int, compare func(a, b K) int) {
	if len(m) > limit {
		for _, key := range slices.SortedFunc(maps.Keys(m), compare)[limit:] {
			delete(m, key)
		}
	}
}

// nativeFirst puts cpu, memory, huge pages and the like before extended resources, which have a domain.
func nativeFirst(a, b corev1.ResourceName) int {
	return cmp.Or(cmp.Compare(strings.Count(string(a), "/"), strings.Count(string(b), "/")), cmp.Compare(a, b))
}
