package scheduler

import "time"

const (
	// A worker's owner should plan a hold within planExpected, for which later Jobs wait. After planTimeout another worker is
	// asked. Shorter ones let a slow owner's room be taken, and longer ones let a faulty worker delay the queue.
	planExpected, planTimeout = 3 * time.Second, 30 * time.Second
	// replanPause follows a plan that has gone out of date. It bounds the writes if that keeps happening, and delays the preemptor.
	replanPause = 2 * time.Second
	// tenantLag is how long a ClusterQuota's totals may take to show that Jobs have stopped. Shorter risks evicting
	// twice for one Job, and longer delays a Job whose room another has taken.
	tenantLag = 20 * time.Second
	// tenantPoll is how often a Job that waits for a ClusterQuota, and outranks a running one, looks at its totals.
	tenantPoll = 5 * time.Second
)
