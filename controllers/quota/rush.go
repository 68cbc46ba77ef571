package quota

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/shardfleet/shardfleet/internal/control"
)

const (
	// calmRate is the pods a second, and calmBurst the pods at once, that a replica admits without batching them.
	calmRate, calmBurst = 40, 100
	// rushDelay lets the pods that a controller creates together share one write of their reservations.
	rushDelay = 250 * time.Millisecond
)

// rush tells whether this replica is admitting a burst of pods. It is safe for concurrent use.
type rush struct{ calm *rate.Limiter }

func newRush() rush { return rush{rate.NewLimiter(calmRate, calmBurst)} }

func (r rush) admitted(pods int, now time.Time) {
	for range pods {
		r.calm.AllowN(now, 1)
	}
}

func (r rush) on(now time.Time) bool { return r.calm.TokensAt(now) < calmBurst/2 }

// batchDelay is how long a pod's event waits for others of its namespace.
func (r rush) batchDelay(now time.Time) time.Duration {
	if r.on(now) {
		return rushDelay
	}
	return control.BatchDelay
}
