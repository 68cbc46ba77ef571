package workload

import (
	"cmp"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// DefaultQueue returns the name of the one among a namespace's LocalQueues that takes its unlabelled Jobs, if any.
func DefaultQueue(queues []v1alpha1.LocalQueue) string {
	var oldest *v1alpha1.LocalQueue
	for i := range queues {
		q := &queues[i]
		if q.Spec.Default && (oldest == nil || cmp.Or(q.CreationTimestamp.Compare(oldest.CreationTimestamp.Time), cmp.Compare(q.Name, oldest.Name)) < 0) {
			oldest = q
		}
	}
	if oldest == nil {
		return ""
	}
	return oldest.Name
}
