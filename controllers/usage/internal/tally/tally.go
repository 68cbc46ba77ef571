// Package tally adds what a namespace's Workloads have used to its ledger. It reads and writes nothing.
//
// A ledger holds both the totals and the time up to which they are complete, so one compare-and-swap moves
// both: a write that is lost, repeated or late counts nothing twice. A Workload keeps its past use until the
// ledger has passed it, so nothing is missed while the namespace has no owner.
package tally

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// crowdedAttempts is how many earlier attempts a Workload may carry before it is relieved of them.
const crowdedAttempts = 4

// Slot is one resource of one flavor of one ClusterQueue.
type Slot struct {
	Queue, Flavor string
	Resource      corev1.ResourceName
}

// Use is hours of a slot. Lost is part of the other two.
type Use struct{ Own, Borrowed, Lost v1alpha1.Hours }

// Behind reports whether w has use that the ledger lacks.
func Behind(ledger *v1alpha1.UsageLedger, w *v1alpha1.QueuedWorkload) bool {
	return workload.InUse(w) || slices.ContainsFunc(w.Status.Spent, func(spent v1alpha1.SpentRoom) bool { return !has(ledger, w, spent) })
}

// Urgent reports whether w should not wait for the next regular count: it is being deleted, or is filling up.
func Urgent(ledger *v1alpha1.UsageLedger, w *v1alpha1.QueuedWorkload) bool {
	return (workload.Over(w) && w.DeletionTimestamp != nil || crowded(w)) && Behind(ledger, w)
}

// Count returns the ledger as of until, which must be later than it has counted, and what that added. The
// Workloads must be no older than until, nor than the ledger.
func Count(ledger *v1alpha1.UsageLedger, workloads []*v1alpha1.QueuedWorkload, borrowing *Borrowing, until time.Time) (*v1alpha1.UsageLedger, map[Slot]Use) {
	until = until.Truncate(time.Microsecond)
	next := ledger.DeepCopy()
	next.Usage.CountedUntil, next.LostAttempts = metav1.NewMicroTime(until), nil
	b := openBook(&next.Usage)

	var newlyLost []lostAttempt
	for _, w := range workloads {
		all := w.Status.Spent
		if workload.InUse(w) {
			if spent, ok := workload.Spending(w, until); ok {
				all = append(slices.Clip(all), spent)
			}
		}
		for _, spent := range all {
			b.spread(spent, ledger.Usage.CountedUntil.Time, until, func(slot Slot, hours v1alpha1.Hours, from, to time.Time) Use {
				borrowed := hours * v1alpha1.Hours(borrowing.mean(slot, from, to))
				return Use{Own: hours - borrowed, Borrowed: borrowed}
			})
		}
		for _, attempt := range lostAttempts(w) {
			if slices.Contains(ledger.LostAttempts, attempt.key) {
				next.LostAttempts = append(next.LostAttempts, attempt.key)
			} else {
				newlyLost = append(newlyLost, attempt)
			}
		}
	}
	// An eviction bears on hours that were counted long ago, so the time cannot tell whether it has been.
	// Those for which the list has no room wait for the next count.
	for _, attempt := range newlyLost {
		if len(next.LostAttempts) == v1alpha1.MaxCountedAttempts || attempt.spent[len(attempt.spent)-1].To.After(until) {
			continue
		}
		next.LostAttempts = append(next.LostAttempts, attempt.key)
		for _, spent := range attempt.spent {
			b.spread(spent, time.Time{}, until, func(_ Slot, hours v1alpha1.Hours, _, _ time.Time) Use { return Use{Lost: hours} })
		}
	}
	return next, b.added
}

// Relieve returns w without the use that the ledger has counted, or nil if that is not worth a write. It is once
// the Workload can go, when it frees a place among the ledger's lost attempts, or when w is filling up.
func Relieve(ledger *v1alpha1.UsageLedger, w *v1alpha1.QueuedWorkload) *v1alpha1.QueuedWorkload {
	// The present attempt's use stays, as it may yet be lost.
	done := func(spent v1alpha1.SpentRoom) bool {
		return (spent.Attempt != w.Status.Attempt || !workload.InUse(w)) && has(ledger, w, spent)
	}
	lastWrite := workload.Over(w) && !Behind(ledger, w)
	if !slices.ContainsFunc(w.Status.Spent, func(spent v1alpha1.SpentRoom) bool { return (lastWrite || spent.Lost || crowded(w)) && done(spent) }) {
		return nil
	}
	next := w.DeepCopy()
	workload.ForgetSpent(next, done)
	return next
}

// Expiry returns when the ledger's last day is no longer kept.
func Expiry(ledger *v1alpha1.UsageLedger) time.Time {
	return ledger.Usage.CountedUntil.Truncate(day).Add(v1alpha1.UsageDays * day)
}

func has(ledger *v1alpha1.UsageLedger, w *v1alpha1.QueuedWorkload, spent v1alpha1.SpentRoom) bool {
	return !spent.To.After(ledger.Usage.CountedUntil.Time) && (!spent.Lost || slices.Contains(ledger.LostAttempts, attemptKey(w, spent)))
}

func crowded(w *v1alpha1.QueuedWorkload) bool {
	return len(w.Status.Spent) > 0 && w.Status.Attempt-w.Status.Spent[0].Attempt >= crowdedAttempts
}

type lostAttempt struct {
	key   string
	spent []v1alpha1.SpentRoom
}

func lostAttempts(w *v1alpha1.QueuedWorkload) (attempts []lostAttempt) {
	for _, spent := range w.Status.Spent {
		if !spent.Lost {
			continue
		}
		if key := attemptKey(w, spent); len(attempts) == 0 || attempts[len(attempts)-1].key != key {
			attempts = append(attempts, lostAttempt{key: key})
		}
		last := &attempts[len(attempts)-1]
		last.spent = append(last.spent, spent)
	}
	return attempts
}

func attemptKey(w *v1alpha1.QueuedWorkload, spent v1alpha1.SpentRoom) string {
	return fmt.Sprintf("%s/%d", w.UID, spent.Attempt)
}
