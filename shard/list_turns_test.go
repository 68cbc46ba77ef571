package shard

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

func TestTurnsGoByRankAndSkipWhoGaveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turns listTurns
		took := make(chan int, 2*maxLists)
		ask := func(ctx context.Context, rank int) {
			go func() {
				if turns.take(ctx, rank) == nil {
					took <- rank
				}
			}()
			synctest.Wait()
		}
		expect := func(want ...int) {
			t.Helper()
			var got []int
			for synctest.Wait(); len(took) > 0; {
				got = append(got, <-took)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("turns went to %v, want %v", got, want)
			}
		}

		impatient, giveUp := context.WithCancel(t.Context())
		for _, rank := range []int{9, 8, 7, 3} {
			ask(t.Context(), rank)
		}
		ask(impatient, 0)
		giveUp()
		expect(9, 8)
		turns.end()
		expect(3)

		// Owned keys may take the turns that warming leaves, and come first for those that it ends.
		for range maxLists - maxWarmingLists + 1 {
			ask(t.Context(), ownedRank)
		}
		expect(slices.Repeat([]int{ownedRank}, maxLists-maxWarmingLists)...)
		turns.end()
		expect(ownedRank)
		for range maxLists - maxWarmingLists {
			turns.end()
		}
		expect()
		turns.end()
		expect(7)

		ask(t.Context(), 4)
		ask(t.Context(), 5)
		turns.promote(partition.Of(5))
		expect(5)
	})
}
