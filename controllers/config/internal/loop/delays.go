package loop

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// pause follows each pass, so that one pass handles a burst of changes, and delays each by as much.
	pause = 50 * time.Millisecond
	// passTimeout frees a loop from a request that hangs. Shorter would fail large lists.
	passTimeout = time.Minute
)

// retries trades load on a failing cluster against how soon its recovery is noticed.
var retries = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: math.MaxInt, Cap: 10 * time.Second}
