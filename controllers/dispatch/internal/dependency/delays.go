package dependency

import "time"

const (
	// userCheck trades looking through caches against how long a dependency outlasts its last user.
	userCheck = 500 * time.Millisecond
	// servicesWait is how long a Job waits for the first list of the hub's Services before it is tried again.
	servicesWait = 5 * time.Second
	// defaultPullsTTL trades a read for each Job against how soon an edit of a default ServiceAccount counts.
	defaultPullsTTL = 30 * time.Second
	// collectTimeout frees a goroutine from a worker that hangs. Shorter would fail slow lists.
	collectTimeout = time.Minute
	// Retries of a failed collection back off between these, trading garbage's stay against load.
	firstRetry   = 100 * time.Millisecond
	slowestRetry = 30 * time.Second
	// sweepRetry does the same for a failed sweep.
	sweepRetry = 10 * time.Second
)
