package convert

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// cohort is Kueue's kind. Ours are flat, so a tree of them becomes one, which has its root's name.
type cohort struct {
	*manifest.Object
	// above is its parent, or any cohort higher up. It is empty at the root.
	above string
	room  []*offer
}

func (c *converter) cohort(obj *manifest.Object) {
	spec := obj.Field("spec")
	co := &cohort{Object: obj, above: readOptionalName(spec.Field("parentName")), room: slices.Concat(c.resourceGroups(spec.Field("resourceGroups"))...)}
	c.cohorts[obj.Name] = co

	const noParent = "it has no effect in a cohort with no parent"
	for _, o := range co.room {
		for _, limit := range o.limits {
			c.loseIf(co.above != "", limit, "a part of a flattened tree has no limits: set them on its queues, or make it a cohort of its own", noParent)
		}
	}
	if w := readWeight(spec); !isOne(w.value) {
		c.loseIf(co.above != "", w.at, "a part of a flattened tree has no weight: give it to its queues", noParent)
	}
}

// root returns the top of a cohort's tree. A cohort need not be in the input, and then has no parent.
func (c *converter) root(name string) string {
	path := sets.New[*cohort]()
	for co := c.cohorts[name]; co != nil && co.above != ""; co = c.cohorts[name] {
		if path.Has(co) {
			co.Field("spec", "parentName").Fail("the cohort is its own ancestor")
			co.above = ""
			return name
		}
		path.Insert(co)
		name = co.above
	}
	for co := range path {
		co.above = name
	}
	return name
}

// emitCohorts follows the queues, since a cohort's own room goes in the flavors that they have got.
func (c *converter) emitCohorts() {
	roots := map[string]*v1alpha1.Cohort{}
	for _, name := range slices.Sorted(maps.Keys(c.cohorts)) {
		co, root := c.cohorts[name], c.root(name)
		if roots[root] == nil {
			roots[root] = &v1alpha1.Cohort{ObjectMeta: metav1.ObjectMeta{Name: root}}
			c.emit("Cohort", roots[root])
		}
		if root == name {
			roots[root].ObjectMeta = c.metadata(co.Object, name)
		} else {
			c.lose(co.Field("spec", "parentName"), "cohorts are flat, so its queues and its room join %s, and have no first claim on each other's room", root)
		}
		for _, o := range co.room {
			c.addRoom(&roots[root].Spec, c.pool(root), o)
		}
	}
}

// addRoom adds each quota of o to the flavors through which the pool's queues can borrow it.
func (c *converter) addRoom(spec *v1alpha1.CohortSpec, p *pool, o *offer) {
	var divided, full bool
	for _, name := range resources.Names(o.quota) {
		flavors := p.holders[slot{o.name, name}]
		if len(flavors) == 0 {
			flavors = []string{c.flavorName(p, []*offer{o})}
		}
		divided = divided || len(flavors) > 1
		for i, flavor := range flavors {
			if !addQuota(spec, flavor, name, part(name, o.quota[name], i, len(flavors))) {
				full = true
			}
		}
	}
	if divided {
		c.report(o.at, Lost, "the queues have %s in several flavors, so the cohort's room is divided evenly among them: adjust the parts", o.name)
	}
	if full {
		c.report(o.at, Lost, "a cohort may have only %d flavors of %d resources, so some of its room in %s is left out", maxFlavors, maxFlavorResources, o.name)
	}
}

// addQuota reports whether the schema had room for the amount.
func addQuota(spec *v1alpha1.CohortSpec, flavor string, name corev1.ResourceName, amount resource.Quantity) bool {
	i := slices.IndexFunc(spec.Flavors, func(f v1alpha1.CohortFlavor) bool { return f.Name == flavor })
	if i < 0 {
		if i = len(spec.Flavors); i == maxFlavors {
			return false
		}
		spec.Flavors = append(spec.Flavors, v1alpha1.CohortFlavor{Name: flavor, Quota: resources.List{}})
	}
	quota := spec.Flavors[i].Quota
	before, listed := quota[name]
	if !listed && len(quota) == maxFlavorResources {
		return false
	}
	quota[name] = resources.Plus(amount, before)
	return true
}
