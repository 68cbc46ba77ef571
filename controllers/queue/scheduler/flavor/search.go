package flavor

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// searchLimit bounds the options tried for one Job, since many pod sets have too many combinations.
const searchLimit = 4096

// Option is a flavor for a pod set. Flavor is nil if the set needs none.
type Option struct {
	Flavor *v1alpha1.Flavor
	podSet string
	cost   resources.List
}

// Options holds, for each pod set, the flavors that suit it, the best first.
type Options [][]Option

// Choice is an option for each pod set.
type Choice []Option

// Need returns the room that c takes.
func (c Choice) Need() Amounts {
	sum := Amounts{}
	for _, o := range c {
		if o.Flavor != nil {
			sum.Add(In(o.Flavor.Name, o.cost))
		}
	}
	return sum
}

// PodSets returns c as it is stored.
func (c Choice) PodSets() []v1alpha1.PodSetAssignment {
	given := make([]v1alpha1.PodSetAssignment, len(c))
	for i, o := range c {
		if given[i].Name = o.podSet; o.Flavor != nil {
			given[i].Flavor, given[i].Usage, given[i].NodeLabels, given[i].Tolerations = o.Flavor.Name, o.cost, o.Flavor.NodeLabels, o.Flavor.Tolerations
		}
	}
	return given
}

// Name returns the flavor's, which is empty if there is none.
func (o Option) Name() string {
	if o.Flavor == nil {
		return ""
	}
	return o.Flavor.Name
}

// Keep returns the options that pass a test, given their pod set's name and their flavor's.
func (all Options) Keep(test func(podSet, flavor string) bool) Options {
	kept := make(Options, len(all))
	for i, options := range all {
		kept[i] = slices.DeleteFunc(slices.Clone(options), func(o Option) bool { return !test(o.podSet, o.Name()) })
	}
	return kept
}

// Within returns the options that would each fit in room.
func (all Options) Within(room Room) Options {
	kept := make(Options, len(all))
	for i, options := range all {
		kept[i] = slices.DeleteFunc(slices.Clone(options), func(o Option) bool { return !Choice{}.fits(o, room) })
	}
	return kept
}

// Names returns the flavors that any pod set could have.
func (all Options) Names() (names []string) {
	for _, options := range all {
		names = append(names, Choice(options).Names()...)
	}
	return names
}

// Names returns the chosen flavors.
func (c Choice) Names() []string {
	names := make([]string, len(c))
	for i, o := range c {
		names[i] = o.Name()
	}
	return names
}

// fits reports whether room has enough for o, beside the options that are in c.
func (c Choice) fits(o Option, room Room) bool {
	for name, sum := range o.cost {
		for _, earlier := range c {
			if earlier.Flavor == o.Flavor {
				sum = resources.Plus(sum, earlier.cost[name])
			}
		}
		if resources.Less(room.Of(Slot{o.Flavor.Name, name}), sum) {
			return false
		}
	}
	return true
}

// Any is the condition for [Options.Search] that accepts every choice.
func Any(Choice) bool { return true }

// Search returns the best choice that fits in room. viable must accept it, and every prefix of it.
func (all Options) Search(viable func(Choice) bool, room Room) (Choice, bool) {
	// This keeps a hopeless later pod set from being tried with every combination of the others.
	for _, options := range all[min(1, len(all)):] {
		if !slices.ContainsFunc(options, func(o Option) bool { return Choice{}.fits(o, room) }) {
			return nil, false
		}
	}
	chosen, tries := make(Choice, 0, len(all)), 0
	var extend func() bool
	extend = func() bool {
		if len(chosen) == len(all) {
			return true
		}
		for _, o := range all[len(chosen)] {
			if tries++; tries > searchLimit {
				return false
			}
			if !chosen.fits(o, room) {
				continue
			}
			if chosen = append(chosen, o); viable(chosen) && extend() {
				return true
			}
			chosen = chosen[:len(chosen)-1]
		}
		return false
	}
	found := viable(chosen) && extend()
	return chosen, found
}

// WhyNoRoom explains a failed search in what is free of a quota.
func (all Options) WhyNoRoom(quota, free Room) string {
	return cmp.Or(all.shortage(free, func(s Slot, need resource.Quantity) string {
		amounts := resources.InOneUnit(need, free.Of(s), quota.Of(s))
		return fmt.Sprintf("%s %s in flavor %q, %s of %s free", s.Resource, amounts[0], s.Flavor, amounts[1], amounts[2])
	}), "no flavors that one worker has have room for all its pods")
}

// WhyTooLarge explains a failed search in the whole quota.
func (all Options) WhyTooLarge(quota Room) string {
	return cmp.Or(all.shortage(quota, func(s Slot, need resource.Quantity) string {
		amounts := resources.InOneUnit(need, quota.Of(s))
		return fmt.Sprintf("%s %s in flavor %q, whose quota is %s", s.Resource, amounts[0], s.Flavor, amounts[1])
	}), "its pod sets together need more than the quota of their flavors")
}

// shortage says what each flavor lacks for the first pod set that fits in none, if there is one.
func (all Options) shortage(room Room, describe func(s Slot, need resource.Quantity) string) string {
	for _, options := range all {
		var lacks []string
		for _, o := range options {
			for _, name := range resources.Names(o.cost) {
				if s := (Slot{o.Flavor.Name, name}); resources.Less(room.Of(s), o.cost[name]) {
					lacks = append(lacks, describe(s, o.cost[name]))
					break
				}
			}
		}
		switch {
		case len(lacks) < len(options):
		case len(all) == 1:
			return "needs " + events.Join(lacks, "; or ")
		default:
			return fmt.Sprintf("pod set %q needs %s", options[0].podSet, events.Join(lacks, "; or "))
		}
	}
	return ""
}
