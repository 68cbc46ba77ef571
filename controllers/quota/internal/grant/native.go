package grant

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

var one = *resource.NewQuantity(1, resource.DecimalSI)

// targetNative sets each holder's target for the keys in hard. A create that finds no room can
// wait only for seconds, so all the headroom is handed out: first to those that wait, then evenly.
func targetNative(hard, free resources.List, holders []*holder, demands []notices.Demand) {
	eligible := slices.DeleteFunc(slices.Clone(holders), func(h *holder) bool {
		return h.DeletionTimestamp != nil || h.Status.State == v1alpha1.ShareBypassed
	})

	for name := range hard {
		demanded, left := serveDemands(name, free[name], eligible, demands)
		need := func(h *holder) resource.Quantity { return resources.Plus(h.committed[name], demanded[h]) }
		spares := sparesOf(eligible, name, need)
		spread(name, left, spares)
		for _, h := range holders {
			resources.Set(h.target, name, resources.Plus(need(h), spares.of[h]))
		}
	}
}

func find(holders []*holder, namespace string) *holder {
	if i, found := slices.BinarySearchFunc(holders, namespace, func(h *holder, name string) int { return cmp.Compare(h.Namespace, name) }); found {
		return holders[i]
	}
	return nil
}

// short reports whether some create is waiting for a grant, and so also for totals that say if it can have one.
func (t *tally) short(demands []notices.Demand) bool {
	return slices.ContainsFunc(demands, func(d notices.Demand) bool {
		h := find(t.holders, d.Namespace)
		return h != nil && resources.Less(h.Spec.Granted[d.Resource], d.Need)
	})
}

func serveDemands(name corev1.ResourceName, free resource.Quantity, holders []*holder, demands []notices.Demand) (map[*holder]resource.Quantity, resource.Quantity) {
	demanded := map[*holder]resource.Quantity{}
	for i, d := range demands {
		h := find(holders, d.Namespace)
		if h == nil || d.Resource != name {
			continue
		}
		if more := resources.Minus(d.Need, resources.Plus(h.committed[name], demanded[h])); !more.IsZero() && !resources.Less(free, more) {
			demanded[h], free = resources.Plus(demanded[h], more), resources.Minus(free, more)
			h.rank = cmp.Or(h.rank, i+1)
		}
	}
	return demanded, free
}

// spread makes the spares fit in headroom, and tops up those that have fallen below half an even
// part. Every change is several writes, so it leaves the rest as they are.
func spread(name corev1.ResourceName, headroom resource.Quantity, s *spares) {
	even := divide(name, headroom, len(s.holders))
	if even.IsZero() {
		spreadThinly(name, headroom, s)
		return
	}
	for _, h := range s.holders {
		if resources.Less(resources.Plus(s.of[h], s.of[h]), even) {
			s.set(h, even)
		}
	}
	s.trim(headroom, even)
}

// spreadThinly is for less than one unit a namespace. It favours the namespaces that use the most.
func spreadThinly(name corev1.ResourceName, headroom resource.Quantity, s *spares) {
	s.trim(headroom, one)
	s.trim(headroom, resource.Quantity{})
	busiest := slices.SortedStableFunc(slices.Values(s.holders), func(a, b *holder) int {
		used := b.committed[name]
		return used.Cmp(a.committed[name])
	})
	for _, h := range busiest {
		if spare := s.of[h]; spare.IsZero() && !resources.Less(headroom, resources.Plus(s.total, one)) {
			s.set(h, one)
		}
	}
}
