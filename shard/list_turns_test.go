package shard

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
)

func TestTurnsGoByRankAndSkipWhoGaveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := &listTurns{free: 1}
		impatient, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		took := make(chan string, 5)
		for _, list := range []struct {
			name string
			rank int
		}{{"running", 9}, {"last", 5}, {"impatient", 0}, {"first", 1}, {"second", 1}} {
			ctx := t.Context()
			if list.name == "impatient" {
				ctx = impatient
			}
			go func() {
				if turns.take(ctx, list.rank) == nil {
					took <- list.name
				}
			}()
			synctest.Wait()
		}
		giveUp()

		var order []string
		for synctest.Wait(); len(took) == 1; synctest.Wait() {
			order = append(order, <-took)
			turns.end()
		}
		if want := []string{"running", "first", "second", "last"}; !slices.Equal(order, want) || turns.free != 1 {
			t.Errorf("the turns went to %v one at a time and %d are free, want %v and 1", order, turns.free, want)
		}
	})
}
