package convert

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A pool names the flavors of a cohort's queues, or of a queue that has none. Queues lend to each other
// by those names, so each must mean the same throughout.
type pool struct {
	// names is by the names of the ResourceFlavors that a flavor joins.
	names map[string]string
	taken map[string]bool
	// holders is the flavors that have a part of each slot.
	holders map[slot][]string
}

// A slot is what Kueue keeps a quota of.
type slot struct {
	resourceFlavor string
	resource       corev1.ResourceName
}

// pool returns a cohort's, or a new one if cohort is empty.
func (c *converter) pool(cohort string) *pool {
	if cohort == "" || c.pools[cohort] == nil {
		c.pools[cohort] = &pool{names: map[string]string{}, taken: map[string]bool{}, holders: map[slot][]string{}}
	}
	return c.pools[cohort]
}

func (c *converter) flavorName(p *pool, offers []*offer) string {
	var names []string
	for _, o := range offers {
		names = append(names, o.name)
	}
	joined, key := strings.Join(names, "-"), strings.Join(slices.Sorted(slices.Values(names)), " ")
	if p.names[key] == "" {
		p.names[key] = freeName(strings.ReplaceAll(joined, ".", "-"), validation.DNS1123LabelMaxLength, strings.Join(names, " "), func(name string) bool { return p.taken[name] })
		p.taken[p.names[key]] = true
	}
	name := p.names[key]
	if at := offers[len(offers)-1].at.Field("name"); len(offers) > 1 {
		c.note(at, "%s are joined in the flavor %s", strings.Join(names, " and "), name)
	} else if name != joined {
		c.note(at, "the flavor is named %s, as its name must be a DNS label that no other flavor has", name)
	}
	return name
}

// share records the flavors in which a queue has o, and reports whether the earlier queues have it in the same.
func (p *pool) share(o *offer, flavors []string) (same bool) {
	same = true
	for name := range o.quota {
		s := slot{o.name, name}
		before := len(p.holders[s])
		for _, flavor := range flavors {
			if !slices.Contains(p.holders[s], flavor) {
				p.holders[s] = append(p.holders[s], flavor)
			}
		}
		same = same && (before == 0 || before == len(flavors) && before == len(p.holders[s]))
	}
	return same
}
