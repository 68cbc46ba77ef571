package coordinator

import "time"

// These count renew intervals, so that they follow the fleet's other timing.
const (
	// overloadDelay is how long a replica must be overloaded before partitions move. If it were shorter,
	// a passing burst would cause handovers that cost more than they save.
	overloadDelay = 15
	// A crashing replica gets no partitions for firstHold, doubling to longestHold. Longer holds
	// disturb its keys less often, and leave the fleet short of a replica for longer.
	firstHold   = 15
	longestHold = 150
	// crashMemory is how long a crash counts. It outlasts the kubelet's longest backoff plus longestHold.
	crashMemory = 450
)

// expiryPoll trades CPU for how soon an expired Lease is noticed.
func (c *coordinator) expiryPoll() time.Duration { return c.opts.RenewInterval / 8 }

// pause is the wait after a failed write, between plans while nothing changes, and for other replicas
// to join a new fleet. A longer one saves work, and delays the next assignment.
func (c *coordinator) pause() time.Duration { return c.opts.RenewInterval / 2 }
