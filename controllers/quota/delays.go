package quota

import "time"

const (
	// pausePerShare lengthens the pause between a quota's steps as it gains shares. It trades the speed of grants for CPU.
	pausePerShare = 150 * time.Microsecond
	// In a burst, a namespace's step waits this long for more pods or Workloads. They start later, and share one write.
	podBurstDelay, workloadBurstDelay = 250 * time.Millisecond, 100 * time.Millisecond
	// A step is retried this soon after it found its cache behind, lost a race, or was contradicted by a
	// read of the hub. The event that it lacked usually comes sooner, so shorter delays would only add requests.
	behindRetry, conflictRetry, contradictedRetry = 100 * time.Millisecond, time.Second, 10 * time.Second
	// eventRetry follows a refused Event. A shorter one would let refusals crowd out other pods' Events.
	eventRetry = 10 * time.Second
	// An audit judges a pod once, after judgeAfter, so that the totals include it. One that is older than
	// judgeWithin when first seen is not judged, as the totals of its time are no longer known.
	judgeAfter, judgeWithin = 4 * time.Second, time.Minute
)

// New totals cost a write of the quota's status, which every replica receives, and then a copy in each
// of its shares. Nobody waits for either, so the busy quotas of the whole fleet share a budget for both.
const (
	// statusCost is what each busy quota adds to the time between one quota's statuses: 5 a second.
	statusCost = 200 * time.Millisecond
	// copyCost is what each of their namespaces adds to the mean time between copies: 20 a second.
	copyCost = 50 * time.Millisecond
	// copyBurst lets a quota that is mostly idle show a change soon.
	copyBurst = 3
	// fleetCopyBurst is that for all quotas together, in namespaces.
	fleetCopyBurst = 90
	// totalsQuiet is how long the totals must be steady before a copy, unless one is overdue.
	totalsQuiet = 2 * time.Second
	// busyFor is how long a quota counts as busy after a change.
	busyFor = time.Minute
)
