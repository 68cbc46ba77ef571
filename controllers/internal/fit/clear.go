package fit

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Leaving is the tier of an occupant that goes anyway.
const Leaving = -1

// Occupant is a Job that could make way for another.
type Occupant struct {
	v1alpha1.Candidate
	// Takes is by index of the room's nodes.
	Takes map[int]Amounts
}

// Clear returns a plan for a Job in a room of real nodes, and the occupants that must go first. It takes
// the lowest tiers that will do, of those the fewest and then the smallest, and none that could be spared.
// Among equals, earlier occupants go first. borrowed is as in [v1alpha1.Hold].
func (r Room) Clear(job Job, now time.Time, occupants []Occupant, borrowed map[string]int64) (Plan, []*Occupant, bool) {
	c := &clearing{packer: newPacker(r, job, now), borrowed: borrowed, byNode: map[int][]*Occupant{}, order: map[*Occupant]int{}}
	var all []*Occupant
	for i := range occupants {
		o := &occupants[i]
		all, c.order[o] = append(all, o), i
		for node := range o.Takes {
			c.byNode[node] = append(c.byNode[node], o)
		}
	}
	emptiest, short := c.placeWithout(all)
	if short != nil {
		return Plan{}, nil, false
	}

	var best []*Occupant
	var bestPlan Plan
	found := false
	for _, domains := range c.domainChoices(emptiest) {
		if victims, ok := c.within(domains).search(); ok {
			// The Job will be placed with no domain given, so it is judged that way.
			if plan, spared, ok := c.spare(victims); ok && (!found || c.compare(spared, 1, best, 1) < 0) {
				bestPlan, best, found = plan, spared, true
			}
		}
	}
	if found {
		return bestPlan, best, true
	}
	// Clearing for one pod set at a time can lead nowhere, when the others take what was cleared.
	slices.SortStableFunc(all, byTier)
	for _, o := range all {
		if c.affordable(o, best) {
			best = append(best, o)
		}
	}
	return c.spare(best)
}

func byTier(a, b *Occupant) int { return cmp.Compare(a.Tier, b.Tier) }

type clearing struct {
	*packer
	borrowed map[string]int64
	byNode   map[int][]*Occupant
	order    map[*Occupant]int
}

// domainChoices returns values for the sets that require a topology: each value for the first such set,
// and for the others those that fit with everyone gone.
func (c *clearing) domainChoices(emptiest Plan) []map[string]string {
	i := slices.IndexFunc(c.sets, func(s *podSet) bool { return s.Required })
	if i < 0 {
		return []map[string]string{nil}
	}
	first, values := c.sets[i], sets.New[string]()
	for node, allowed := range first.allowed {
		if allowed {
			values.Insert(c.room.Nodes[node].Labels[first.Topology])
		}
	}
	var choices []map[string]string
	for _, value := range sets.List(values) {
		domains := maps.Clone(emptiest.Domains)
		domains[first.Name] = value
		choices = append(choices, domains)
	}
	return choices
}

func (c *clearing) within(domains map[string]string) *clearing {
	narrowed, p := *c, *c.packer
	narrowed.packer, p.sets = &p, slices.Clone(p.sets)
	for i, set := range p.sets {
		if set.Required {
			pinned := *set
			pinned.allowed = slices.Clone(set.allowed)
			for node := range pinned.allowed {
				pinned.allowed[node] = set.allowed[node] && p.room.Nodes[node].Labels[set.Topology] == domains[set.Name]
			}
			p.sets[i] = &pinned
		}
	}
	return &narrowed
}

func (c *clearing) placeWithout(gone []*Occupant) (Plan, *Shortage) {
	p := *c.packer
	p.start = slices.Clone(p.start)
	for _, o := range gone {
		for node, takes := range o.Takes {
			p.start[node].free = plus(p.start[node].free, takes, 1)
		}
	}
	return p.place()
}

// search clears the cheapest node for the pods that have no place, until all have one.
func (c *clearing) search() (victims []*Occupant, found bool) {
	for _, short := c.placeWithout(nil); short != nil; _, short = c.placeWithout(victims) {
		more := c.cheapestNode(short, victims)
		if more == nil {
			return nil, false
		}
		victims = append(victims, more...)
	}
	return victims, true
}

// spare leaves out the victims that the Job can do without, the dearest first. It fails if they are not enough.
func (c *clearing) spare(victims []*Occupant) (Plan, []*Occupant, bool) {
	plan, short := c.placeWithout(victims)
	if short != nil {
		return Plan{}, nil, false
	}
	slices.SortStableFunc(victims, byTier)
	for i := range slices.Backward(victims) {
		fewer := slices.Delete(slices.Clone(victims), i, i+1)
		if spared, short := c.placeWithout(fewer); short == nil {
			plan, victims = spared, fewer
		}
	}
	return plan, victims, true
}

// cheapestNode returns the further occupants of one node whose going gives the short set more room at the least cost.
func (c *clearing) cheapestNode(short *Shortage, gone []*Occupant) (best []*Occupant) {
	set, bestGain, taken := short.set, 0, sets.New(gone...)
	for _, b := range short.bins {
		if !set.allowed[b.Node] || len(c.byNode[b.Node]) == 0 {
			continue
		}
		staying := slices.DeleteFunc(slices.Clone(c.byNode[b.Node]), taken.Has)
		if victims, gain := c.clearNode(b, set, staying, gone); gain > 0 {
			if gain = min(gain, short.Missing()); best == nil || c.compare(victims, gain, best, bestGain) < 0 {
				best, bestGain = victims, gain
			}
		}
	}
	return best
}

// clearNode returns the occupants that must go for one more pod to fit in a bin, and how many more then do.
func (c *clearing) clearNode(b bin, set *podSet, staying, gone []*Occupant) (victims []*Occupant, gain int) {
	before, free := set.holds(b.free), plus(b.free, nil, 0)
	lacking := plus(nil, set.Requests, before+1)
	lacking.Add(free, -1)
	relief := func(o *Occupant) (share float64) {
		for _, name := range set.names {
			if lack := lacking[name]; lack > 0 {
				share += float64(min(o.Takes[b.Node][name], lack)) / float64(lack)
			}
		}
		return share
	}
	slices.SortStableFunc(staying, func(x, y *Occupant) int {
		return cmp.Or(cmp.Compare(x.Tier, y.Tier), cmp.Compare(relief(y), relief(x)), cmp.Compare(c.size(x), c.size(y)))
	})
	for _, o := range staying {
		if set.holds(free) == before && relief(o) > 0 && c.affordable(o, gone, victims) {
			victims = append(victims, o)
			free.Add(o.Takes[b.Node], 1)
		}
	}
	for i := len(victims) - 1; i >= 0 && set.holds(free) > before; i-- {
		if less := plus(free, victims[i].Takes[b.Node], -1); set.holds(less) > before {
			free, victims = less, slices.Delete(victims, i, i+1)
		}
	}
	return victims, set.holds(free) - before
}

// affordable reports whether o's queue would still be borrowing before each eviction, if the largest came last.
func (c *clearing) affordable(o *Occupant, chosen ...[]*Occupant) bool {
	if o.Queue == "" {
		return true
	}
	sum, largest := float64(o.Size), o.Size
	for _, group := range chosen {
		for _, other := range group {
			if other.Queue == o.Queue {
				sum, largest = sum+float64(other.Size), max(largest, other.Size)
			}
		}
	}
	return sum-float64(largest) < float64(c.borrowed[o.Queue])
}

// size is how much an occupant has, on all nodes, of what the Job needs most.
func (c *clearing) size(o *Occupant) (sum float64) {
	for _, takes := range o.Takes {
		sum += float64(takes[c.sets[0].main])
	}
	return sum
}

// compare orders two sets of victims by what they cost for each pod that they make room for.
func (c *clearing) compare(a []*Occupant, gainA int, b []*Occupant, gainB int) int {
	cost := func(victims []*Occupant, gain int) []float64 {
		tier, count, size, last := float64(math.MinInt32), 0.0, 0.0, 0.0
		for _, o := range victims {
			if tier = max(tier, float64(o.Tier)); o.Tier != Leaving {
				count, size, last = count+1, size+c.size(o), max(last, float64(c.order[o]))
			}
		}
		return []float64{tier, count / float64(gain), size / float64(gain), last}
	}
	return slices.Compare(cost(a, gainA), cost(b, gainB))
}
