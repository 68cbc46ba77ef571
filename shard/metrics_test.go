package shard

import (
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/lease"
)

func TestUnowned(t *testing.T) {
	a, b := lease.Peer{Identity: "a", Incarnation: "1"}, lease.Peer{Identity: "b", Incarnation: "2"}
	withB := func(entry v1alpha1.Shard) *v1alpha1.ShardMap {
		entry.Name, entry.Incarnation = "b", "2"
		return &v1alpha1.ShardMap{Spec: v1alpha1.ShardMapSpec{Shards: []v1alpha1.Shard{{Name: "a", Incarnation: "1", Owned: "0-999"}, entry}}}
	}
	whole := withB(v1alpha1.Shard{Owned: "1000-1023"})
	for name, test := range map[string]struct {
		shardMap *v1alpha1.ShardMap
		peers    []lease.Peer
		want     int
	}{
		"every owner lives":             {whole, []lease.Peer{a, b}, 0},
		"there is no map":               {nil, []lease.Peer{a, b}, 1024},
		"an owner has no Lease":         {whole, []lease.Peer{a}, 24},
		"an owner's Lease has expired":  {whole, []lease.Peer{a, {Identity: "b", Incarnation: "2", Expired: true}}, 24},
		"an owner has joined again":     {whole, []lease.Peer{a, {Identity: "b", Incarnation: "3"}}, 24},
		"partitions are between owners": {withB(v1alpha1.Shard{Owned: "1000-1019", Releasing: "1020-1023"}), []lease.Peer{a, b}, 4},
		"an entry is damaged":           {withB(v1alpha1.Shard{Owned: "x"}), []lease.Peer{a, b}, 24},
	} {
		if got := unowned(test.shardMap, test.peers); got != test.want {
			t.Errorf("when %s, %d partitions are unowned, want %d", name, got, test.want)
		}
	}
}

func TestHandoverTimer(t *testing.T) {
	of := partition.Of
	var (
		timer            handoverTimer
		before           handover.Shard
		warmed, released []float64
	)
	into := func(list *[]float64) prometheus.ObserverFunc { return func(v float64) { *list = append(*list, v) } }
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	for _, step := range []struct {
		what        string
		now, oldest time.Time
		shard       handover.Shard
	}{
		{"a dead replica's partition comes unwarmed", at(1), time.Time{}, handover.Shard{Owned: of(0)}},
		{"two start warming", at(2), at(2), handover.Shard{Owned: of(0), Warming: of(1, 2)}},
		{"two more start", at(4), at(2), handover.Shard{Owned: of(0), Warming: of(1, 2, 3, 4)}},
		{"the first two arrive, and one starts to leave", at(7), at(4), handover.Shard{Owned: of(1, 2), Warming: of(3, 4), Releasing: of(0)}},
		{"the others go elsewhere", at(8), at(7), handover.Shard{Owned: of(1, 2), Releasing: of(0)}},
		{"it has left", at(9), time.Time{}, handover.Shard{Owned: of(1, 2)}},
	} {
		if got := timer.advance(step.now, before, step.shard, into(&warmed), into(&released)); !got.Equal(step.oldest) {
			t.Errorf("when %s, the oldest handover began at %v, want %v", step.what, got, step.oldest)
		}
		before = step.shard
	}
	if !slices.Equal(warmed, []float64{5}) || !slices.Equal(released, []float64{2}) {
		t.Errorf("warming took %v and releasing %v, want [5] and [2]", warmed, released)
	}
}
