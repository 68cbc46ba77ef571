package forecast

import "time"

const (
	// stopTakes is how long a Job is taken to need to stop. It matters less for its length than because the
	// scheduler already counts on the room meanwhile, and may preempt for what is missing.
	stopTakes = 500 * time.Millisecond
	// refusalLasts is how long a worker's no to a hold stands.
	refusalLasts = 10 * time.Second
)
