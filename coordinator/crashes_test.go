package coordinator

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/lease"
)

func TestAPartitionThatKillsItsOwnersIsNarrowedDown(t *testing.T) {
	const fatal = 500
	m := newModel(t, 8)
	var records []v1alpha1.CrashRecord
	for death, most := range []int{0, 40, 12} {
		records = recordCrashes(records, []handover.Shard{m.replicas[m.index(m.owner[fatal])].Shard})
		m.kill(m.owner[fatal])
		m.settle()
		if found := suspects(records); found.Len() > most || found.Has(fatal) != (most > 0) {
			t.Errorf("after %d deaths the suspects are %q", death+1, found)
		}
	}
}

func TestOnlyAnEndWithPartitionsIsACrash(t *testing.T) {
	a, b := handover.Shard{Name: "a", Owned: partition.Of(1)}, handover.Shard{Name: "b", Warming: partition.Of(2)}
	left := handover.Shard{Name: "c", Releasing: partition.Of(3)}
	got := recordCrashes(recordCrashes(nil, []handover.Shard{a, b, left}), []handover.Shard{a})
	if want := []v1alpha1.CrashRecord{{Name: "b", Count: 1, Partitions: "2"}, {Name: "a", Count: 2, Partitions: "1"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if found := suspects(got); !found.Empty() {
		t.Errorf("one replica's deaths accuse %s", found)
	}
}

func TestAtMostHalfOfTheFleetIsHeldBack(t *testing.T) {
	for what, tc := range map[string]struct {
		crashes []int32
		held    []string
	}{
		"the only replica":    {[]int32{9}, nil},
		"one of two":          {[]int32{0, 3}, []string{name(1)}},
		"two crashes":         {[]int32{0, 2}, nil},
		"the worst of a many": {[]int32{3, 5, 3, 4, 3}, []string{name(1), name(3)}},
	} {
		var (
			replicas []replica
			records  []v1alpha1.CrashRecord
			held     []string
		)
		for i, n := range tc.crashes {
			replicas = append(replicas, replica{Shard: handover.Shard{Name: name(i)}, joining: true})
			records = append(records, v1alpha1.CrashRecord{Name: name(i), Count: n})
		}
		holdBack(replicas, records, func(_ replica, crashes int32) bool { return hold(crashes, time.Second) == 0 })
		for _, r := range replicas {
			if r.HeldBack {
				held = append(held, r.Name)
			}
		}
		if !slices.Equal(held, tc.held) {
			t.Errorf("%s: %v are held back, want %v", what, held, tc.held)
		}
	}
}

func TestAHoldDoublesEndsAndIsForgotten(t *testing.T) {
	for crashes, want := range map[int32]time.Duration{3: 30 * time.Second, 4: time.Minute, 1000: 5 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			c := coordinator{opts: lease.Options{RenewInterval: lease.DefaultRenewInterval}, ring: newRing(nil)}
			current := &v1alpha1.ShardMap{Spec: v1alpha1.ShardMapSpec{Crashes: []v1alpha1.CrashRecord{{Name: "b", Count: crashes}}}}
			after := func(wait time.Duration) v1alpha1.ShardMapSpec {
				time.Sleep(wait)
				c.uptimes.nextRound()
				c.crashes.nextRound()
				return c.decide(current, []replica{
					{Shard: handover.Shard{Name: "a", Owned: partition.Full()}},
					{Shard: handover.Shard{Name: "b", HeldBack: true}},
				}, nil)
			}
			after(0)
			if b := after(want - time.Second).Shards[1]; !b.HeldBack || b.Warming != "" {
				t.Errorf("%d crashes: let in before %s", crashes, want)
			}
			if spec := after(time.Second); spec.Shards[1].HeldBack || spec.Shards[1].Warming == "" || len(spec.Crashes) != 1 {
				t.Errorf("%d crashes: after %s the map says %+v", crashes, want, spec)
			}
			if spec := after(15 * time.Minute); len(spec.Crashes) != 0 {
				t.Errorf("%v is never forgotten", spec.Crashes)
			}
		})
	}
}
