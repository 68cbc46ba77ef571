package lease

import (
	"net/http"
	"sync"
	"time"

	"github.com/shardfleet/shardfleet/internal/kube/httpdate"
)

// hubClock follows the hub's wall clock. A Date header is cut to whole seconds and is old when it
// arrives, so each one is a lower bound, and the highest bound is the best.
type hubClock struct {
	mu       sync.Mutex // guards date and received
	date     time.Time
	received time.Time
}

// clockStep is how far behind the estimate a Date must be to mean that the hub's clock was set back.
const clockStep = 5 * time.Second

func (c *hubClock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	bound, local := c.date.Add(time.Since(c.received)), time.Now().Round(0)
	// A local clock that agrees with the Dates is finer than they are, so replicas' times can be subtracted.
	if ahead := local.Sub(bound); c.received.IsZero() || 0 <= ahead && ahead < time.Second {
		return local
	}
	return bound
}

func (c *hubClock) observe(date time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	behind := c.date.Add(time.Since(c.received)).Sub(date)
	if c.received.IsZero() || behind < 0 || behind > clockStep {
		c.date, c.received = date, time.Now()
	}
}

func (c *hubClock) wrap(next http.RoundTripper) http.RoundTripper {
	return httpdate.Reader{Next: next, Observe: c.observe}
}
