package grant

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// spares is how much of one resource each holder is granted beyond its need.
type spares struct {
	holders []*holder
	of      map[*holder]resource.Quantity
	total   resource.Quantity
}

func sparesOf(holders []*holder, name corev1.ResourceName, need func(*holder) resource.Quantity) *spares {
	s := &spares{holders: holders, of: map[*holder]resource.Quantity{}}
	for _, h := range holders {
		granted := h.Spec.Granted
		if h.setAside != nil {
			granted = h.setAside.Granted
		}
		if spare := resources.Minus(granted[name], need(h)); !spare.IsZero() {
			s.set(h, spare)
		}
	}
	return s
}

func (s *spares) set(h *holder, spare resource.Quantity) {
	s.total = resources.Plus(resources.Minus(s.total, s.of[h]), spare)
	s.of[h] = spare
}

// trim cuts spares down to floor, the largest first, until their total is within limit.
func (s *spares) trim(limit, floor resource.Quantity) {
	if !resources.Less(limit, s.total) {
		return
	}
	largest := slices.SortedStableFunc(slices.Values(s.holders), func(a, b *holder) int {
		spare := s.of[b]
		return spare.Cmp(s.of[a])
	})
	for _, h := range largest {
		if !resources.Less(limit, s.total) || !resources.Less(floor, s.of[h]) {
			return
		}
		s.set(h, floor)
	}
}

// divide returns at most amount / n, in steps that a person would write: millicores, mebibytes, or whole things.
func divide(name corev1.ResourceName, amount resource.Quantity, n int) resource.Quantity {
	if n == 0 {
		return resource.Quantity{}
	}
	const mebi, largest = 1 << 20, 1 << 52 // Floats are exact up to the latter.
	part := min(amount.AsApproximateFloat64()/float64(n), largest)
	if strings.HasSuffix(string(name), "cpu") {
		return *resource.NewMilliQuantity(int64(part*1000), resource.DecimalSI)
	}
	if part >= mebi && amount.Format == resource.BinarySI {
		part = math.Floor(part/mebi) * mebi
	}
	return *resource.NewQuantity(int64(part), amount.Format)
}
