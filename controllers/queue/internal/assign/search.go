package assign

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// searchLimit bounds the options tried for one Job, since many pod sets have too many combinations.
const searchLimit = 4096

// candidate is a pending Workload, with the ways in which it could run.
type candidate struct {
	*v1alpha1.QueuedWorkload
	plan     *plan
	clusters labels.Selector
	// options holds, for each pod set, the flavors that suit it, the best first.
	options [][]option
	// takers remembers which of the workers that were asked would take the Job.
	takers map[*worker]bool
	// home, if set, is the only worker that the Job may have, since it may be running there.
	home *worker
}

// option is a flavor for a pod set. The flavor is nil if the set can do without.
type option struct {
	flavor *flavor
	cost   resources.List
	need   amounts
}

// choice is an option for each pod set.
type choice []option

func (c choice) need() amounts {
	sum := amounts{}
	for _, o := range c {
		sum.add(o.need)
	}
	return sum
}

// newCandidate returns, in place of a candidate, why no amount of waiting would admit the Workload.
func (p *plan) newCandidate(w *v1alpha1.QueuedWorkload) (c *candidate, problem string) {
	c = &candidate{QueuedWorkload: w, plan: p, takers: map[*worker]bool{}}
	var err error
	if c.clusters, err = labels.Parse(w.Spec.ClusterSelector); err != nil {
		return nil, fmt.Sprintf("its cluster selector is not valid: %v", err)
	}
	for i := range w.Spec.PodSets {
		set := &w.Spec.PodSets[i]
		if problem := p.unaccountable(set); problem != "" {
			return nil, problem
		}
		options := p.options(set)
		if wait := w.Status.QuotaWait; wait != nil {
			options = slices.DeleteFunc(options, func(o option) bool { return o.flavor != nil && slices.Contains(wait.FullFlavors, o.flavor.Name) })
		}
		if len(options) == 0 {
			return nil, fmt.Sprintf("the node selector or affinity of pod set %q rules out every flavor", set.Name)
		}
		c.options = append(c.options, options)
	}
	return c, ""
}

// options keeps the queue's order, except that a flavor whose devices the pods would leave idle is a
// last resort, and none at all for pods that cost nothing.
func (r *rules) options(set *v1alpha1.PodSet) []option {
	cost := r.cost(set)
	var apt, wasteful []option
	for _, f := range r.flavors {
		if !f.suits(&set.Template.Spec) {
			continue
		}
		if o := (option{f, cost, inFlavor(f.Name, cost)}); f.wasted(cost) {
			wasteful = append(wasteful, o)
		} else {
			apt = append(apt, o)
		}
	}
	if len(cost) == 0 {
		return append(apt, option{})
	}
	return append(apt, wasteful...)
}

// search returns the best choice that fits in every one of rooms, and of whose first pod sets viable
// approves at each step.
func (c *candidate) search(viable func(choice) bool, rooms ...amounts) (choice, bool) {
	chosen, taken, tries := make(choice, 0, len(c.options)), amounts{}, 0
	fits := func(o option) bool {
		for s, amount := range o.need {
			sum := resources.Plus(taken[s], amount)
			if slices.ContainsFunc(rooms, func(room amounts) bool { return resources.Less(room[s], sum) }) {
				return false
			}
		}
		return true
	}
	// This also keeps a hopeless last pod set from being tried with every combination of the others.
	for _, options := range c.options {
		if !slices.ContainsFunc(options, fits) {
			return nil, false
		}
	}

	var extend func() bool
	extend = func() bool {
		if len(chosen) == len(c.options) {
			return true
		}
		for _, o := range c.options[len(chosen)] {
			if tries++; tries > searchLimit {
				return false
			}
			if !fits(o) {
				continue
			}
			chosen = append(chosen, o)
			taken.add(o.need)
			if viable(chosen) && extend() {
				return true
			}
			taken.subtract(o.need)
			chosen = chosen[:len(chosen)-1]
		}
		return false
	}
	found := viable(chosen) && extend()
	return chosen, found
}

// find returns the best choice for which there is both room and a worker. Flavors come in order,
// unless only a later one leads to a worker on which the Job has not failed to start.
func (c *candidate) find(rooms ...amounts) (choice, bool) {
	if c.plan.onHub() {
		return c.search(anywhere, rooms...)
	}
	except := func(avoided []string) func(choice) bool {
		return func(chosen choice) bool {
			return slices.ContainsFunc(c.plan.workers, func(w *worker) bool { return !slices.Contains(avoided, w.Name) && c.runsOn(w, chosen) })
		}
	}
	if avoided := c.Status.AvoidClusters; len(avoided) > 0 {
		if chosen, found := c.search(except(avoided), rooms...); found {
			return chosen, true
		}
	}
	return c.search(except(nil), rooms...)
}

func anywhere(choice) bool { return true }

func (c *candidate) runsOn(w *worker, chosen choice) bool {
	if !w.offers(chosen) {
		return false
	}
	// A user can claim any home, so only a listed copy excuses a Job from the usual checks.
	if c.home != nil && (w != c.home || c.plan.copyFor(c.QueuedWorkload) != nil) {
		return w == c.home
	}
	takes, asked := c.takers[w]
	if !asked {
		takes = c.clusters.Matches(labels.Set(w.Labels)) && w.refusal(c.Spec.PodSets) == nil
		c.takers[w] = takes
	}
	return takes
}

// entry sets aside a choice that find returned, on the best worker for it.
func (c *candidate) entry(chosen choice) v1alpha1.AssignmentSetAside {
	entry := v1alpha1.AssignmentSetAside{
		Namespace: c.Namespace, Name: c.Name, ResourceVersion: c.ResourceVersion, PodSets: make([]v1alpha1.PodSetAssignment, len(chosen)),
	}
	for i, o := range chosen {
		set := &entry.PodSets[i]
		set.Name = c.Spec.PodSets[i].Name
		if f := o.flavor; f != nil {
			set.Flavor, set.Usage, set.NodeLabels, set.Tolerations = f.Name, o.cost, f.NodeLabels, f.Tolerations
		}
	}
	if !c.plan.onHub() {
		able := slices.DeleteFunc(slices.Clone(c.plan.workers), func(w *worker) bool { return !c.runsOn(w, chosen) })
		best := slices.MinFunc(able, preference(c.QueuedWorkload))
		entry.Cluster = &v1alpha1.ClusterReference{Name: best.Name, UID: best.UID}
	}
	return entry
}
