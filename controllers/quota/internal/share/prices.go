package share

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// priceCache remembers what consumers cost, so that a step prices only those that have changed.
// Objects and quotas are never changed in place, so their addresses identify their versions.
type priceCache struct {
	previous, current map[priced]price
	// distinct lets like pods share one list, which is larger than all else that is kept for a pod.
	distinct []resources.List
}

type priced struct {
	quota  *quotaspec.Quota
	object metav1.Object
}

type price struct {
	cost resources.List
	err  error
}

// sweep forgets the prices that were not asked for since the last call.
func (b *priceCache) sweep() { b.previous, b.current = b.current, nil }

// of is [consumer.price]. The result must not be changed.
func (b *priceCache) of(q *quotaspec.Quota, who consumer) (resources.List, error) {
	key := priced{q, who.Object}
	p, ok := b.current[key]
	if !ok {
		if p, ok = b.previous[key]; !ok {
			p.cost, p.err = who.price(q)
			p.cost = b.intern(p.cost)
		}
		if b.current == nil {
			b.current = make(map[priced]price, len(b.previous))
		}
		b.current[key] = p
	}
	return p.cost, p.err
}

func (b *priceCache) intern(cost resources.List) resources.List {
	const kept = 8
	if i := slices.IndexFunc(b.distinct, func(known resources.List) bool { return resources.Equal(known, cost) }); i >= 0 {
		return b.distinct[i]
	}
	b.distinct = append(b.distinct[max(0, len(b.distinct)-kept+1):], cost)
	return cost
}
