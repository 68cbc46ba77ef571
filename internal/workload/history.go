package workload

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// AttemptOf describes an assigned Workload's attempt, but for its end.
func AttemptOf(w *v1alpha1.QueuedWorkload) v1alpha1.PastAttempt {
	a := w.Status.Assignment
	attempt := v1alpha1.PastAttempt{Attempt: w.Status.Attempt, Worker: Cluster(w), Admitted: a.Time}
	if a.CopyUID != "" {
		attempt.Placed = a.Dispatched.DeepCopy()
	}
	if e := a.Eviction; e != nil {
		attempt.Reason, attempt.By = e.Reason, e.Queue
	}
	return attempt
}

// remember adds before's attempt to w's history.
func remember(before, w *v1alpha1.QueuedWorkload, now time.Time) {
	past := AttemptOf(before)
	if past.Ended = metav1.NewTime(now); w.Status.Outcome == nil && w.Spec.Suspended {
		past.Reason = cmp.Or(past.Reason, string(v1alpha1.WorkloadSuspended))
	}
	history := append(slices.Clip(w.Status.History), past)
	w.Status.History = history[max(0, len(history)-v1alpha1.MaxHistory):]
}

// Ticket stands for a waiting Workload in a [v1alpha1.Forecast]. It tells nothing to those who cannot read the Workload,
// and changes with each attempt, so that a Job that returns to its queue does not find its old place.
func Ticket(w *v1alpha1.QueuedWorkload) string {
	const bits = 40 // In the longest line, one Job in 30 million shares its ticket.
	return fmt.Sprintf("%010x", xxhash.Sum64(fmt.Append(nil, w.UID, "/", w.Status.Attempt))>>(64-bits))
}
