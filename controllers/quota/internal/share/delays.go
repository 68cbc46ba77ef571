package share

import "time"

const (
	// writeInterval spaces the writes to a share for which nobody is waiting. A shorter one shows usage
	// sooner, but each write also defeats a grant that is on its way.
	writeInterval = 2 * time.Second
	// settleInterval replaces it in a burst, for a write that changes no total. The next copy of the
	// totals usually comes sooner, and saves that write.
	settleInterval = 30 * time.Second
	// linger frees a pod's room later, so that its end shares a write with its replacement.
	linger = 200 * time.Millisecond
	// recountAfter is how long a ResourceQuota must be unchanged before its recount. A shorter one could miss creates.
	recountAfter = time.Second
	// holdTimeout is how long a Job may hold room in its queue or in its quotas while it waits for the
	// other. A longer one leaves room idle, and a shorter one sends more Jobs back to wait.
	holdTimeout = 10 * time.Second
	// preemptionHoldTimeout replaces it while other Jobs are being stopped for this one.
	preemptionHoldTimeout = 5 * time.Minute
)
