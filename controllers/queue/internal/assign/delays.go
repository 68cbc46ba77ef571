package assign

import "time"

// Every replica receives each write of a pool's status. A longer interval means fewer writes, and later admissions or totals.
const (
	// batchInterval lets the Jobs of a burst share a write. A full batch does not wait, nor do calmAdmissions a second.
	batchInterval  = 200 * time.Millisecond
	calmAdmissions = 10
	// statusInterval is for the writes for which no Job is waiting.
	statusInterval = time.Second
	// intervalPerQueue lengthens that for the queues of a large cohort.
	intervalPerQueue = 100 * time.Millisecond
)

const (
	// explainRetry follows a refused Event or reason. A shorter one would let refusals crowd out the other Jobs'.
	explainRetry = time.Minute
	// restPerWaiter spaces the surveys of a backlog. It trades fresh reasons for CPU, and delays no admission.
	restPerWaiter = 300 * time.Microsecond
	// newsInterval is the least time between two like Events about a queue.
	newsInterval = time.Minute
	// impliedAfter is how long a Cohort that a queue names may be missing before the fleet makes it. It lets a tool that
	// creates the queue first create the Cohort too, and delays the first Jobs of a new cohort.
	impliedAfter = 2 * time.Second
)
