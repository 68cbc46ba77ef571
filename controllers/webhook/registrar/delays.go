package registrar

import "time"

const (
	// pause is the least time between passes. One pass then handles changes to many quotas, and each waits as long.
	pause = 100 * time.Millisecond
	// maxRetry trades load on a failing hub for how soon its recovery is noticed.
	maxRetry = 5 * time.Second
	// passTimeout frees the loop from a request that hangs.
	passTimeout = 30 * time.Second
	// maxIdle bounds the harm of a timer that does not follow the hub's clock.
	maxIdle = time.Hour
	// probeGrace is how long a probe may fail unreported, while the API server loads a new configuration.
	probeGrace = 5 * time.Second
	// recheckIssued is how often another issuer's certificate is checked, since it can expire or become valid with no event.
	recheckIssued = time.Minute
	// recheckReplicas trades lists of Leases for how soon a token is required once every replica accepts one.
	recheckReplicas = 2 * time.Second
)
