package shard

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

func TestWhileOwnerRunsOnceForEachTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, _ := newFenced(t)
		f.lose()
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		terms := make(chan context.Context, 10)
		var returned atomic.Bool
		go func() {
			f.whileOwner(ctx, f.key, func(owned context.Context) { terms <- owned })
			returned.Store(true)
		}()
		// The clock stands still meanwhile, so a loop that polled would fail.
		wantRuns := func(when string, want int) {
			t.Helper()
			if synctest.Wait(); len(terms) != want {
				t.Fatalf("%s: got %d runs, want %d", when, len(terms), want)
			}
		}

		wantRuns("while the key is another's", 0)
		other := (f.key.Partition() + 1) % partition.Count
		f.set("first", partition.Of(other))
		wantRuns("after gaining another partition", 0)
		f.own("first")
		wantRuns("after gaining the key", 1)
		first := <-terms
		if err := f.send(first, http.MethodPut); err != nil {
			t.Errorf("the owner cannot write: %v", err)
		}
		f.set("first", partition.Of(other, f.key.Partition()))
		wantRuns("later in the same term", 0)

		f.lose()
		wantRuns("after losing the key", 0)
		if cause := context.Cause(first); !errors.Is(cause, ErrNotOwned) {
			t.Errorf("the term ended with %v, want ErrNotOwned", cause)
		}
		f.own("first")
		wantRuns("after gaining it again", 1)
		<-terms
		f.own("second")
		wantRuns("as a new incarnation", 1)

		stop()
		if synctest.Wait(); !returned.Load() || (<-terms).Err() == nil {
			t.Error("it outlasts its context")
		}
	})
}

func TestWhileOwnerWaitsForTheLastRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, _ := newFenced(t)
		var runs atomic.Int32
		finish := make(chan struct{})
		go f.whileOwner(t.Context(), f.key, func(context.Context) {
			runs.Add(1)
			<-finish
		})
		synctest.Wait()
		f.lose()
		f.own("first")
		if synctest.Wait(); runs.Load() != 1 {
			t.Errorf("got %d runs while the first has not returned", runs.Load())
		}
		close(finish)
		if synctest.Wait(); runs.Load() != 2 {
			t.Errorf("got %d runs, want one for each of two terms", runs.Load())
		}
	})
}
