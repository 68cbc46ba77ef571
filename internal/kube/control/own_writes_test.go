package control

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOwnWrites(t *testing.T) {
	var w OwnWrites[string]
	w.Record("a", "10")
	w.Record("gone", "11")
	w.RecordReplaced("old", "12")
	w.Forget("gone")
	for _, step := range []struct {
		key, cached string
		behind      bool
	}{{"a", "", true}, {"a", "9", true}, {"b", "9", false}, {"gone", "", false}, {"old", "12", true}, {"old", "13", false}, {"a", "10", false}, {"a", "", false}} {
		if got := w.CacheBehind(step.key, step.cached); got != step.behind {
			t.Errorf("%+v: got %t", step, got)
		}
	}
}

func TestEachOwnWriteHasItsOwnTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := OwnWrites[string]{Timeout: 3 * time.Second}
		w.Record("a", "10")
		time.Sleep(2 * time.Second) // The clock is synctest's.
		w.Record("a", "11")
		for _, want := range []bool{true, false} {
			time.Sleep(2 * time.Second)
			if got := w.CacheBehind("a", ""); got != want {
				t.Errorf("behind is %t, want %t", got, want)
			}
		}
	})
}
