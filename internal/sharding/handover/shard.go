package handover

import (
	"errors"
	"fmt"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// Shard is a [v1alpha1.Shard] with its sets parsed.
type Shard struct {
	Name, Incarnation         string
	Epoch                     int64
	Owned, Warming, Releasing partition.Set
	HeldBack                  bool
}

// ParseShard reads an entry of the ShardMap.
func ParseShard(entry v1alpha1.Shard) (Shard, error) {
	owned, errOwned := partition.Parse(string(entry.Owned))
	warming, errWarming := partition.Parse(string(entry.Warming))
	releasing, errReleasing := partition.Parse(string(entry.Releasing))
	if err := errors.Join(errOwned, errWarming, errReleasing); err != nil {
		return Shard{}, fmt.Errorf("the ShardMap's entry for %q is damaged; delete the ShardMap to have it rebuilt: %w", entry.Name, err)
	}
	return Shard{entry.Name, entry.Incarnation, entry.Epoch, owned, warming, releasing, entry.HeldBack}, nil
}

// Entry returns the stored form.
func (s Shard) Entry() v1alpha1.Shard {
	return v1alpha1.Shard{
		Name:        s.Name,
		Incarnation: s.Incarnation,
		Epoch:       s.Epoch,
		Owned:       v1alpha1.PartitionSet(s.Owned.String()),
		Warming:     v1alpha1.PartitionSet(s.Warming.String()),
		Releasing:   v1alpha1.PartitionSet(s.Releasing.String()),
		HeldBack:    s.HeldBack,
	}
}
