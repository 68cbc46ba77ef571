package workload

import (
	"fmt"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// DisabledPoll is how often the pods of a Job are looked for while its kind is not enabled.
const DisabledPoll = 10 * time.Second

// DisabledMessage is for the user of such a Job.
func DisabledMessage(w *v1alpha1.QueuedWorkload) string {
	return fmt.Sprintf("the fleet does not queue the kind %s now, so this one is not started or followed until that is enabled again; "+
		"it holds room only while it has pods", w.Spec.Job.Kind)
}

// WhileDisabled returns how many pods such a Job holds room for.
func WhileDisabled(w *v1alpha1.QueuedWorkload, idle bool) Counts {
	counts := Priced(w)
	if idle {
		for name := range counts {
			counts[name] = 0
		}
	}
	return counts
}
