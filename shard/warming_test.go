package shard

import (
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

func TestWhatIsReportedAsWarm(t *testing.T) {
	type step struct {
		second      float64
		ready, warm partition.Set
		timedOut    int
	}
	of := partition.Of
	for name, steps := range map[string][]step{
		"those in between are gathered": {{0, of(1), of(1), 0}, {0.5, of(1, 2), of(1), 0}, {1, of(1, 2), of(1, 2), 0}},
		"the last is not kept waiting":  {{0, of(1), of(1), 0}, {0.1, of(1, 2, 3), of(1, 2, 3), 0}},
		"only what is warming counts":   {{0, of(1, 7), of(1), 0}},
		"one that is no longer ready":   {{0, of(1), of(1), 0}, {0.1, of(), of(), 0}},
		"a stall times out, once":       {{10, of(), of(), 0}, {11, of(), of(1, 2, 3), 3}, {12, of(), of(1, 2, 3), 0}},
		"progress puts the timeout off": {{8, of(1), of(1), 0}, {16, of(1, 2), of(1, 2), 0}, {26, of(1, 2), of(1, 2), 0}, {27, of(1, 2), of(1, 2, 3), 1}},
	} {
		t.Run(name, func(t *testing.T) {
			w, start := warming{timeout: 10 * time.Second}, time.Unix(1e9, 0)
			w.set(of(1, 2, 3), start)
			for _, s := range steps {
				warm, timedOut := w.report(s.ready, start.Add(time.Duration(s.second*float64(time.Second))))
				if warm != s.warm || timedOut != s.timedOut {
					t.Fatalf("at %g s, %v are warm and %d time out, want %v and %d", s.second, warm, timedOut, s.warm, s.timedOut)
				}
			}
		})
	}
}
