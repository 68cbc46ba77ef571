package renew

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
)

func TestWhenATokenIsDue(t *testing.T) {
	const day, hour = 24 * time.Hour, time.Hour
	// The replica's own wall clock, in the bubble, is decades behind this.
	issued := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		life, held time.Duration
		own        bool
		// workerSays is the token's age by the worker's clock.
		workerSays time.Duration
		wantLeft   time.Duration
	}{
		"a long token is due at the maximum age":        {life: 7 * day, wantLeft: day},
		"a capped token is due after a third":           {life: day, wantLeft: 8 * hour},
		"an impossibly short token causes no flood":     {life: time.Second, wantLeft: 200 * time.Second},
		"a new owner counts from the issue":             {life: day, workerSays: 7 * hour, wantLeft: hour},
		"a new owner finds one overdue":                 {life: day, workerSays: 9 * hour, wantLeft: -hour},
		"a slow clock does not put a renewal off":       {life: day, held: 8 * hour, workerSays: -day, wantLeft: 0},
		"a fast clock does not repeat an own renewal":   {life: day, own: true, workerSays: day, wantLeft: 8 * hour},
		"an own token ages by the monotonic clock only": {life: day, own: true, held: 3 * hour, wantLeft: 5 * hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				claims, seen := worker.Claims{Issued: issued, Expires: issued.Add(c.life)}, heldToken{at: time.Now(), own: c.own}
				time.Sleep(c.held)
				if left := renewalAge(claims, day) - seen.age(claims, func() time.Time { return issued.Add(c.workerSays) }); left != c.wantLeft {
					t.Errorf("it is due in %s, want %s", left, c.wantLeft)
				}
			})
		})
	}
}
