package share

import (
	"maps"
	"slices"
	"strings"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

const (
	// wantsPerClass is how many pods of one class a share lists singly, before it sums the rest.
	wantsPerClass = 32
	maxWants      = 256
)

// wantLists fills in each share's Wanted.
//
// Pods of one class need the same resources of the same quotas, so none can pass another. Listing
// the front of each class therefore shows the quota's owner every pod that could be next, however
// many wait.
type wantLists struct {
	seen   map[string]bool
	listed map[listing]int
	rest   map[listing]int // where in Wanted the sum is
	// likely is the room that each quota would still have for this namespace, by its last totals.
	likely map[*account]resources.List
}

type listing struct {
	account *account
	class   string
}

func newWantLists(accounts []*account) *wantLists {
	w := &wantLists{seen: map[string]bool{}, listed: map[listing]int{}, rest: map[listing]int{}, likely: map[*account]resources.List{}}
	for _, a := range accounts {
		w.likely[a] = a.likelyRoom()
	}
	return w
}

// add takes consumers in the order of admission.
//
// The first of a class asks every quota, so that it cannot starve. Those behind it ask a quota only
// if the others probably have room, or a team's backlog would tie up its department's quota too.
func (w *wantLists) add(who consumer, charges []charge, hasRoom bool) {
	class := classOf(charges)
	first := !w.seen[class]
	w.seen[class] = true

	unlikely := slices.DeleteFunc(slices.Clone(charges), func(c charge) bool { return resources.Fits(c.cost, w.likely[c.account]) })
	for _, c := range charges {
		a := c.account
		if len(unlikely) == 0 {
			resources.Take(w.likely[a], c.cost)
		}
		othersHaveRoom := len(unlikely) == 0 || len(unlikely) == 1 && unlikely[0].account == a
		if !a.open() || len(c.unreserved) == 0 || !first && !othersHaveRoom && !hasRoom {
			continue
		}
		w.list(listing{a, class}, who, c.need)
		if resources.Fits(c.need, a.spare) {
			resources.Take(a.spare, c.need) // It was granted for this consumer, not for a later one.
		}
	}
}

func (w *wantLists) list(l listing, who consumer, cost resources.List) {
	wanted := &l.account.next.Status.Wanted
	if i, summing := w.rest[l]; summing {
		resources.Add((*wanted)[i].Cost, cost)
		return
	}
	if len(*wanted) == maxWants {
		return
	}
	want := v1alpha1.Want{Priority: who.priority, Created: who.created, Cost: maps.Clone(cost)}
	if w.listed[l]++; w.listed[l] > wantsPerClass {
		want.Rest, w.rest[l] = true, len(*wanted)
	}
	*wanted = append(*wanted, want)
}

func classOf(charges []charge) string {
	var class strings.Builder
	for _, c := range charges {
		class.WriteString(c.account.quota.Name + ":")
		for _, name := range resources.Names(c.cost) {
			class.WriteString(string(name) + " ")
		}
	}
	return class.String()
}
