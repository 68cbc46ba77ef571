package coordinator

import (
	"math"
	"slices"

	"github.com/buraksezer/consistent"
	"github.com/cespare/xxhash/v2"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

const (
	// loadFactor bounds a replica's partitions, and its weight, as a multiple of the mean.
	loadFactor = 1.10
	// pointsPerMember is enough for a join to move little more than the newcomer's part.
	pointsPerMember = 500
)

// ring is the preferred owner of each partition.
type ring struct {
	members []string
	owners  [partition.Count]string // all empty without members
}

// newRing builds from sorted, unique names, so that every coordinator finds the same ring.
func newRing(names []string) *ring {
	r := &ring{members: slices.Compact(slices.Sorted(slices.Values(names)))}
	if len(r.members) == 0 {
		return r
	}
	members := make([]consistent.Member, len(r.members))
	for i, name := range r.members {
		members[i] = ringMember(name)
	}
	hashed := consistent.New(members, consistent.Config{
		Hasher:            hasher{},
		PartitionCount:    partition.Count,
		ReplicationFactor: pointsPerMember,
		Load:              loadFactor,
	})
	for p := range r.owners {
		r.owners[p] = hashed.GetPartitionOwner(p).String()
	}
	return r
}

// limit is the most partitions that the ring gives one member.
func (r *ring) limit() int {
	return int(math.Ceil(float64(partition.Count) / float64(max(1, len(r.members))) * loadFactor))
}

type ringMember string

func (m ringMember) String() string { return string(m) }

type hasher struct{}

func (hasher) Sum64(data []byte) uint64 { return xxhash.Sum64(data) }
