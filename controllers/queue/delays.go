package queue

import "time"

const (
	// pausePerJudged lengthens the pause between steps for each Job that holds room, and each run of like Jobs
	// that waits. It trades the speed of admission for CPU.
	pausePerJudged = 20 * time.Microsecond
	// offersLinger is how long offers are watched after the last Job that waited for a worker. Shorter has more Jobs
	// wait for a list of them, and longer has an idle replica follow every worker.
	offersLinger = 2 * time.Minute
	// A step is retried this soon after it found its cache behind, or lost a race. The event that it
	// lacked usually comes sooner, so a shorter delay would only add steps.
	behindRetry, conflictRetry = 100 * time.Millisecond, time.Second
)

const (
	// forecastAfter is how old a waiting Job must be before its pool gets a forecast, so that Jobs which start at once cost no write.
	forecastAfter = 2 * time.Second
	// forecastSettle is how long a pool must have been quiet, which a forecast awaits for at most forecastRest. It outlasts an offer's delay.
	forecastSettle = 400 * time.Millisecond
	// forecastBudget is how long one forecast may look ahead for. Longer gives more of a long line a start.
	forecastBudget = time.Second
	// The rest between a pool's forecasts is the longest of these: a fixed time, a multiple of what the last one took, and a
	// time for each Job that waits. They trade fresh positions for writes, CPU and bytes written.
	forecastRest, forecastRestRatio, forecastRestPerWaiter = 2 * time.Second, 10, time.Millisecond
)
