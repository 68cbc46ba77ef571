package shard

import "time"

const (
	// drainTimeout is how long a write in flight may hold up the handover of its partition. Shorter
	// would let more writes land after the next owner's.
	drainTimeout = 5 * time.Second
	// Waiting for a cache or for the Lease costs no request, so it has no growing backoff.
	syncRetry  = 200 * time.Millisecond
	leaseRetry = time.Second
	// These follow a failed list, and trade load on the hub against the wait for a handover or a start.
	errorRetry = time.Second
	startRetry = 2 * time.Second
	// watchStretch multiplies a Reflector's 5 to 10 minutes for a namespace's watch. Starting tens of thousands again
	// that often keeps an idle hub busy. Longer notices a right that was taken away later.
	watchStretch = 6
	// timeoutCheck is how late a warm timeout may be noticed.
	timeoutCheck = time.Second
	// gatherWarm spaces the reports of a long warm-up. Each costs two epochs, and has both owners start their watches again.
	gatherWarm = time.Second
	// listPatience is how long reads wait for a gained namespace's list before they go to the server too.
	listPatience = time.Second
	// gatherEvents is how often a sharded manager's handlers get events. A replica that keeps up would otherwise
	// reconcile an object for each of its children's changes, and often before the cache shows its own write.
	gatherEvents = 100 * time.Millisecond
	// leaderCheck is how late a leader may notice that its Lease is overdue.
	leaderCheck = 100 * time.Millisecond
	// These are controller-runtime's defaults.
	stockLeaseDuration = 15 * time.Second
	stockSyncPeriod    = 10 * time.Hour
	// weighInterval counts renew intervals. It trades fresh weights against waking every peer.
	weighInterval = 5
)
