package shard

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// weigh puts the weights of the owned partitions in the report, when they are due. One that is
// still loading is left out, so that the coordinator keeps what its last owner said.
func (a *assignment) weigh() {
	period := time.Since(a.weighedAt)
	if period < weighInterval*a.member.Options().RenewInterval {
		return
	}
	a.weighedAt = time.Now()

	weighed, weights := a.shard.Owned, handover.Weights{}
	for _, f := range a.followers {
		warm, _ := f.status()
		weighed = weighed.Intersect(warm)
	}
	for _, add := range a.weighers {
		add(&weights)
	}
	a.rates.addWeights(&weights, &a.changes, period, weighed)
	for p := range partition.Full().Minus(weighed).All() {
		weights[p] = 0
	}
	a.report.Weighed, a.report.Weights = weighed, weights
	ownedWeight.Set(float64(weights.Sum(weighed)))
	heaviestPartition.Set(float64(slices.Max(weights[:])))
}

// changeWeight is what one change a second weighs, where a cached object weighs 1.
const changeWeight = 10

// changeCounts has each partition's watch events since it was last weighed. Lists are not counted.
type changeCounts [partition.Count]atomic.Int32

func (c *changeCounts) count(key Key) { c[key.Partition()].Add(1) }

// changeRates turns counts into weight. It takes the lower of the last two periods, so that a burst weighs
// nothing, and a partition that calms down is light again at once.
type changeRates struct {
	previous handover.Weights
	// weighed is the partitions of the last call, and whole is those for which previous covers a whole period.
	weighed, whole partition.Set
}

func (r *changeRates) addWeights(weights *handover.Weights, counts *changeCounts, period time.Duration, weighed partition.Set) {
	for p := range weights {
		latest := int32(changeWeight * float64(counts[p].Swap(0)) / period.Seconds())
		if r.whole.Has(p) {
			weights[p] += min(latest, r.previous[p])
		} else {
			weights[p] += latest
		}
		r.previous[p] = latest
	}
	r.weighed, r.whole = weighed, weighed.Intersect(r.weighed)
}

func (s *store[T]) addWeights(weights *handover.Weights) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for key, objects := range s.byKey {
		weights[key.Partition()] += int32(len(objects)) //nolint:gosec // No cache holds 2³¹ objects.
	}
}

func (t *Tasks) addWeights(weights *handover.Weights) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range t.active {
		weights[a.partition] += t.task.Weight
	}
}
