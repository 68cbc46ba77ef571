package coordinator

import (
	"cmp"
	"slices"

	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// replica is an incarnation that may still write: its entry in the map, and what it has reported.
type replica struct {
	handover.Shard
	joining  bool // not in the map before
	leaving  bool
	warm     partition.Set
	released partition.Set
}

func (r *replica) eligible() bool { return !r.leaving && !r.HeldBack }

// load is what the plan knows of the fleet's load.
type load struct {
	weights *handover.Weights
	// unweighed is how many partitions their owners are still loading.
	unweighed int
	// overloadedForLong is called for each overloaded replica, and reports whether overloadDelay has passed.
	overloadedForLong func(name string) bool
}

// staying returns the names that belong on the ring.
func staying(replicas []replica) []string {
	var names []string
	for _, r := range replicas {
		if r.eligible() {
			names = append(names, r.Name)
		}
	}
	return names
}

// plan takes every handover one step further and starts those that are due. It gives a partition
// to nobody while another replica owns it or has yet to release it.
func plan(before []replica, preferred *ring, load load) []handover.Shard {
	replicas := make([]*replica, len(before))
	byName := make(map[string]*replica, len(before))
	var blocked partition.Set
	for i, r := range before {
		r.Releasing = r.Releasing.Minus(r.released)
		if r.leaving {
			r.Warming = partition.Set{}
		}
		blocked = blocked.Union(r.Releasing)
		replicas[i], byName[r.Name] = &r, &r
	}

	var owner, next [partition.Count]*replica
	for _, r := range replicas {
		for p := range r.Owned.All() {
			owner[p] = r
		}
		for p := range r.Warming.All() {
			next[p] = r
		}
		r.Warming = partition.Set{}
	}
	eligible := slices.DeleteFunc(slices.Clone(replicas), func(r *replica) bool { return !r.eligible() })
	weighed := chooseByWeight(&owner, &next, eligible, preferred, load)
	chooseByRing(&owner, &next, eligible, func(p int) *replica { return byName[preferred.owners[p]] }, preferred.limit(), weighed, load.weights)

	for p := range partition.Count {
		from, to := owner[p], next[p]
		if from != nil && (to != nil && to.warm.Has(p) || to == nil && from.leaving) {
			from.Owned.Remove(p)
			from.Releasing.Add(p)
		}
		switch {
		case to == nil:
		case from == nil && !blocked.Has(p):
			to.Owned.Add(p)
		default:
			to.Warming.Add(p)
		}
	}

	shards := make([]handover.Shard, len(replicas))
	for i, r := range replicas {
		shards[i] = r.Shard
	}
	return shards
}

// chooseByWeight fills in where the busy partitions go and returns them. In a lightly loaded fleet it
// leaves a change of members to the ring.
func chooseByWeight(owner, next *[partition.Count]*replica, eligible []*replica, preferred *ring, load load) partition.Set {
	s := newBalancer(load.weights, preferred, eligible, func(p int) *replica { return cmp.Or(next[p], owner[p]) })
	if s == nil || s.light && s.membersChanged() {
		return partition.Set{}
	}
	s.placeUnowned()
	due := false
	for _, r := range eligible {
		if r.joining {
			s.fillNewcomer(r)
		}
	}
	for _, r := range eligible {
		due = load.unweighed <= maxUnweighed && s.overloaded(r) && load.overloadedForLong(r.Name) || due
	}
	if due {
		s.reduceOverloads()
	}
	for _, p := range s.busy {
		if next[p] = s.holder[p]; next[p] == owner[p] {
			next[p] = nil
		}
	}
	return partition.Of(s.busy...)
}

// chooseByRing fills in where the other partitions go. Each change of members also reshuffles a few
// partitions among the others on the ring. Following that would move them at every step of a rolling
// restart, so a partition leaves a staying owner only for a newcomer, or when the owner has too many.
// Then it is an idle one, so that evening out numbers never undoes evening out weight.
func chooseByRing(owner, next *[partition.Count]*replica, eligible []*replica, preferred func(p int) *replica, limit int,
	decided partition.Set, weights *handover.Weights,
) {
	if len(eligible) == 0 {
		return
	}
	count := map[*replica]int{}
	var stranded []int
	for p := range partition.Count {
		if preferred(p).joining && !decided.Has(p) {
			next[p] = preferred(p)
		}
		if holder := cmp.Or(next[p], owner[p]); holder == nil || holder.leaving {
			stranded = append(stranded, p)
		} else {
			count[holder]++
		}
	}

	place := func(p int) {
		if next[p] = preferred(p); count[next[p]] >= limit {
			next[p] = slices.MinFunc(eligible, func(a, b *replica) int { return cmp.Compare(count[a], count[b]) })
		}
		count[next[p]]++
	}
	for _, p := range stranded {
		place(p)
	}
	for p, from := range owner {
		if next[p] == nil && from != preferred(p) && count[from] > limit && weights[p] == 0 {
			count[from]--
			place(p)
		}
	}
}
