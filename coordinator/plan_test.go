package coordinator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/lease"
)

// model is a fleet whose replicas answer the map when the test lets them.
type model struct {
	t        *testing.T
	replicas []replica
	// writing is what each replica may be writing, which lags its entry until it answers.
	writing map[string]partition.Set
	owner   [partition.Count]string
	moves   [partition.Count]int
	rings   map[string]*ring
	weights handover.Weights
	// patient keeps overloads from counting as lasting.
	patient   bool
	unweighed int
}

func newModel(t *testing.T, n int) *model { return newModelOn(t, n, map[string]*ring{}) }

// newModelOn shares rings between models, as they are slow to build.
func newModelOn(t *testing.T, n int, rings map[string]*ring) *model {
	m := &model{t: t, writing: map[string]partition.Set{}, rings: rings}
	for i := range n {
		m.join(name(i))
	}
	m.settle()
	m.moves = [partition.Count]int{}
	return m
}

func name(i int) string { return fmt.Sprint("fleet-", i) }

func (m *model) index(name string) int {
	return slices.IndexFunc(m.replicas, func(r replica) bool { return r.Name == name })
}

func (m *model) join(name string) {
	m.replicas = append(m.replicas, replica{Shard: handover.Shard{Name: name}, joining: true})
}

func (m *model) kill(name string) {
	m.replicas = slices.DeleteFunc(m.replicas, func(r replica) bool { return r.Name == name })
	delete(m.writing, name)
}

func (m *model) answer(i int) {
	r := &m.replicas[i]
	r.warm, r.released, m.writing[r.Name] = r.Warming, r.Releasing, r.Owned
}

func (m *model) step() (changed bool) {
	names := staying(m.replicas)
	key := strings.Join(slices.Sorted(slices.Values(names)), ",")
	if m.rings[key] == nil {
		m.rings[key] = newRing(names)
	}
	var taken partition.Set
	for i, shard := range plan(m.replicas, m.rings[key], load{&m.weights, m.unweighed, func(string) bool { return !m.patient }}) {
		r := &m.replicas[i]
		if shard != r.Shard {
			changed, r.released = true, partition.Set{} // The old answer is to an older epoch.
		}
		r.Shard, r.joining = shard, false
		m.writing[r.Name] = m.writing[r.Name].Union(r.Owned)
		if shared := taken.Intersect(m.writing[r.Name]); !shared.Empty() {
			m.t.Fatalf("%s and another replica may both write %s", r.Name, shared)
		}
		taken = taken.Union(m.writing[r.Name])
		for p := range r.Owned.All() {
			if m.owner[p] != r.Name {
				m.owner[p] = r.Name
				m.moves[p]++
			}
		}
	}
	return changed
}

func (m *model) settle() {
	for range 20 {
		for i := range m.replicas {
			m.answer(i)
		}
		if !m.step() {
			return
		}
	}
	m.t.Fatal("the map never settles")
}

func (m *model) checkBalance() {
	owned, limit := 0, (&ring{members: staying(m.replicas)}).limit()
	for _, r := range m.replicas {
		if owned += r.Owned.Len(); r.leaving && !r.Owned.Empty() || r.Owned.Len() > limit && m.weights == (handover.Weights{}) {
			m.t.Fatalf("%s (leaving: %t) owns %d partitions, and the limit is %d", r.Name, r.leaving, r.Owned.Len(), limit)
		}
	}
	if len(staying(m.replicas)) > 0 && owned != partition.Count {
		m.t.Fatalf("%d partitions have an owner", owned)
	}
}

func TestAHandoverWaitsForWarmthAndThenForRelease(t *testing.T) {
	m := newModel(t, 1)
	m.join(name(1))
	old, next := &m.replicas[0], &m.replicas[1]
	m.step()
	moving := next.Warming
	if m.step() || moving.Empty() || old.Owned != partition.Full() {
		t.Fatalf("before the newcomer is warm: %+v", m.replicas)
	}
	m.answer(1)
	if m.step(); m.step() || old.Releasing != moving || !next.Owned.Empty() {
		t.Fatalf("before the owner has let go: %+v", m.replicas)
	}
	m.answer(0)
	if m.step(); next.Owned != moving || old.Owned != partition.Full().Minus(moving) {
		t.Fatalf("after the handover: %+v", m.replicas)
	}
}

func TestADeadReplicasPartitionsMoveInOneStep(t *testing.T) {
	m := newModel(t, 3)
	m.kill(name(1))
	m.step()
	m.checkBalance()
}

func TestARollingRestartMovesEachPartitionAwayAndBack(t *testing.T) {
	for _, n := range []int{2, 3, 5, 8} {
		m := newModel(t, n)
		for i := n - 1; i >= 0; i-- {
			m.replicas[m.index(name(i))].leaving = true
			m.settle()
			m.kill(name(i))
			m.join(name(i))
			m.settle()
			m.checkBalance()
		}
		if most := slices.Max(m.moves[:]); most != 2 {
			t.Errorf("with %d replicas, a partition moved %d times", n, most)
		}
	}
}

func TestNoPartitionEverHasTwoWriters(t *testing.T) {
	rings := map[string]*ring{}
	for seed := range uint64(20) {
		random, m := rand.New(rand.NewPCG(seed, 0)), newModelOn(t, 2, rings)
		if seed%2 == 1 {
			m.weights = zipf(seed, 1)
		}
		for range 80 {
			who := name(random.IntN(4))
			switch i, roll := m.index(who), random.IntN(12); {
			case i < 0:
				m.join(who)
			case roll == 0:
				m.kill(who)
			case roll == 1:
				m.replicas[i].leaving = true
			default:
				m.answer(i)
			}
			if p := random.IntN(partition.Count); m.weights[p] > 0 {
				m.weights[p] += random.Int32N(10_000)
			}
			m.step()
		}
		m.settle()
		m.checkBalance()
	}
}

func TestTheRingIgnoresOrderAndRepeats(t *testing.T) {
	var names []string
	for i := range 16 {
		names = append(names, name(i))
	}
	want := newRing(names)
	slices.Reverse(names)
	if newRing(append(names, name(3))).owners != want.owners {
		t.Error("the same members gave another ring")
	}
}

func TestOnlyACurrentReportReleases(t *testing.T) {
	current := &v1alpha1.ShardMap{}
	current.UID = "map"
	shard := handover.Shard{Name: "a", Incarnation: "now", Epoch: 5, Releasing: partition.Of(1)}
	for what, tc := range map[string]struct {
		incarnation string
		report      handover.Report
		counts      bool
	}{
		"of the entry's epoch":   {"now", handover.Report{Map: "map", Epoch: 5}, true},
		"of a later epoch":       {"now", handover.Report{Map: "map", Epoch: 6}, true},
		"of an earlier epoch":    {"now", handover.Report{Map: "map", Epoch: 4}, false},
		"of a deleted map":       {"now", handover.Report{Map: "old", Epoch: 9}, false},
		"of another incarnation": {"then", handover.Report{Map: "map", Epoch: 5}, false},
	} {
		tc.report.Released = partition.Of(1)
		if got := new(coordinator).withReport(shard, lease.Peer{Incarnation: tc.incarnation, Report: tc.report.String()}, current); got.released.Has(1) != tc.counts {
			t.Errorf("a report %s: released is %q", what, got.released)
		}
	}
}

func TestANewMapGivesNothingOutUntilEveryoneHasLetGo(t *testing.T) {
	var c coordinator
	replicas := []replica{c.newcomer(lease.Peer{Identity: "a"}, &v1alpha1.ShardMap{}), c.newcomer(lease.Peer{Identity: "b"}, &v1alpha1.ShardMap{})}
	replicas[0].released = partition.Full()
	for _, shard := range plan(replicas, newRing(staying(replicas)), load{weights: &handover.Weights{}}) {
		if !shard.Owned.Empty() {
			t.Errorf("%s owns %s while b may still be obeying a deleted map", shard.Name, shard.Owned)
		}
	}
}
