package share

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// standing is where a Job that is not charged in this step stands with its quotas.
type standing struct {
	workload *v1alpha1.QueuedWorkload
	accounts []*account
	waiter   Waiter
	hasRoom  bool
}

// park has a Job that its quotas have no room for give its queue's room back, and keep only its place
// among the quotas' wants. When room comes it is held for holdTimeout, in which the
// queue may assign the Job again.
func (d *decision) park(s standing, now time.Time, out *Outcome) {
	w, wait := s.workload, s.workload.Status.QuotaWait.DeepCopy()
	due := func(since *metav1.Time, after time.Duration) bool {
		left := after - now.Sub(since.Time)
		if left > 0 {
			out.RecheckIn(left)
		}
		return left <= 0
	}

	switch {
	case w.Status.Assignment != nil:
		// The write also defeats a late charge, and so withdraws any reservation.
		if s.waiter.fault != nil || s.waiter.full() || due(&w.Status.Assignment.Time, holdTimeout) {
			workload.WaitForQuota(d.change(w), &v1alpha1.QuotaWait{Reason: s.hopeless(), Message: s.waiter.Message(), Flavors: w.Flavors(), FullFlavors: s.fullFlavors()})
		}
	case wait.RoomSince != nil:
		hold := holdTimeout
		if wait.Preempting {
			hold = preemptionHoldTimeout
		}
		if due(wait.RoomSince, hold) {
			workload.WaitForQuota(d.change(w), nil)
		}
	case s.hasRoom:
		wait.RoomSince, wait.FullFlavors = new(metav1.NewTime(now)), s.fullFlavors()
		workload.WaitForQuota(d.change(w), wait)
	default:
		// A Job that the queue parked before preempting has no message yet.
		if full := s.fullFlavors(); !slices.Equal(full, wait.FullFlavors) || wait.Reason != s.hopeless() || wait.Message == "" && s.waiter.full() {
			wait.Reason, wait.Message, wait.FullFlavors = s.hopeless(), s.waiter.Message(), full
			workload.WaitForQuota(d.change(w), wait)
		}
	}
}

// hopeless returns why no amount of free room would admit the Job, if there is one.
func (s standing) hopeless() string {
	if s.waiter.fault == nil {
		return ""
	}
	return s.waiter.Reason()
}

// fullFlavors returns, sorted, the flavors that the Job has been offered and has no room in. It
// returns none if another flavor would not help.
func (s standing) fullFlavors() []string {
	offered := s.workload.Flavors()
	choices := []map[string]string{offered}
	if wait := s.workload.Status.QuotaWait; wait != nil {
		for _, flavor := range wait.FullFlavors {
			if !slices.Contains(slices.Collect(maps.Values(offered)), flavor) {
				choices = append(choices, allIn(flavor, s.workload))
			}
		}
	}

	full := sets.New[string]()
	for _, a := range s.accounts {
		if !a.gates() {
			continue
		}
		room := a.likelyRoom()
		for _, flavors := range choices {
			cost, _ := a.quota.WorkloadCost(s.workload, flavors)
			for _, key := range resources.Short(cost, room) {
				flavor, _ := quotaspec.SplitFlavor(key)
				if flavor == "" {
					return nil
				}
				full.Insert(flavor)
			}
		}
	}
	return sets.List(full)
}

func allIn(flavor string, w *v1alpha1.QueuedWorkload) map[string]string {
	flavors := map[string]string{}
	for _, set := range w.Spec.PodSets {
		flavors[set.Name] = flavor
	}
	return flavors
}
