package coordinator

import (
	"cmp"
	"context"
	"slices"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/lease"
)

// currentReplicas returns, sorted by name, the map's entries that may still write and the peers that it lacks.
// It also returns the entries whose incarnations have ended.
func (c *coordinator) currentReplicas(ctx context.Context, current *v1alpha1.ShardMap, peers []lease.Peer) (replicas []replica, ended []handover.Shard, err error) {
	unlisted := make(map[string]lease.Peer, len(peers))
	for _, peer := range peers {
		unlisted[peer.Identity] = peer
	}

	for _, entry := range current.Spec.Shards {
		shard, err := handover.ParseShard(entry)
		if err != nil {
			return nil, nil, err
		}
		peer := unlisted[entry.Name]
		if peer.Incarnation != entry.Incarnation || peer.Expired {
			if over, err := c.member.Revoke(ctx, entry.Name, entry.Incarnation); err != nil {
				return nil, nil, err
			} else if over {
				ended = append(ended, shard)
				continue
			}
		}
		replicas = append(replicas, c.withReport(shard, peer, current))
		delete(unlisted, entry.Name)
	}

	for _, peer := range unlisted {
		if peer.Expired {
			if over, err := c.member.Revoke(ctx, peer.Identity, peer.Incarnation); err != nil {
				return nil, nil, err
			} else if over {
				continue
			}
		}
		replicas = append(replicas, c.newcomer(peer, current))
	}
	slices.SortFunc(replicas, func(a, b replica) int { return cmp.Compare(a.Name, b.Name) })
	return replicas, ended, nil
}

// accountedFor reports whether each owner in a deleted map has ended, or is a peer that a new map will ask
// for its partitions. One whose Lease was deleted too is neither, and writes until it finds that out.
func (c *coordinator) accountedFor(ctx context.Context, peers []lease.Peer) (bool, error) {
	all := true
	for _, entry := range c.lastSeen {
		if slices.ContainsFunc(peers, func(p lease.Peer) bool { return p.Incarnation == entry.Incarnation }) {
			continue
		}
		ended, err := c.member.Revoke(ctx, entry.Name, entry.Incarnation)
		if err != nil {
			return false, err
		}
		all = all && ended
	}
	return all, nil
}

// withReport joins an entry with those parts of a peer's report that answer it.
func (c *coordinator) withReport(shard handover.Shard, peer lease.Peer, current *v1alpha1.ShardMap) replica {
	r := replica{Shard: shard}
	if peer.Incarnation != shard.Incarnation {
		return r
	}
	report := c.reports.of(peer)
	r.leaving = report.Leaving
	if report.Map == current.UID {
		r.warm = report.Warm
		// An older report may speak of an earlier release of a partition that has since come back.
		if report.Epoch >= shard.Epoch {
			r.released = report.Released
		}
	}
	return r
}

func (c *coordinator) newcomer(peer lease.Peer, current *v1alpha1.ShardMap) replica {
	r := replica{joining: true, leaving: c.reports.of(peer).Leaving}
	r.Name, r.Incarnation = peer.Identity, peer.Incarnation
	if current.UID == "" {
		// The map may have been deleted, and with it the record of what this replica owns.
		r.Releasing = partition.Full()
	}
	return r
}
