package shard

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/lease"
)

var (
	register = promauto.With(metrics.Registry)

	ownedPartitions = register.NewGauge(prometheus.GaugeOpts{
		Name: "shardfleet_owned_partitions",
		Help: "Partitions that this replica owns.",
	})
	ownedWeight = register.NewGauge(prometheus.GaugeOpts{
		Name: "shardfleet_owned_weight",
		Help: "Weight of the partitions that this replica owns: their cached objects, watches, workers and rate of change.",
	})
	heaviestPartition = register.NewGauge(prometheus.GaugeOpts{
		Name: "shardfleet_heaviest_partition_weight",
		Help: "Weight of the heaviest partition that this replica owns. No balancing can split it.",
	})
	warmingPartitions = register.NewGauge(prometheus.GaugeOpts{
		Name: "shardfleet_warming_partitions",
		Help: "Partitions that this replica is about to own.",
	})
	releasingPartitions = register.NewGauge(prometheus.GaugeOpts{
		Name: "shardfleet_releasing_partitions",
		Help: "Partitions that this replica is giving up.",
	})
	gainedPartitions = register.NewCounter(prometheus.CounterOpts{
		Name: "shardfleet_gained_partitions_total",
		Help: "Partitions that this replica has gained.",
	})
	lostPartitions = register.NewCounter(prometheus.CounterOpts{
		Name: "shardfleet_lost_partitions_total",
		Help: "Partitions that this replica has handed over or lost.",
	})
	coldPartitions = register.NewCounter(prometheus.CounterOpts{
		Name: "shardfleet_cold_partitions_total",
		Help: "Partitions that this replica offered to take cold, because warming them timed out.",
	})
	_ = register.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "shardfleet_unowned_partitions",
		Help: "Partitions of the whole fleet, out of 1,024, that no live replica owns in this replica's view of the ShardMap and the Leases.",
	}, func() float64 {
		r := measured.Load()
		if r == nil {
			return partition.Count
		}
		latest, _ := r.view.Latest()
		return float64(unowned(latest, r.member.Peers()))
	})
	handoverSeconds = register.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "shardfleet_handover_duration_seconds",
		Help:    "Time that this replica's side of a handover took. The phase is warming, until it owns the partitions, or releasing, until it is rid of them.",
		Buckets: []float64{0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 30, 60},
	}, []string{"phase"})
	warmingSeconds   = handoverSeconds.WithLabelValues("warming")
	releasingSeconds = handoverSeconds.WithLabelValues("releasing")

	_ = register.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "shardfleet_handover_age_seconds",
		Help: "Age of this replica's oldest unfinished handover, or 0 if it has none.",
	}, func() float64 {
		if start := oldestHandover.Load(); start != nil && !start.IsZero() {
			return time.Since(*start).Seconds()
		}
		return 0
	})
	heldBack = register.NewGauge(prometheus.GaugeOpts{
		Name: "shardfleet_held_back",
		Help: "1 while this replica gets no partitions because it keeps dying, else 0.",
	})
	suspectPartitions = register.NewGauge(prometheus.GaugeOpts{
		Name: "shardfleet_suspect_partitions",
		Help: "Partitions with which two or more replicas have lately died, as the ShardMap lists them.",
	})
	mapEpoch = register.NewGauge(prometheus.GaugeOpts{
		Name: "shardfleet_shard_map_epoch",
		Help: "The latest epoch of the ShardMap that this replica has seen.",
	})
	fencedWrites = register.NewCounter(prometheus.CounterOpts{
		Name: "shardfleet_fenced_writes_total",
		Help: "Writes refused because their key was not owned or the Lease was overdue.",
	})
	cachedObjects = register.NewGaugeVec(prometheus.GaugeOpts{
		Name: "shardfleet_cache_objects",
		Help: "Objects in this replica's sharded caches. A kind is split by namespace, or by a partition label.",
	}, []string{"kind", "split_by"})
	openWatches = register.NewGaugeVec(prometheus.GaugeOpts{
		Name: "shardfleet_cache_watches",
		Help: "Watches on the hub that feed this replica's sharded caches.",
	}, []string{"kind", "split_by"})
)

// These are read at each scrape, so that the gauges keep moving while the replica is stuck.
var (
	measured       atomic.Pointer[Replica]
	oldestHandover atomic.Pointer[time.Time]
)

// unowned counts the partitions that shardMap, which may be nil, gives to no live peer.
func unowned(shardMap *v1alpha1.ShardMap, peers []lease.Peer) int {
	if shardMap == nil {
		return partition.Count
	}
	var owned partition.Set
	for _, entry := range shardMap.Spec.Shards {
		live := slices.ContainsFunc(peers, func(p lease.Peer) bool {
			return p.Identity == entry.Name && p.Incarnation == entry.Incarnation && !p.Expired
		})
		if shard, err := handover.ParseShard(entry); live && err == nil {
			owned = owned.Union(shard.Owned)
		}
	}
	return partition.Count - owned.Len()
}

// handoverTimer knows since when each partition has been warming or releasing.
type handoverTimer struct{ warming, releasing startTimes }

// advance takes the replica from one entry of the ShardMap to the next. Partitions that finish
// together are one observation. It returns when the oldest unfinished handover began, or zero.
func (t *handoverTimer) advance(now time.Time, before, after handover.Shard, warmed, released prometheus.Observer) time.Time {
	if start := t.warming.earliest(before.Warming.Intersect(after.Owned)); !start.IsZero() {
		warmed.Observe(now.Sub(start).Seconds())
	}
	if start := t.releasing.earliest(before.Releasing.Minus(after.Releasing)); !start.IsZero() {
		released.Observe(now.Sub(start).Seconds())
	}
	for p := range after.Warming.Minus(before.Warming).All() {
		t.warming[p] = now
	}
	for p := range after.Releasing.Minus(before.Releasing).All() {
		t.releasing[p] = now
	}
	return earlier(t.warming.earliest(after.Warming), t.releasing.earliest(after.Releasing))
}

type startTimes [partition.Count]time.Time

func (s *startTimes) earliest(partitions partition.Set) (first time.Time) {
	for p := range partitions.All() {
		first = earlier(first, s[p])
	}
	return first
}

// earlier takes zero to mean never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
