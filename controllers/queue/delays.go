package queue

import "time"

const (
	// pausePerWaiter lengthens the pause between steps as a backlog grows. It trades the speed of admission for CPU.
	pausePerWaiter = 60 * time.Microsecond
	// A step is retried this soon after it found its cache behind, or lost a race. The event that it
	// lacked usually comes sooner, so a shorter delay would only add steps.
	behindRetry, conflictRetry = 100 * time.Millisecond, time.Second
)
