package control

import (
	"time"

	"golang.org/x/time/rate"
)

// Rush tells a burst, which is worth batching, from a trickle, which should not wait. It is safe for
// concurrent use.
type Rush struct{ calm *rate.Limiter }

// NewRush returns a Rush that is on once events are more than slack ahead of calmRate a second. It ends
// within slack/calmRate seconds of the last.
func NewRush(calmRate rate.Limit, slack int) Rush { return Rush{rate.NewLimiter(calmRate, 2*slack)} }

// Count notes that some events have happened.
func (r Rush) Count(events int, now time.Time) {
	for range events {
		r.calm.AllowN(now, 1)
	}
}

// On reports whether a burst is under way.
func (r Rush) On(now time.Time) bool { return r.calm.TokensAt(now) < float64(r.calm.Burst())/2 }

// Delay returns how long an event waits for others: calm, or rushed during a burst.
func (r Rush) Delay(now time.Time, calm, rushed time.Duration) time.Duration {
	if r.On(now) {
		return rushed
	}
	return calm
}
