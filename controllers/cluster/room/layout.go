package room

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Bounds of an offer, beside those that the API states.
const (
	maxCommonLabels = 256
	maxGroupLabels  = 48
	maxHiddenLabels = 64
	maxTaints       = 16
	maxResources    = v1alpha1.MaxSummaryResources
	maxHeld         = 8
	// Kubernetes allows no longer keys and values than these.
	maxKey, maxValue = 317, 63
)

// layout is the part of an offer that depends on the Nodes alone.
type layout struct {
	labels     map[string]string
	hidden     []string
	moreHidden bool
	// resources is those that the offer shows, in order.
	resources []corev1.ResourceName
	groups    []group
}

type group struct {
	labels      map[string]string
	taints      []corev1.Taint
	allocatable fit.Amounts
	// members is indexes of the nodes.
	members []int
}

// layoutOf tells nodes apart by as much as the bound on groups allows: devices, then taints, then labels, then size.
// A group has the taints that all its nodes have, and the most that any has of each resource.
func layoutOf(nodes []fit.Node) *layout {
	l := &layout{labels: map[string]string{}, resources: resourcesOf(nodes)}
	p := partition{of: make([]int, len(nodes))}
	sizes := func(keep func(corev1.ResourceName) bool) func(int) string {
		return func(i int) string {
			var text []byte
			for _, name := range l.resources {
				if keep(name) {
					text = fmt.Append(text, roundUp(name, nodes[i].Allocatable[name]), " ")
				}
			}
			return string(text)
		}
	}
	p.split(sizes(resources.IsDevice))
	p.split(func(i int) string { return fmt.Sprint(nodes[i].Spec.Taints) })

	var shown []string
	for _, key := range labelKeysOf(nodes) {
		switch {
		case key.plain && key.common && len(l.labels) < maxCommonLabels:
			l.labels[key.name] = nodes[0].Labels[key.name]
		case key.plain && !key.common && key.name != corev1.LabelHostname && len(shown) < maxGroupLabels && p.split(func(i int) string {
			if value, has := nodes[i].Labels[key.name]; has {
				return "=" + value
			}
			return ""
		}):
			shown = append(shown, key.name)
		default:
			l.hidden, l.moreHidden = append(l.hidden, key.name), l.moreHidden || len(key.name) > maxKey
		}
	}
	if slices.Sort(l.hidden); l.moreHidden || len(l.hidden) > maxHiddenLabels {
		l.hidden, l.moreHidden = nil, true
	}
	p.split(sizes(func(corev1.ResourceName) bool { return true }))

	for i := range nodes {
		if p.of[i] == len(l.groups) {
			l.groups = append(l.groups, newGroup(&nodes[i], shown))
		}
		g := &l.groups[p.of[i]]
		g.members = append(g.members, i)
		g.taints = slices.DeleteFunc(g.taints, func(t corev1.Taint) bool { return !slices.Contains(nodes[i].Spec.Taints, t) })
		for _, name := range l.resources {
			g.allocatable[name] = max(g.allocatable[name], nodes[i].Allocatable[name])
		}
	}
	return l
}

func newGroup(first *fit.Node, shown []string) group {
	g := group{labels: map[string]string{}, allocatable: fit.Amounts{}}
	for _, key := range shown {
		if value, has := first.Labels[key]; has {
			g.labels[key] = value
		}
	}
	for _, t := range first.Spec.Taints {
		if len(g.taints) < maxTaints && len(t.Key) <= maxKey && len(t.Value)+len(t.Effect) <= 2*maxValue {
			g.taints = append(g.taints, t)
		}
	}
	return g
}

// resourcesOf puts those that Kubernetes defines first, and then those that most nodes have.
func resourcesOf(nodes []fit.Node) []corev1.ResourceName {
	counts := map[corev1.ResourceName]int{}
	for i := range nodes {
		for name := range nodes[i].Allocatable {
			if len(name) <= maxKey {
				counts[name]++
			}
		}
	}
	names := slices.SortedFunc(maps.Keys(counts), func(a, b corev1.ResourceName) int {
		return cmp.Or(cmp.Compare(strings.Count(string(a), "/"), strings.Count(string(b), "/")), cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	return names[:min(len(names), maxResources)]
}

type labelKey struct {
	name   string
	values sets.Set[string]
	nodes  int
	// common means that all nodes have one value, and plain that the key and its values are of a lawful length.
	common, plain bool
}

// labelKeysOf puts the keys with the fewest values first, but CPU features and the like last: few Jobs select those.
func labelKeysOf(nodes []fit.Node) []*labelKey {
	keys := map[string]*labelKey{}
	for i := range nodes {
		for name, value := range nodes[i].Labels {
			if keys[name] == nil {
				keys[name] = &labelKey{name: name, values: sets.New[string](), plain: len(name) <= maxKey}
			}
			key := keys[name]
			key.nodes++
			key.values.Insert(value)
			key.common, key.plain = key.nodes == len(nodes) && len(key.values) == 1, key.plain && len(value) <= maxValue
		}
	}
	cost := func(key *labelKey) int {
		if strings.HasPrefix(key.name, "feature.node.kubernetes.io/") {
			return len(nodes) + len(key.values)
		}
		return len(key.values)
	}
	sorted := slices.SortedFunc(maps.Values(keys), func(a, b *labelKey) int { return cmp.Or(cmp.Compare(cost(a), cost(b)), cmp.Compare(a.name, b.name)) })
	// Each key that is tried costs a pass over the nodes.
	for _, key := range sorted[min(len(sorted), 2*maxCommonLabels):] {
		key.plain = false
	}
	return sorted
}

// partition has the group of each node. Groups are numbered in the order of their first nodes.
type partition struct{ of []int }

// split tells apart the nodes that differ in a trait, unless that makes too many groups.
func (p *partition) split(trait func(node int) string) bool {
	type kind struct {
		group int
		trait string
	}
	groups, of := map[kind]int{}, make([]int, len(p.of))
	for i, group := range p.of {
		k := kind{group, trait(i)}
		if _, seen := groups[k]; !seen {
			if groups[k] = len(groups); len(groups) > v1alpha1.MaxOfferGroups {
				return false
			}
		}
		of[i] = groups[k]
	}
	p.of = of
	return true
}
