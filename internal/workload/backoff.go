package workload

import "time"

// maxDoublings caps the backoff at 64 times its first value.
const maxDoublings = 6

// Backoff returns how long a Job rests after one or more failed starts.
func Backoff(first time.Duration, failedStarts int32) time.Duration {
	return first << min(failedStarts-1, maxDoublings)
}
