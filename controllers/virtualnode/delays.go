package virtualnode

import "time"

const (
	// raceRetry is the wait after losing a race for the Node.
	raceRetry = time.Second
	// drainPoll trades reads against how soon a drain ends once the worker is empty.
	drainPoll = time.Second
	// rejectedRetry trades refused writes against how soon a change of the hub's policy is noticed. No
	// event announces one, and a growing backoff would soon reach many minutes.
	rejectedRetry = 10 * time.Second
	// fencedRetry is short, since a write that the fence refuses costs no request.
	fencedRetry = 250 * time.Millisecond
	// renewRetry and renewTimeout trade load on a slow hub against the attempts that fit in a Node's
	// grace period.
	renewRetry   = 2 * time.Second
	renewTimeout = 10 * time.Second
)
