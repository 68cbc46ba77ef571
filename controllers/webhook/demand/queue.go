package demand

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// The notice holds no more demands than these, so that one tenant cannot crowd out the others.
const (
	maxDemands      = 1024
	maxPerQuota     = 256
	maxPerNamespace = 128
)

// demand is one to be posted. Its need is that of its request alone.
type demand struct {
	notices.Demand
	// used is what its ResourceQuota counts.
	used resource.Quantity
}

// queue is the posted demands, oldest first. It is how requests that different replicas serve at once
// learn of each other: a ResourceQuota shows none of them until its webhooks have answered.
type queue []notices.Demand

func (q *queue) expire(now time.Time) {
	*q = slices.DeleteFunc(*q, func(d notices.Demand) bool { return now.Sub(d.Since) >= notices.DemandLifetime })
}

// place adds a demand, or renews it where it stands, and returns it with the need that it has there. If the
// queue has no room for it, it is returned all the same.
func (q *queue) place(d demand, now time.Time) notices.Demand {
	sameLimit := func(other notices.Demand) bool {
		return other.Quota == d.Quota && other.Namespace == d.Namespace && other.Resource == d.Resource
	}
	if !q.hasRoomFor(d.Demand) {
		// Demands that used already counts are dropped only now: a request that read its ResourceQuota earlier needs them.
		*q = slices.DeleteFunc(*q, func(other notices.Demand) bool { return sameLimit(other) && !resources.Less(d.used, other.Need) })
	}
	at := slices.IndexFunc(*q, func(other notices.Demand) bool { return sameLimit(other) && other.Request == d.Request })
	if at >= 0 && !d.Cost.Equal((*q)[at].Cost) {
		// It goes to the back, since the needs of those behind it do not include the new cost.
		*q, at = slices.Delete(*q, at, at+1), -1
	}
	ahead := *q
	if at >= 0 {
		ahead = ahead[:at]
	}

	// Nothing says which of the requests ahead are in used by now. The highest of their needs is too much
	// if one has failed or an object has gone, and the sum of their costs if one is in it.
	highest, sum := d.used, d.used
	for _, other := range ahead {
		if sameLimit(other) && !other.Cost.IsZero() {
			if sum = resources.Plus(sum, other.Cost); resources.Less(highest, other.Need) {
				highest = other.Need
			}
		}
	}
	placed := d.Demand
	placed.Since = now
	need := resources.Plus(resources.Min(highest, sum), d.Cost)
	if at >= 0 {
		need = resources.Min(need, (*q)[at].Need)
	}
	if !d.Cost.IsZero() && resources.Less(placed.Need, need) {
		placed.Need = need
	}

	if at >= 0 {
		// Renewing a demand that is far from expiry would only cost a write.
		if old := (*q)[at]; old.Need.Equal(placed.Need) && now.Sub(old.Since) < notices.DemandLifetime/2 {
			placed.Since = old.Since
		}
		(*q)[at] = placed
	} else if q.hasRoomFor(placed) {
		*q = append(*q, placed)
	}
	return placed
}

func (q *queue) hasRoomFor(d notices.Demand) bool {
	inQuota, inNamespace := 0, 0
	for _, other := range *q {
		if other.Quota == d.Quota {
			inQuota++
		}
		if other.Namespace == d.Namespace {
			inNamespace++
		}
	}
	return len(*q) < maxDemands && inQuota < maxPerQuota && inNamespace < maxPerNamespace
}
