package control

import (
	"testing"
	"time"
)

func TestATrickleIsNoBurst(t *testing.T) {
	r, now := NewBurstDetector(40, 50), time.Now()
	for _, phase := range []struct {
		name               string
		eachTenth, seconds int
		burst              bool
	}{
		{"a steady trickle", 3, 60, false},
		{"the first second of a burst", 20, 1, true},
		{"a long burst", 20, 60, true},
		{"two seconds after it", 0, 2, false},
	} {
		for range 10 * phase.seconds {
			now = now.Add(time.Second / 10)
			r.Count(phase.eachTenth, now)
		}
		if delay := r.Delay(now, BatchDelay, time.Second); r.On(now) != phase.burst || (delay == time.Second) != phase.burst {
			t.Errorf("%s: burst is %t, with a delay of %s", phase.name, r.On(now), delay)
		}
	}
}
