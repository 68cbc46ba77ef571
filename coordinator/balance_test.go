package coordinator

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// zipf spreads 50 workers and 2,000 namespaces over the partitions. The k-th largest of each has
// objects in proportion to 1/k^exponent, beside the weight of its connection or watch.
func zipf(seed uint64, exponent float64) (weights handover.Weights) {
	random := rand.New(rand.NewPCG(seed, 1))
	for _, kind := range []struct{ keys, objects, fixed float64 }{{50, 5_000, 100}, {2_000, 40_000, 5}} {
		sum := 0.0
		for k := range int(kind.keys) {
			sum += math.Pow(float64(k+1), -exponent)
		}
		for k := range int(kind.keys) {
			weights[random.IntN(partition.Count)] += int32(kind.fixed + kind.objects*math.Pow(float64(k+1), -exponent)/sum)
		}
	}
	return weights
}

func (m *model) mean() float64 {
	return float64(m.weights.Sum(partition.Full())) / float64(len(m.replicas))
}

// checkLoad returns the largest load, over the mean, that is not one partition and little more.
func (m *model) checkLoad() (worst float64) {
	m.t.Helper()
	for _, r := range m.replicas {
		var heaviest int32
		for p := range r.Owned.All() {
			heaviest = max(heaviest, m.weights[p])
		}
		if load := float64(m.weights.Sum(r.Owned)); load > 1.05*float64(heaviest) {
			worst = max(worst, load/m.mean())
		}
	}
	if worst > 1.15 {
		m.t.Errorf("a replica carries %.2f times the mean", worst)
	}
	return worst
}

// moved returns the partitions, and the weight, that have changed owner since the last call.
func (m *model) moved() (partitions, weight int) {
	for p, n := range m.moves {
		partitions, weight = partitions+n, weight+n*int(m.weights[p])
	}
	m.moves = [partition.Count]int{}
	return partitions, weight
}

func TestSkewedLoadIsBalancedWithFewMoves(t *testing.T) {
	rings := map[string]*ring{}
	for _, exponent := range []float64{0.5, 0.8, 1, 1.2, 1.5} {
		var worstLoad, worstJoin float64
		for seed := range uint64(20) {
			t.Run(fmt.Sprintf("exponent %g, seed %d", exponent, seed), func(t *testing.T) {
				m := newModelOn(t, 8, rings)
				m.weights = zipf(seed, exponent)
				m.settle()
				worstLoad = max(worstLoad, m.checkLoad())

				m.moved()
				m.join(name(8))
				m.settle()
				m.checkLoad()
				_, weight := m.moved()
				if worstJoin = max(worstJoin, float64(weight)/m.mean()); float64(weight) > 1.3*m.mean() {
					t.Errorf("a join moved %.2f times the ideal weight", float64(weight)/m.mean())
				}

				m.kill(name(int(seed % 9)))
				m.settle()
				m.checkLoad()
				m.checkBalance()
			})
		}
		t.Logf("exponent %g: at worst %.3f times the mean, and a join moves %.3f times the ideal", exponent, worstLoad, worstJoin)
	}
}

func TestALoadThatOnlyWaversComesToRest(t *testing.T) {
	rings := map[string]*ring{}
	for seed := range uint64(10) {
		random, m, steady := rand.New(rand.NewPCG(seed, 2)), newModelOn(t, 8, rings), zipf(seed, 1)
		waver := func(rounds int) (moves int) {
			for range rounds {
				for p, weight := range steady {
					m.weights[p] = weight + random.Int32N(weight/50+1)
				}
				m.settle()
			}
			moves, _ = m.moved()
			return moves
		}
		if first, later := waver(10), waver(20); first == 0 || later > 0 {
			t.Errorf("seed %d: %d moves at first, and %d later", seed, first, later)
		}
	}
}

func TestABurstOrATrifleMovesNothing(t *testing.T) {
	for what, tc := range map[string]struct {
		weight    int32
		busy      int
		patient   bool
		unweighed int
		moves     bool
	}{
		"a lasting overload":           {weight: 100, busy: 300, moves: true},
		"a burst":                      {weight: 100, busy: 300, patient: true},
		"a peer that is still loading": {weight: 100, busy: 300, unweighed: 300},
		"a few that never load":        {weight: 100, busy: 300, unweighed: 5, moves: true},
		"a light load":                 {weight: 5, busy: 20, moves: true},
		"a trifle":                     {weight: 5, busy: 6},
	} {
		m := newModel(t, 3)
		m.patient, m.unweighed = tc.patient, tc.unweighed
		for _, p := range slices.Collect(m.replicas[0].Owned.All())[:tc.busy] {
			m.weights[p] = tc.weight
		}
		m.settle()
		if moves, _ := m.moved(); (moves > 0) != tc.moves {
			t.Errorf("%s moved %d partitions", what, moves)
		}
	}
}

func TestASmallFleetsWorkersAreSpread(t *testing.T) {
	const worker = 100
	rings := map[string]*ring{}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 3))
		replicas, workers := 2+random.IntN(3), 1+random.IntN(6)
		m := newModelOn(t, replicas, rings)
		crowded := slices.Collect(m.replicas[0].Owned.All())[:workers]
		for range random.IntN(8) {
			m.weights[random.IntN(partition.Count)] = 1 + random.Int32N(10)
		}
		for _, p := range crowded {
			m.weights[p] = worker + random.Int32N(10)
		}
		m.settle()
		var held []int
		for _, r := range m.replicas {
			held = append(held, r.Owned.Intersect(partition.Of(crowded...)).Len())
		}
		if slices.Max(held)-slices.Min(held) > 1 {
			t.Errorf("seed %d: the replicas have %v workers", seed, held)
		}
	}
}

func TestAHotPartitionsNeighboursMoveAway(t *testing.T) {
	m := newModel(t, 3)
	for p := range 60 {
		m.weights[p] = 8
	}
	m.settle()
	owner := m.owner[0]
	m.weights[0] += 500
	m.settle()
	if rest := m.weights.Sum(m.replicas[m.index(owner)].Owned) - 508; m.owner[0] != owner || rest > slack {
		t.Errorf("the hot partition went from %s to %s, and %s keeps a weight of %d beside it", owner, m.owner[0], owner, rest)
	}
}

func TestHeavyPartitionsOnOneReplicaAreParted(t *testing.T) {
	m := newModel(t, 4)
	for p := range m.weights {
		m.weights[p] = 10
	}
	heavy := slices.Collect(m.replicas[0].Owned.All())[:3]
	for _, p := range heavy {
		m.weights[p] = 6000
	}
	m.settle()
	m.checkLoad()
}

func TestARollingRestartUnderLoadMovesLittleMoreThanAwayAndBack(t *testing.T) {
	m := newModel(t, 8)
	m.weights = zipf(1, 1)
	m.settle()
	m.moved()
	m.patient = true
	for i := 7; i >= 0; i-- {
		m.replicas[m.index(name(i))].leaving = true
		m.settle()
		m.kill(name(i))
		m.join(name(i))
		m.settle()
	}
	if _, weight := m.moved(); float64(weight) > 2.3*8*m.mean() {
		t.Errorf("the fleet's weight moved %.2f times", float64(weight)/8/m.mean())
	}
}
