package queue

import "time"

const (
	// pausePerWorkload lengthens the pause between steps as a pool grows. It trades the speed of admission for CPU.
	pausePerWorkload = 5 * time.Microsecond
	// offersLinger is how long offers are watched after the last Job that waited for a worker. Shorter has more Jobs
	// wait for a list of them, and longer has an idle replica follow every worker.
	offersLinger = 2 * time.Minute
	// A step is retried this soon after it found its cache behind, or lost a race. The event that it
	// lacked usually comes sooner, so a shorter delay would only add steps.
	behindRetry, conflictRetry = 100 * time.Millisecond, time.Second
)
