package convert

import (
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

// The bounds of a ClusterQueue's schema. Kueue has the same on a flavor's labels and tolerations.
const (
	maxFlavors         = 64
	maxFlavorResources = 64
	maxPlacements      = 8
)

// resourceFlavor is Kueue's kind, which a ClusterQueue here holds inline.
type resourceFlavor struct {
	nodeLabels  map[string]string
	tolerations []corev1.Toleration
	used        bool
}

func (c *converter) resourceFlavor(obj *manifest.Object) {
	spec := obj.Field("spec")
	flavor := &resourceFlavor{nodeLabels: readLabels(spec.Field("nodeLabels"))}
	for _, item := range spec.Field("tolerations").Items() {
		flavor.tolerations = append(flavor.tolerations, readToleration(item))
	}
	if max(len(flavor.nodeLabels), len(flavor.tolerations)) > maxPlacements {
		spec.Fail("a flavor may have at most %d nodeLabels and %[1]d tolerations", maxPlacements)
	}
	for _, item := range spec.Field("nodeTaints").Items() {
		taint := corev1.Taint{Key: item.Field("key").Text(), Value: item.Field("value").Text(), Effect: readEffect(item.Field("effect"))}
		item.Field("timeAdded").Ignore()
		// Kueue ignores a taint that is only a preference, or that the flavor itself tolerates.
		tolerates := func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, false) }
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(flavor.tolerations, tolerates) {
			c.lose(item, "a Job that does not tolerate this taint can get the flavor, and then cannot start: add the toleration to the flavor, or give the flavor a queue of its own")
		}
	}
	c.loseUnless(spec.Field("topologyName"), noTopology)
	c.flavors[obj.Name] = flavor
}

// An offer is one flavor of a resource group, with its quota.
type offer struct {
	*resourceFlavor
	at    *manifest.Value
	name  string
	quota map[corev1.ResourceName]resource.Quantity
}

// resourceGroups reads a ClusterQueue's groups, and leaves out those that are empty.
func (c *converter) resourceGroups(v *manifest.Value) [][]*offer {
	var groups [][]*offer
	names, covered := sets.New[string](), sets.New[string]()
	for _, item := range v.Items() {
		carried := c.coveredResources(item.Field("coveredResources"), covered)
		var group []*offer
		for _, flavor := range item.Field("flavors").Items() {
			o := c.offer(flavor, carried)
			if names.Has(o.name) {
				flavor.Fail("the queue has the flavor %s twice", o.name)
			}
			names.Insert(o.name)
			group = append(group, o)
		}
		if len(group) == 0 || len(carried) == 0 {
			item.Fail("a resource group needs coveredResources and flavors")
		} else {
			groups = append(groups, group)
		}
	}
	return groups
}

// coveredResources says for each resource of a group whether it is carried over, and adds it to covered.
func (c *converter) coveredResources(v *manifest.Value, covered sets.Set[string]) map[string]bool {
	carried := map[string]bool{}
	for _, item := range v.Items() {
		name := item.Text()
		check(item, name, validation.IsQualifiedName)
		carried[name] = false
		switch {
		case covered.Has(name):
			item.Fail("the queue covers %.100s twice", name)
		case !isRequestable(name):
			c.lose(item, "no container can request %s, so a queue cannot count it: its quotas are left out", name)
		case covered.Len() == maxFlavorResources:
			c.lose(item, "a flavor may list only %d resources: the quotas of %s are left out", maxFlavorResources, name)
		default:
			carried[name] = true
			covered.Insert(name)
		}
	}
	return carried
}

// isRequestable follows the schema of a flavor's quota.
func isRequestable(name string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return slices.Contains([]string{"cpu", "memory", "ephemeral-storage", "pods"}, name) || starts(corev1.ResourceHugePagesPrefix) ||
		strings.Contains(name, "/") && !slices.ContainsFunc([]string{"requests.", "limits.", "count/"}, starts)
}

func (c *converter) offer(v *manifest.Value, carried map[string]bool) *offer {
	o := &offer{at: v, name: readName(v.Field("name")), quota: map[corev1.ResourceName]resource.Quantity{}}
	if o.resourceFlavor = c.flavors[o.name]; o.resourceFlavor == nil {
		c.lose(v.Field("name"), "ResourceFlavor %s is not in the input, so the flavor has no node labels or tolerations: add it", o.name)
		o.resourceFlavor = &resourceFlavor{}
	}
	o.used = true

	missing := sets.KeySet(carried)
	for _, item := range v.Field("resources").Items() {
		name, amount := item.Field("name").Text(), item.Field("nominalQuota").Quantity()
		if !missing.Has(name) {
			item.Field("name").Fail("%.100q is listed twice, or is not among the group's coveredResources", name)
		}
		if missing.Delete(name); carried[name] {
			o.quota[corev1.ResourceName(name)] = amount
		}
		for _, limit := range []*manifest.Value{item.Field("borrowingLimit"), item.Field("lendingLimit")} {
			// A limit of zero loses nothing, since queues here do not share quota.
			if limit.Present() && new(limit.Quantity()).Sign() != 0 {
				c.lose(limit, "queues do not lend to each other")
			}
		}
	}
	if missing.Len() > 0 {
		v.Field("resources").Fail("it lacks %.100s, which the group covers", sets.List(missing)[0])
	}
	return o
}
