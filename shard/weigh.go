package shard

import (
	"slices"
	"time"

	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// weigh puts the weights of the owned partitions in the report, when they are due. One that is
// still loading is left out, so that the coordinator keeps what its last owner said.
func (a *assignment) weigh() {
	if time.Since(a.weighedAt) < weighInterval*a.member.Options().RenewInterval {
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
	for p := range partition.Full().Minus(weighed).All() {
		weights[p] = 0
	}
	a.report.Weighed, a.report.Weights = weighed, weights
	ownedWeight.Set(float64(weights.Sum(weighed)))
	heaviestPartition.Set(float64(slices.Max(weights[:])))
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
