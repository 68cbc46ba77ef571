package convert

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// flatten turns a ClusterQueue's resource groups into flavors. Kueue gives a pod set one flavor of each
// group that it needs, and Shardfleet one flavor in all, so each combination becomes a flavor. A quota
// that several of them need is divided, which keeps the queue's totals.
func (c *converter) flatten(queue *manifest.Object, groups [][]*offer, p *pool) []v1alpha1.Flavor {
	v := queue.Field("spec", "resourceGroups")
	combinations, truncated := combine(groups)

	uses := map[*offer]int{}
	for _, combination := range combinations {
		for _, o := range combination.offers {
			uses[o]++
		}
	}
	for _, o := range slices.Concat(groups...) {
		switch {
		case uses[o] == 0 && truncated:
			c.lose(o.at, "flavor %s is left out, as a queue may have only %d flavors: move it to another queue", o.name, maxFlavors)
		case uses[o] == 0:
			c.lose(o.at, "flavor %s is left out, as its node labels, taints or tolerations cannot be joined with those of the other groups' flavors", o.name)
		case uses[o] > 1:
			c.report(o.at, Lost, "a pod set takes one flavor for all its resources, so the quota of %s is divided evenly among the %d flavors that include it: adjust the parts", o.name, uses[o])
		}
	}
	if truncated && len(groups) > 1 {
		c.report(v, Lost, "the groups' flavors combine in more than %d ways, and only the first are kept", maxFlavors)
	}
	if len(combinations) == 0 {
		c.note(v, "the queue offers nothing, so it gets one flavor with a quota of zero")
		return []v1alpha1.Flavor{{Name: "default", Quota: resources.List{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}}}}
	}

	flavors := make([]v1alpha1.Flavor, len(combinations))
	holders := map[*offer][]string{}
	for i, combination := range combinations {
		f := v1alpha1.Flavor{
			Name: c.flavorName(p, combination.offers), NodeLabels: combination.nodeLabels, Tolerations: combination.tolerations, NodeTaints: combination.taints,
			Quota: resources.List{}, BorrowingLimit: resources.List{}, LendingLimit: resources.List{},
		}
		for _, o := range combination.offers {
			deal(&f, o, len(holders[o]), uses[o])
			holders[o] = append(holders[o], f.Name)
		}
		flavors[i] = f
	}
	for _, o := range slices.Concat(groups...) {
		if uses[o] > 0 && !p.share(o, holders[o]) {
			c.report(o.at, Lost, "other queues of the cohort join %s with other flavors, and room is lent only within a flavor: give the queues the same resource groups", o.name)
		}
	}
	return flavors
}

// deal gives f the ith of n parts of an offer's amounts.
func deal(f *v1alpha1.Flavor, o *offer, i, n int) {
	for name, total := range o.quota {
		f.Quota[name] = part(name, total, i, n)
	}
	for name, total := range o.borrowingLimit {
		f.BorrowingLimit[name] = part(name, total, i, n)
	}
	for name, total := range o.lendingLimit {
		f.LendingLimit[name] = resources.Min(part(name, total, i, n), f.Quota[name])
	}
}

// A combination has at most one offer of each group.
type combination struct {
	offers      []*offer
	nodeLabels  map[string]string
	tolerations []corev1.Toleration
	taints      []corev1.Taint
}

// combine returns the combinations in order of preference, and whether there were too many to keep.
func combine(groups [][]*offer) (combinations []combination, truncated bool) {
	combinations = []combination{{}}
	for _, group := range groups {
		var next []combination
		for _, before := range combinations {
			if len(groups) > 1 && isOptional(group) {
				next = append(next, before)
			}
			for _, o := range group {
				if joined, ok := before.with(o); ok {
					next = append(next, joined)
				}
			}
		}
		// One more is kept for now, since the first may stay empty.
		truncated = truncated || len(next) > maxFlavors+1
		combinations = next[:min(len(next), maxFlavors+1)]
	}
	combinations = slices.DeleteFunc(combinations, func(c combination) bool { return len(c.offers) == 0 })
	return combinations[:min(len(combinations), maxFlavors)], truncated || len(combinations) > maxFlavors
}

// isOptional reports whether pods that need none of a group's resources must be kept out of its flavors:
// those would send them to the nodes that have the devices.
func isOptional(group []*offer) bool {
	for name := range group[0].quota {
		if !resources.IsDevice(name) && !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			return false
		}
	}
	return slices.ContainsFunc(group, func(o *offer) bool { return len(o.nodeLabels)+len(o.tolerations)+len(o.taints) > 0 })
}

// with fails if no node could have the labels of both, or if a flavor cannot hold them all.
func (c combination) with(o *offer) (combination, bool) {
	joined := combination{append(slices.Clone(c.offers), o), map[string]string{}, union(c.tolerations, o.tolerations), union(c.taints, o.taints)}
	maps.Copy(joined.nodeLabels, c.nodeLabels)
	for key, value := range o.nodeLabels {
		if other, set := joined.nodeLabels[key]; set && other != value {
			return combination{}, false
		}
		joined.nodeLabels[key] = value
	}
	return joined, max(len(joined.nodeLabels), len(joined.tolerations), len(joined.taints)) <= maxPlacements
}

func union[T corev1.Toleration | corev1.Taint](a, b []T) []T {
	all := slices.Clone(a)
	for _, item := range b {
		if !slices.ContainsFunc(a, func(other T) bool { return equality.Semantic.DeepEqual(item, other) }) {
			all = append(all, item)
		}
	}
	return all
}

// part returns the ith of the n parts that [divide] makes.
func part(name corev1.ResourceName, total resource.Quantity, i, n int) resource.Quantity {
	first, other := divide(name, total, n)
	if i == 0 {
		return first
	}
	return other
}

// divide splits total into n round parts. The first takes what is left over.
func divide(name corev1.ResourceName, total resource.Quantity, n int) (first, other resource.Quantity) {
	const fineEnough = 10 // units in a part
	even := total.AsApproximateFloat64() / float64(n)
	units := []int64{1e9, 1e6}
	if total.Format == resource.BinarySI {
		units = []int64{1 << 30, 1 << 20}
	}
	other = *resource.NewQuantity(int64(even), total.Format)
	if i := slices.IndexFunc(units, func(unit int64) bool { return even >= fineEnough*float64(unit) }); i >= 0 {
		other.Set(int64(even/float64(units[i])) * units[i])
	} else if name == corev1.ResourceCPU && even < fineEnough {
		other.SetMilli(total.MilliValue() / int64(n))
	}
	first = total.DeepCopy()
	for range n - 1 {
		first.Sub(other)
	}
	return first, other
}
