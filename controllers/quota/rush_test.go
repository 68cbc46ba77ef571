package quota

import (
	"testing"
	"time"
)

func TestOnlyABurstIsARush(t *testing.T) {
	r, now := newRush(), time.Now()
	for _, phase := range []struct {
		name                   string
		podsEachTenth, seconds int
		rush                   bool
	}{
		{"a steady trickle", 3, 60, false},
		{"the first second of a burst", 20, 1, true},
		{"a long burst", 20, 60, true},
		{"two seconds after it", 0, 2, false},
	} {
		for range 10 * phase.seconds {
			now = now.Add(time.Second / 10)
			r.admitted(phase.podsEachTenth, now)
		}
		if r.on(now) != phase.rush || (r.batchDelay(now) == rushDelay) != phase.rush {
			t.Errorf("%s: rush is %t, with a delay of %s", phase.name, r.on(now), r.batchDelay(now))
		}
	}
}
