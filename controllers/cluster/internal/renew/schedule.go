package renew

import (
	"time"

	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
)

// heldToken is a token and when this replica first had it, on its monotonic clock.
type heldToken struct {
	token string
	at    time.Time
	// own means that this replica asked for the token, and so knows its age without any wall clock.
	own bool
}

// renewalAge is the age at which a token is due. The two thirds that remain are for outages. A life
// shorter than the API allows is not believed, so that no worker can flood the hub with writes.
func renewalAge(claims worker.Claims, maxAge time.Duration) time.Duration {
	return min(max(claims.Expires.Sub(claims.Issued), worker.MinTokenLifetime)/3, maxAge)
}

// age uses the worker's clock only for a token that this replica did not ask for, and only if that makes
// it older. A wrong clock can then cause one early renewal, but cannot repeat or prevent renewals.
func (s heldToken) age(claims worker.Claims, workerTime func() time.Time) time.Duration {
	if s.own {
		return time.Since(s.at)
	}
	return max(workerTime().Sub(claims.Issued), time.Since(s.at))
}
