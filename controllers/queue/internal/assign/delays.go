package assign

import "time"

// Every replica receives each write of a queue's status. A longer interval means fewer writes, and later admissions or totals.
const (
	// batchInterval lets the Jobs of a burst share a write. The first does not wait, nor does a full batch.
	batchInterval = 200 * time.Millisecond
	// statusInterval is for the writes for which no Job is waiting.
	statusInterval = time.Second
)

// explainRetry follows a refused Event or reason. A shorter one would let refusals crowd out the other Jobs'.
const explainRetry = time.Minute
