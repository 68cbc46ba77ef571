package grant

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// targetPods sets each holder's target for the keys in hard: what it has committed, what it wants
// and may have, and perhaps something to spare. free is the room that nothing uses or has reserved.
// It returns the resources that some want is short of.
func targetPods(hard, free resources.List, holders []*holder) (scarce []corev1.ResourceName) {
	allotted, left, closed := serve(resources.Only(free, hard), holders)
	active := 0
	for _, h := range holders {
		if len(allotted[h]) > 0 || len(h.Spec.Granted) > 0 {
			active++
		}
	}

	for name := range hard {
		need := func(h *holder) resource.Quantity { return resources.Plus(h.committed[name], allotted[h][name]) }
		spares := sparesOf(holders, name, need)
		if resources.Less(left[name], spares.total) {
			// Taking back more than is needed keeps the next pod from starting this again.
			spares.trim(divide(name, left[name], 2), resource.Quantity{})
		}

		// A holder that needs a raise anyway gets some more, so that its next pods need none.
		for _, h := range holders {
			if amount := allotted[h][name]; !amount.IsZero() && resources.Less(h.Spec.Granted[name], need(h)) {
				spares.set(h, resources.Min(divide(name, left[name], 2*active), divide(name, resources.Minus(left[name], spares.total), 2)))
			}
			resources.Set(h.target, name, resources.Plus(need(h), spares.of[h]))
		}
	}
	return slices.Sorted(maps.Keys(closed))
}

type want struct {
	*v1alpha1.Want
	holder *holder
}

// serve allots free to the holders' wants, by priority and then age. The first want that is short
// of a resource closes it to later ones, and holds its part of the others, so that it cannot starve.
// What it returns as left is neither allotted nor held.
func serve(free resources.List, holders []*holder) (allotted map[*holder]resources.List, left resources.List, closed map[corev1.ResourceName]bool) {
	var wants []want
	total := resources.List{}
	for _, h := range holders {
		for i := range h.Status.Wanted {
			if h.current {
				wants = append(wants, want{&h.Status.Wanted[i], h})
				resources.Add(total, h.Status.Wanted[i].Cost)
			}
		}
	}
	// Ties stay in the order of namespaces and names, so every quota sees the same pod first.
	slices.SortStableFunc(wants, func(a, b want) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created.Time))
	})

	ample := resources.Fits(total, free)
	allotted, left = map[*holder]resources.List{}, maps.Clone(free)
	closed = map[corev1.ResourceName]bool{}
	for i, w := range wants {
		if needsAny(w.Cost, closed) {
			continue
		}
		short := resources.Short(w.Cost, left)
		for _, name := range short {
			closed[name] = true
		}
		resources.Take(left, w.Cost)
		// A summed want does not show its pods' ages. So when order matters, it only keeps its place in line.
		if len(short) > 0 || w.Rest && !ample {
			continue
		}
		if allotted[w.holder] == nil {
			allotted[w.holder], w.holder.rank = resources.List{}, i+1
		}
		resources.Add(allotted[w.holder], w.Cost)
	}
	return allotted, left, closed
}

func needsAny(cost resources.List, names map[corev1.ResourceName]bool) bool {
	for name := range cost {
		if names[name] {
			return true
		}
	}
	return false
}
