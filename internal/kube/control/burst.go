package control

import (
	"time"

	"golang.org/x/time/rate"
)

// BurstDetector tells a burst, which is worth batching, from a trickle, which should not wait. It is safe for
// concurrent use.
type BurstDetector struct{ calm *rate.Limiter }

// NewBurstDetector returns a BurstDetector that is on once events are more than slack ahead of calmRate a second. It ends
// within slack/calmRate seconds of the last.
func NewBurstDetector(calmRate rate.Limit, slack int) BurstDetector {
	return BurstDetector{rate.NewLimiter(calmRate, 2*slack)}
}

// Count notes that some events have happened.
func (r BurstDetector) Count(events int, now time.Time) {
	for range events {
		r.calm.AllowN(now, 1)
	}
}

// On reports whether a burst is under way.
func (r BurstDetector) On(now time.Time) bool {
	return r.calm.TokensAt(now) < float64(r.calm.Burst())/2
}

// Delay returns how long an event waits for others: calm, or inBurst.
func (r BurstDetector) Delay(now time.Time, calm, inBurst time.Duration) time.Duration {
	if r.On(now) {
		return inBurst
	}
	return calm
}
