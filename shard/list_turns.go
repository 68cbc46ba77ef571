package shard

import (
	"context"
	"slices"
	"sort"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

const (
	// maxLists keeps a gain of thousands of namespaces from flooding the hub. A list for a key that its owner still
	// serves has less claim on the hub's time, and starts only while fewer than maxWarmingLists run.
	maxLists, maxWarmingLists = 8, 2
	// ownedRank comes before every partition.
	ownedRank = -1
)

// listInTurn puts first the keys that r owns, as nobody else serves them. The rest go partition by partition, so that
// each can change hands early: in any other order, nearly all would be warm only at the end.
func listInTurn[T client.Object](turns *listTurns, r *Replica, key Key, source listwatch.Source[T]) listwatch.Source[T] {
	list := source.List
	source.List = func(ctx context.Context) ([]T, string, error) {
		rank := key.Partition()
		if r.Owns(key) {
			rank = ownedRank
		}
		if err := turns.take(ctx, rank); err != nil {
			return nil, "", err
		}
		defer turns.end()
		return list(ctx)
	}
	return source
}

// listTurns lets a few lists run at a time, and gives the next turn to the lowest rank.
type listTurns struct {
	mu      sync.Mutex // guards the fields below
	running int
	waiting []listTurn // by rank, and then by arrival
}

type listTurn struct {
	rank  int // a partition, or ownedRank
	given chan struct{}
}

func (t listTurn) limit() int {
	if t.rank == ownedRank {
		return maxLists
	}
	return maxWarmingLists
}

// take waits for a turn, which the caller must end unless there is an error.
func (t *listTurns) take(ctx context.Context, rank int) error {
	turn := listTurn{rank, make(chan struct{})}
	t.mu.Lock()
	t.waiting = slices.Insert(t.waiting, sort.Search(len(t.waiting), func(i int) bool { return t.waiting[i].rank > rank }), turn)
	t.giveLocked()
	t.mu.Unlock()

	select {
	case <-turn.given:
		return nil
	case <-ctx.Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.waiting, func(w listTurn) bool { return w.given == turn.given }); i >= 0 {
		t.waiting = slices.Delete(t.waiting, i, i+1)
		return ctx.Err()
	}
	return nil // The turn came meanwhile.
}

func (t *listTurns) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running--
	t.giveLocked()
}

// promote is for partitions that were taken cold.
func (t *listTurns) promote(gained partition.Set) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, turn := range t.waiting {
		if turn.rank != ownedRank && gained.Has(turn.rank) {
			t.waiting[i].rank = ownedRank
		}
	}
	slices.SortStableFunc(t.waiting, func(a, b listTurn) int { return a.rank - b.rank })
	t.giveLocked()
}

func (t *listTurns) giveLocked() {
	for ; len(t.waiting) > 0 && t.running < t.waiting[0].limit(); t.running++ {
		close(t.waiting[0].given)
		t.waiting = slices.Delete(t.waiting, 0, 1)
	}
}
