package usage

import (
	"fmt"
	"testing"
	"time"
)

func TestCountsAreRegularAndSpread(t *testing.T) {
	now := time.Date(2026, 3, 1, 0, 0, 7, 0, time.UTC)
	var byMinute [5]int
	for i := range 1000 {
		namespace := fmt.Sprint("team-", i)
		next := nextCount(namespace, DefaultInterval, now)
		if !next.After(now) || next.Sub(now) > DefaultInterval ||
			!nextCount(namespace, DefaultInterval, next.Add(-1)).Equal(next) || nextCount(namespace, DefaultInterval, next).Sub(next) != DefaultInterval {
			t.Fatalf("%s is next counted at %s, but not by a replica that gains it later", namespace, next)
		}
		byMinute[(next.Sub(now)-1)/time.Minute]++
	}
	for minute, counts := range byMinute {
		if counts > 250 {
			t.Errorf("%d of 1,000 counts fall in minute %d", counts, minute)
		}
	}
}

func TestIntervalIsBounded(t *testing.T) {
	for interval, valid := range map[time.Duration]bool{0: true, time.Second: true, time.Hour: true, -1: false, time.Millisecond: false, 2 * time.Hour: false} {
		if _, err := (Options{Interval: interval}).complete(); (err == nil) != valid {
			t.Errorf("an interval of %s gives the error %v", interval, err)
		}
	}
}
