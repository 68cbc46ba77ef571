package lease

import "time"

// Defaults for the durations in [Options]. Shorter ones speed failover, and tolerate less delay from the hub.
const (
	DefaultRenewInterval = 2 * time.Second
	DefaultWriteDeadline = 6 * time.Second
	DefaultDuration      = 8 * time.Second
)

// minRenewGap delays a report a little, so that those which follow it closely share one write.
const minRenewGap = 25 * time.Millisecond

// retryDelay follows a failed claim or renewal. It trades load on a struggling hub for quick recovery.
func (o *Options) retryDelay() time.Duration { return o.RenewInterval / 4 }

// requestTimeout bounds one request. Two must fit in the write deadline, so that one lost request stops no writes.
func (o *Options) requestTimeout() time.Duration { return o.WriteDeadline / 2 }
