package flavor

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Slot is one resource of one flavor.
type Slot struct {
	Flavor   string
	Resource corev1.ResourceName
}

// Amounts is room, or a need for it. It may be negative, in a queue that has shrunk below its use.
type Amounts map[Slot]resource.Quantity

// In returns list as amounts of one flavor.
func In(flavor string, list resources.List) Amounts {
	a := make(Amounts, len(list))
	for name, amount := range list {
		a[Slot{flavor, name}] = amount
	}
	return a
}

// Add adds more to a.
func (a Amounts) Add(more Amounts) {
	for s, amount := range more {
		a[s] = resources.Plus(a[s], amount)
	}
}

// Subtract takes less from a.
func (a Amounts) Subtract(less Amounts) {
	for s, amount := range less {
		rest := a[s].DeepCopy()
		rest.Sub(amount)
		a[s] = rest
	}
}

// Covers reports whether a has all that need asks for.
func (a Amounts) Covers(need Amounts) bool {
	for s, amount := range need {
		if resources.Less(a[s], amount) {
			return false
		}
	}
	return true
}
