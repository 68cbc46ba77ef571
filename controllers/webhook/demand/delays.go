package demand

import "time"

// How long a request is held. Longer waits refuse fewer requests that would have fitted, and delay those that will not.
const (
	// maxWait is how long a request waits for room. It outlasts a failover.
	maxWait = 18 * time.Second
	// maxControllerWait applies to Kubernetes' controllers, whose few workers serve every tenant, and which retry.
	maxControllerWait = 2 * time.Second
	// totalsLag is how long a quota's totals may take to show a deletion, once a demand is posted.
	totalsLag = 4 * time.Second
	// recountLag bounds the wait for a new limit to take effect.
	recountLag = 2 * time.Second
	// postTimeout bounds a request's wait for its demands to be written.
	postTimeout = 2 * time.Second
)

// How often the hub is called. Shorter intervals answer sooner, and load it more.
const (
	// pollInterval is also the time that the API server's cache of ResourceQuotas gets to see a new limit.
	pollInterval   = 100 * time.Millisecond
	repostInterval = time.Second
	// writeInterval is the least time between one replica's writes, each of which goes to every replica.
	writeInterval = 25 * time.Millisecond
	// etcd keeps each version of the whole notice, so a replica that has written burstBytes slows to bytesPerSecond.
	bytesPerSecond = 100_000
	burstBytes     = 1_000_000
	// maxPause lets a request that comes during a pause be posted in time.
	maxPause = postTimeout / 2
)
