package summary

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// shape is a node's amount of each of the summary's resources, in one order.
type shape []resource.Quantity

// largest returns at most MaxSummaryShapes shapes that between them cover every node, in the named
// resources. While there are few enough, each is the shape of a real node.
func largest(nodes []resources.List, names []corev1.ResourceName) []v1alpha1.NodeShape {
	shapes := make([]shape, len(nodes))
	for i, node := range nodes {
		shapes[i] = make(shape, len(names))
		for j, name := range names {
			shapes[i][j] = node[name].DeepCopy()
		}
	}
	// In this order, a shape comes before all that it covers.
	slices.SortFunc(shapes, func(a, b shape) int {
		return slices.CompareFunc(b, a, func(x, y resource.Quantity) int { return x.Cmp(y) })
	})
	var kept []shape
	for _, s := range shapes {
		if slices.ContainsFunc(kept, s.within) {
			continue
		}
		if kept = append(kept, s); len(kept) > v1alpha1.MaxSummaryShapes {
			kept = mergeClosest(kept)
		}
	}

	var result []v1alpha1.NodeShape
	for _, s := range kept {
		allocatable := resources.List{}
		for j, name := range names {
			resources.Set(allocatable, name, s[j])
		}
		result = append(result, v1alpha1.NodeShape{Allocatable: allocatable})
	}
	return result
}

// mergeClosest replaces the two shapes that differ least with one that covers both. That may let in a
// pod which fits no node, where dropping one would turn away a pod that does.
func mergeClosest(shapes []shape) []shape {
	var a, b shape
	least := math.Inf(1)
	for i, s := range shapes {
		for _, other := range shapes[:i] {
			if d := s.distance(other); d < least || a == nil {
				a, b, least = s, other, d
			}
		}
	}
	merged := slices.Clone(a)
	for j := range merged {
		if resources.Less(a[j], b[j]) {
			merged[j] = b[j]
		}
	}
	return append(slices.DeleteFunc(shapes, func(s shape) bool { return s.within(merged) }), merged)
}

func (s shape) within(other shape) bool {
	for j := range s {
		if resources.Less(other[j], s[j]) {
			return false
		}
	}
	return true
}

// distance sums relative differences, so that bytes weigh no more than cores or devices.
func (s shape) distance(other shape) float64 {
	var sum float64
	for j := range s {
		if x, y := s[j].AsApproximateFloat64(), other[j].AsApproximateFloat64(); x != y {
			sum += math.Abs(x-y) / max(x, y)
		}
	}
	return sum
}
