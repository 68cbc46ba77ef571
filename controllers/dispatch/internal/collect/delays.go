package collect

import "time"

const (
	// Grace is how long a lone unclaimed copy is kept, in case it is the first of many, and how often
	// one that is kept is reviewed. Longer is safer after a restore, but a stray runs for as long.
	Grace = 30 * time.Second
	// reviewTimeout frees a goroutine from a cluster that hangs. Shorter would fail slow reviews.
	reviewTimeout = 30 * time.Second
	// Retries of a failed review back off between these, trading garbage's stay against load.
	firstRetry   = 100 * time.Millisecond
	slowestRetry = 30 * time.Second
)
