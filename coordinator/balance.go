package coordinator

import (
	"cmp"
	"slices"

	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

const (
	// lightShard is the mean load below which the ring places all partitions, and weight only corrects it.
	lightShard = 1000
	// slack is the least excess that is worth a handover: a quarter of a worker, or a few namespaces.
	slack = 25
	// roomFactor bounds what a replica is given, as a multiple of the level. Its distance from
	// loadFactor keeps a replica that has just been given partitions from having to shed them.
	roomFactor = 1.04
	// Nobody counts as overloaded while more partitions than maxUnweighed are loading. A replica that has many
	// of those looks light, and would be given still more. A few that never load stop nothing.
	maxUnweighed = partition.Count / 16
)

// balancer places the busy partitions by weight.
type balancer struct {
	weights  *handover.Weights
	ring     *ring
	eligible []*replica
	busy     []int // heaviest first
	// holder is who will have a partition once the handovers under way have ended, or nil.
	holder [partition.Count]*replica
	load   map[*replica]int
	// level is the mean load, leaving out each partition that is heavier and one replica for it.
	level int
	light bool
}

// newBalancer returns nil if there is nobody to place partitions with.
func newBalancer(weights *handover.Weights, preferred *ring, eligible []*replica, holder func(p int) *replica) *balancer {
	s := &balancer{weights: weights, ring: preferred, eligible: eligible, load: map[*replica]int{}}
	total := weights.Sum(partition.Full())
	if len(eligible) == 0 {
		return nil
	}
	s.light = total < lightShard*len(eligible)
	for p, weight := range weights {
		if weight > 0 {
			s.busy = append(s.busy, p)
			if r := holder(p); r != nil && r.eligible() {
				s.move(p, r)
			}
		}
	}
	slices.SortStableFunc(s.busy, func(p, q int) int { return cmp.Compare(weights[q], weights[p]) })

	sharing := len(eligible)
	for _, p := range s.busy {
		if s.weight(p)*sharing <= total {
			break
		}
		total, sharing = total-s.weight(p), sharing-1
	}
	s.level = total / sharing
	return s
}

func (s *balancer) weight(p int) int { return int(s.weights[p]) }

func (s *balancer) move(p int, to *replica) {
	if from := s.holder[p]; from != nil {
		s.load[from] -= s.weight(p)
	}
	s.holder[p] = to
	s.load[to] += s.weight(p)
}

func (s *balancer) byLoad(a, b *replica) int { return cmp.Compare(s.load[a], s.load[b]) }

func (s *balancer) fits(p int, r *replica) bool {
	return float64(s.load[r]+s.weight(p)) <= roomFactor*float64(s.level)
}

// held returns a replica's busy partitions, heaviest first.
func (s *balancer) held(r *replica) []int {
	return slices.DeleteFunc(slices.Clone(s.busy), func(p int) bool { return s.holder[p] != r })
}

// overloaded reports whether r has more than its share, and much more than its heaviest partition.
func (s *balancer) overloaded(r *replica) bool {
	exceeds := func(base int, factor float64) bool {
		return s.load[r] > base+slack && float64(s.load[r]) > factor*float64(base)
	}
	return exceeds(s.level, loadFactor) && exceeds(s.weight(s.held(r)[0]), roomFactor)
}

// membersChanged reports whether a replica is joining, or a busy partition has lost its holder.
func (s *balancer) membersChanged() bool {
	return slices.ContainsFunc(s.eligible, func(r *replica) bool { return r.joining }) ||
		slices.ContainsFunc(s.busy, func(p int) bool { return s.holder[p] == nil })
}

// placeUnowned places the partitions that have no holder: by the ring where there is room, so that a
// replica which comes back finds its own, and otherwise with the lightest replica.
func (s *balancer) placeUnowned() {
	for _, p := range s.busy {
		if s.holder[p] != nil {
			continue
		}
		to := slices.MinFunc(s.eligible, s.byLoad)
		if i := slices.IndexFunc(s.eligible, func(r *replica) bool { return r.Name == s.ring.owners[p] }); s.fits(p, s.eligible[i]) {
			to = s.eligible[i]
		}
		s.move(p, to)
	}
}

// fillNewcomer fills a newcomer up to the level from the replicas above it, and moves nothing else.
func (s *balancer) fillNewcomer(newcomer *replica) {
	take := func(p int) bool {
		from := s.holder[p]
		if !s.fits(p, newcomer) || s.load[from]-s.weight(p) < s.level {
			return false
		}
		s.move(p, newcomer)
		return true
	}
	// A partition above the level needs a replica to itself, which only a newcomer can offer cheaply.
	for _, p := range s.busy {
		if w := s.weight(p); s.load[newcomer] == 0 && w > s.level && w <= s.load[s.holder[p]]-w {
			s.move(p, newcomer)
		}
	}
	for _, p := range s.busy {
		if s.ring.owners[p] == newcomer.Name {
			take(p)
		}
	}
	for donors := slices.Clone(s.eligible); len(donors) > 0; {
		if busiest := slices.MaxFunc(donors, s.byLoad); busiest == newcomer || !slices.ContainsFunc(s.held(busiest), take) {
			donors = slices.DeleteFunc(donors, func(r *replica) bool { return r == busiest })
		}
	}
}

// reduceOverloads brings the overloaded replicas down to the level, with few moves. It changes nothing
// unless that leaves the fleet more even, so a steady load causes no more moves.
func (s *balancer) reduceOverloads() {
	before, unevenness := s.holder, s.unevenness()
	// A replica that takes a large partition is overloaded in its turn, by smaller ones.
	for range s.eligible {
		for _, r := range s.eligible {
			if s.overloaded(r) {
				s.shed(r)
			}
		}
	}
	if s.unevenness() >= unevenness {
		for _, p := range s.busy {
			s.move(p, before[p])
		}
	}
}

func (s *balancer) shed(from *replica) {
	for _, p := range s.held(from) {
		if to := slices.MinFunc(s.eligible, s.byLoad); s.load[from]-s.weight(p) >= s.level && s.fits(p, to) {
			s.move(p, to)
		}
	}
	if !s.overloaded(from) {
		return
	}
	// What is left fits nowhere. The lightest goes to whoever could best make room for it.
	held := s.held(from)
	p := held[len(held)-1]
	immovable := map[*replica]int{}
	for _, q := range s.busy {
		if s.weight(q) >= s.weight(p) {
			immovable[s.holder[q]] += s.weight(q)
		}
	}
	to := slices.MinFunc(s.eligible, func(a, b *replica) int { return cmp.Or(cmp.Compare(immovable[a], immovable[b]), s.byLoad(a, b)) })
	if immovable[to]+s.weight(p) < s.load[from] {
		s.move(p, to)
	}
}

// unevenness is the sum of the squared loads, which is least when they are equal.
func (s *balancer) unevenness() (sum float64) {
	for _, r := range s.eligible {
		sum += float64(s.load[r]) * float64(s.load[r])
	}
	return sum
}
