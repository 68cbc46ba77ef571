package usage

import "time"

const (
	// countLag keeps a count behind the present, so that writes under way have landed, and a replica whose
	// clock is behind stamps nothing that the ledger has passed. A deleted Workload waits this long.
	countLag = time.Second
	// changeDelay gathers a namespace's changes, and outlasts countLag so that one count covers them.
	changeDelay = countLag + 100*time.Millisecond
	// urgentPause, and workloadPause for each Workload that was listed, is the least time from one count to an
	// urgent one. It trades the ledger's writes against how long deleted Workloads stay, holding no room.
	urgentPause   = 3 * time.Second
	workloadPause = 10 * time.Millisecond
	// A count waits catchUp for the cache to reach a list, and looks at each cachePoll.
	catchUp   = 5 * time.Second
	cachePoll = 50 * time.Millisecond
	// maxInterval bounds how long a finished Workload keeps its finalizer.
	maxInterval = time.Hour
	// deletedQueueMemory is how long a deleted queue's borrowing is remembered, for the counts still to come.
	deletedQueueMemory = 2 * maxInterval
)
