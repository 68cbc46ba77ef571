package cluster

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// listTimeout bounds a list of a worker's Jobs, and the opening of a watch on them. Shorter finds a
	// hung worker sooner, but drops one that has many Jobs.
	listTimeout = time.Minute
	// filePoll trades reading files against how soon a changed one is used. Notifications would miss
	// network mounts, and would need a watch on every link that leads to the file.
	filePoll = 2 * time.Second
	// hubRetry paces reads of the hub's ID, for which every connection waits.
	hubRetry = time.Second
	// excessMemory is how long a worker must keep within the limits before WithinLimits is true again.
	// Shorter would let the condition flap.
	excessMemory = 5 * time.Minute
	// dialReuse trades handshakes, and runs of a credential plugin, against how soon users' requests take up a
	// changed kubeconfig.
	dialReuse = time.Minute
)

// newBackoff paces reconnections and renewals. Its cap trades load on a failing worker against how
// soon its recovery is noticed.
func newBackoff() wait.Backoff {
	return wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: math.MaxInt, Cap: 20 * time.Second}
}
