package convert

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// The bounds of a ClusterQueue's schema. Kueue has the same on a flavor's labels, taints and tolerations.
const (
	maxFlavors         = 64
	maxFlavorResources = 64
	maxPlacements      = 8
)

// resourceFlavor is Kueue's kind, which a ClusterQueue here holds inline.
type resourceFlavor struct {
	nodeLabels  map[string]string
	tolerations []corev1.Toleration
	taints      []corev1.Taint
	topology    string
	used        bool
}

func (c *converter) resourceFlavor(obj *manifest.Object) {
	spec := obj.Field("spec")
	flavor := &resourceFlavor{nodeLabels: readLabels(spec.Field("nodeLabels")), topology: readOptionalName(spec.Field("topologyName"))}
	for _, item := range spec.Field("tolerations").Items() {
		flavor.tolerations = append(flavor.tolerations, readToleration(item))
	}
	for _, item := range spec.Field("nodeTaints").Items() {
		flavor.taints = append(flavor.taints, readTaint(item))
	}
	if max(len(flavor.nodeLabels), len(flavor.tolerations), len(flavor.taints)) > maxPlacements {
		spec.Fail("a flavor may have at most %d nodeLabels, %[1]d nodeTaints and %[1]d tolerations", maxPlacements)
	}
	c.flavors[obj.Name] = flavor
}

// An offer is one flavor of a resource group, with its quota.
type offer struct {
	// resourceFlavor is nil in a cohort's offer.
	*resourceFlavor
	at   *manifest.Value
	name string

	quota, borrowingLimit, lendingLimit resources.List
	// limits is where both kinds of limit are written.
	limits []*manifest.Value
}

// hasDevices reports whether a queue tries the flavor last for pods that request none.
func (o *offer) hasDevices() bool {
	for name, amount := range o.quota {
		if resources.IsDevice(name) && amount.Sign() > 0 {
			return true
		}
	}
	return false
}

// resourceGroups reads the groups of a ClusterQueue or a Cohort, and leaves out those that are empty.
func (c *converter) resourceGroups(v *manifest.Value) [][]*offer {
	var groups [][]*offer
	names, covered := sets.New[string](), sets.New[string]()
	for _, item := range v.Items() {
		carried := c.coveredResources(item.Field("coveredResources"), covered)
		var group []*offer
		for _, flavor := range item.Field("flavors").Items() {
			o := readOffer(flavor, carried)
			if names.Has(o.name) {
				flavor.Fail("the flavor %s is listed twice", o.name)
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
			item.Fail("%.100s is covered twice", name)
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

func readOffer(v *manifest.Value, carried map[string]bool) *offer {
	o := &offer{at: v, name: readName(v.Field("name")), quota: resources.List{}, borrowingLimit: resources.List{}, lendingLimit: resources.List{}}
	missing := sets.KeySet(carried)
	for _, item := range v.Field("resources").Items() {
		name := item.Field("name").Text()
		if !missing.Has(name) {
			item.Field("name").Fail("%.100q is listed twice, or is not among the group's coveredResources", name)
		}
		missing.Delete(name)
		read := func(at *manifest.Value, into resources.List) {
			if amount := at.Quantity(); carried[name] {
				into[corev1.ResourceName(name)] = amount
			}
		}
		readLimit := func(at *manifest.Value, into resources.List) {
			if at.Present() {
				read(at, into)
				o.limits = append(o.limits, at)
			}
		}
		read(item.Field("nominalQuota"), o.quota)
		readLimit(item.Field("borrowingLimit"), o.borrowingLimit)
		readLimit(item.Field("lendingLimit"), o.lendingLimit)
	}
	if missing.Len() > 0 {
		v.Field("resources").Fail("it lacks %.100s, which the group covers", sets.List(missing)[0])
	}
	return o
}

// findFlavor gives a queue's offer its ResourceFlavor.
func (c *converter) findFlavor(o *offer) {
	if o.resourceFlavor = c.flavors[o.name]; o.resourceFlavor == nil {
		c.lose(o.at.Field("name"), "ResourceFlavor %s is not in the input, so the flavor has no node labels, taints or tolerations: add it", o.name)
		o.resourceFlavor = &resourceFlavor{}
	}
	o.used = true
}

// checkLimits drops the limits of a queue's offer if they have no effect.
func (c *converter) checkLimits(o *offer, inCohort bool) {
	if !inCohort {
		for _, limit := range o.limits {
			c.note(limit, noCohort)
		}
		o.borrowingLimit, o.lendingLimit = nil, nil
	}
	for _, name := range resources.Names(o.lendingLimit) {
		if resources.Less(o.quota[name], o.lendingLimit[name]) {
			o.at.Fail("the lendingLimit of %s is more than its nominalQuota", name)
		}
	}
}
