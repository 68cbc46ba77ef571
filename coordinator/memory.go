package coordinator

import (
	"slices"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/lease"
)

// ages tells for how long facts have been true without a break, on this process's monotonic clock.
// A new coordinator starts from zero, which only makes it wait longer.
type ages[Fact comparable] struct{ previous, current map[Fact]time.Time }

// nextRound begins a round. A fact that was not asked about in the last one is forgotten.
func (a *ages[Fact]) nextRound() { a.previous, a.current = a.current, map[Fact]time.Time{} }

func (a *ages[Fact]) of(fact Fact) time.Duration {
	since, known := a.previous[fact]
	if !known {
		since = time.Now()
	}
	a.current[fact] = since
	return time.Since(since)
}

// lastPlan is a map that needed no change, and the peers at that time. Planning again can wait until either
// changes, or until a delay may have ended.
type lastPlan struct {
	current *v1alpha1.ShardMap
	peers   []lease.Peer
	until   time.Time
}

func (s lastPlan) stillValid(current *v1alpha1.ShardMap, peers []lease.Peer) bool {
	return current == s.current && slices.Equal(peers, s.peers) && time.Now().Before(s.until)
}

// reports is a cache of the peers' parsed reports, keyed by their text.
type reports map[string]*handover.Report

// update drops the reports that no peer has any more.
func (r *reports) update(peers []lease.Peer) {
	next := make(reports, len(peers))
	for _, peer := range peers {
		next[peer.Report] = r.of(peer)
	}
	*r = next
}

// of returns a report that must not be changed.
func (r *reports) of(peer lease.Peer) *handover.Report {
	if report := (*r)[peer.Report]; report != nil {
		return report
	}
	return new(handover.ParseReport(peer.Report))
}

// recordWeights notes the weights that owners report. Every replica does so, since a dead owner's
// weights are needed most when its Lease is gone, and by whoever is coordinator then. It returns how many
// partitions have no weight from their present owner, which is still loading them.
func (c *coordinator) recordWeights(current *v1alpha1.ShardMap, peers []lease.Peer) (unweighed int) {
	byIncarnation := make(map[string]*handover.Report, len(peers))
	for _, peer := range peers {
		byIncarnation[peer.Incarnation] = c.reports.of(peer)
	}
	for _, entry := range current.Spec.Shards {
		report := byIncarnation[entry.Incarnation]
		if report == nil {
			continue
		}
		owned, _ := partition.Parse(string(entry.Owned)) // currentReplicas reports a damaged entry.
		for p := range report.Weighed.Intersect(owned).All() {
			c.weights[p] = report.Weights[p]
		}
		unweighed += owned.Minus(report.Weighed).Len()
	}
	return unweighed
}
