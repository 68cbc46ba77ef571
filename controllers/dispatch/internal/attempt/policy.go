package attempt

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Policy is what a queue and a Job have chosen, with defaults applied.
type Policy struct {
	workload.StartPolicy

	// RequeueLost allows a second run although the first may not have ended.
	RequeueLost bool
	LostTimeout time.Duration

	KeepSucceeded, KeepFailed time.Duration
	// KeepAfter is when the newest Job ended whose copy the worker has no place for. It is zero if there is none.
	KeepAfter time.Time
	// Busy means that the worker is starting a burst of Jobs.
	Busy bool
}

// PolicyOf combines a queue's spec, which is zero if the queue is gone, with a Workload's.
func PolicyOf(queue *v1alpha1.ClusterQueueSpec, w *v1alpha1.QueuedWorkloadSpec, backoff time.Duration) Policy {
	own := ptr.Deref(w.LostWorker, v1alpha1.LostWorker{})
	return Policy{
		StartPolicy:   workload.StartPolicyOf(queue.Start, backoff),
		RequeueLost:   cmp.Or(own.Policy, queue.LostWorker.Policy) == v1alpha1.LostWorkerRequeue,
		LostTimeout:   control.DurationOr(cmp.Or(own.Timeout, queue.LostWorker.Timeout), v1alpha1.DefaultLostWorkerTimeout),
		KeepSucceeded: control.DurationOr(queue.Retention.Succeeded, v1alpha1.DefaultSucceededRetention),
		KeepFailed:    control.DurationOr(queue.Retention.Failed, v1alpha1.DefaultFailedRetention),
	}
}

// retention returns how long after its Job's end a copy stays.
func (p Policy) retention(outcome *v1alpha1.Outcome) time.Duration {
	switch {
	case !outcome.Time.After(p.KeepAfter):
		return 0
	case outcome.Result == v1alpha1.ResultSucceeded:
		return p.KeepSucceeded
	}
	return p.KeepFailed
}
