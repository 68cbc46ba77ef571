package workload

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// wishedFor is the reasons of the evictions that a Job's own user causes.
var wishedFor = []string{"Suspended", "Edited", "JobDeleted"}

// InUse reports whether w's room counts as used: on the hub from its assignment, and on a worker from when that accepts it.
func InUse(w *v1alpha1.QueuedWorkload) bool {
	return w.Admitted() && (w.Status.Assignment.Cluster == nil || w.Status.Assignment.CopyUID != "")
}

// Spending returns what a Workload that is [InUse] has used since its room last changed. It reports false if that is nothing.
func Spending(w *v1alpha1.QueuedWorkload, until time.Time) (v1alpha1.SpentRoom, bool) {
	a := w.Status.Assignment
	// A replica of an earlier release drops UsedSince.
	spent := v1alpha1.SpentRoom{
		Attempt: w.Status.Attempt, Queue: w.Spec.ClusterQueue, From: *cmp.Or(a.UsedSince, microTime(a.Time.Time)), To: *microTime(until),
	}
	hours := spent.To.Sub(spent.From.Time).Hours()
	for _, set := range a.PodSets {
		usage := resources.Clamp(set.Usage)
		for _, name := range resources.Names(usage) {
			if amount := usage[name]; amount.Sign() > 0 {
				spent.Used = addHours(spent.Used, v1alpha1.ResourceHours{Flavor: set.Flavor, Resource: name, Hours: v1alpha1.Hours(amount.AsApproximateFloat64() * hours)})
			}
		}
	}
	return spent, hours > 0 && len(spent.Used) > 0
}

// Meter notes on w the use, and any attempt, that ends with its change from before. Whoever may end or shrink the room of a Workload
// that is [InUse] calls it before each write, so the use is recorded if and only if the change is.
func Meter(before, w *v1alpha1.QueuedWorkload, now time.Time) {
	if !InUse(before) {
		return
	}
	goesOn := InUse(w) && w.Status.Attempt == before.Status.Attempt
	if goesOn && slices.EqualFunc(before.Status.Assignment.PodSets, w.Status.Assignment.PodSets, func(a, b v1alpha1.PodSetAssignment) bool {
		return resources.Equal(a.Usage, b.Usage)
	}) {
		return
	}
	if !goesOn {
		remember(before, w, now)
	}
	if spent, ok := Spending(before, now); ok {
		if w.Status.Spent = append(w.Status.Spent, spent); goesOn {
			w.Status.Assignment.UsedSince = &spent.To
		}
	}
	if !goesOn && lost(before.Status.Assignment.Eviction, w) {
		for i := range w.Status.Spent {
			spent := &w.Status.Spent[i]
			spent.Lost = spent.Lost || spent.Attempt == before.Status.Attempt
		}
	}
	if len(w.Status.Spent) > v1alpha1.MaxSpentRoom {
		w.Status.Spent = shorten(w.Status.Spent, w.Status.Attempt)
	}
	if len(w.Status.Spent) > 0 && controllerutil.ContainsFinalizer(before, v1alpha1.CopyFinalizer) {
		controllerutil.AddFinalizer(w, v1alpha1.CopyFinalizer)
	}
}

// Over reports whether w has no assignment, and will never have another.
func Over(w *v1alpha1.QueuedWorkload) bool {
	return w.Status.Assignment == nil && (w.Status.Outcome != nil || w.DeletionTimestamp != nil)
}

// LetGo removes the finalizer of a Workload that is [Over], unless it holds use that may not have been counted.
func LetGo(w *v1alpha1.QueuedWorkload) {
	if Over(w) && len(w.Status.Spent) == 0 {
		controllerutil.RemoveFinalizer(w, v1alpha1.CopyFinalizer)
	}
}

// ForgetSpent drops the use that its namespace's ledger has counted.
func ForgetSpent(w *v1alpha1.QueuedWorkload, counted func(v1alpha1.SpentRoom) bool) {
	w.Status.Spent = slices.DeleteFunc(w.Status.Spent, counted)
	LetGo(w)
}

// lost reports whether the attempt that has left w as it is was cut short against its user's wish.
func lost(eviction *v1alpha1.Eviction, w *v1alpha1.QueuedWorkload) bool {
	switch {
	case w.Status.Outcome != nil:
		return w.Status.Outcome.Reason == v1alpha1.ReasonAttemptsExhausted
	case eviction != nil:
		return !slices.Contains(wishedFor, eviction.Reason)
	}
	return w.DeletionTimestamp == nil && !w.Spec.Suspended
}

// shorten joins the two neighbours that take the least time, which keeps the totals and blurs only that time. If
// no two can be joined, it drops the shortest.
func shorten(spent []v1alpha1.SpentRoom, attempt int32) []v1alpha1.SpentRoom {
	length := func(first, last int) time.Duration { return spent[last].To.Sub(spent[first].From.Time) }
	pair, single := -1, 0
	for i := 1; i < len(spent); i++ {
		a, b := spent[i-1], spent[i]
		alike := a.Attempt == b.Attempt || a.Queue == b.Queue && !a.Lost && !b.Lost && b.Attempt != attempt
		if alike && b.To.After(a.From.Time) && (pair < 0 || length(i-1, i) < length(pair, pair+1)) {
			pair = i - 1
		}
		if length(i, i) < length(single, single) {
			single = i
		}
	}
	if pair < 0 {
		return slices.Delete(spent, single, single+1)
	}
	spent[pair].To = spent[pair+1].To
	for _, used := range spent[pair+1].Used {
		spent[pair].Used = addHours(spent[pair].Used, used)
	}
	return slices.Delete(spent, pair+1, pair+2)
}

func addHours(all []v1alpha1.ResourceHours, more v1alpha1.ResourceHours) []v1alpha1.ResourceHours {
	i := slices.IndexFunc(all, func(h v1alpha1.ResourceHours) bool { return h.Flavor == more.Flavor && h.Resource == more.Resource })
	if i < 0 {
		return append(all, more)
	}
	all[i].Hours += more.Hours
	return all
}

// microTime is a time as it will be once stored.
func microTime(t time.Time) *metav1.MicroTime {
	return &metav1.MicroTime{Time: t.Truncate(time.Microsecond)}
}
