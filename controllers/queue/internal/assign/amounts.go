package assign

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// slot is one resource of one flavor.
type slot struct {
	flavor   string
	resource corev1.ResourceName
}

// amounts may be negative: a queue that has shrunk has less than no room.
type amounts map[slot]resource.Quantity

func inFlavor(flavor string, list resources.List) amounts {
	a := make(amounts, len(list))
	for name, amount := range list {
		a[slot{flavor, name}] = amount
	}
	return a
}

func (a amounts) add(more amounts) {
	for s, amount := range more {
		a[s] = resources.Plus(a[s], amount)
	}
}

func (a amounts) subtract(less amounts) {
	for s, amount := range less {
		rest := a[s].DeepCopy()
		rest.Sub(amount)
		a[s] = rest
	}
}

// covers reports whether a has all that need asks for.
func (a amounts) covers(need amounts) bool {
	for s, amount := range need {
		if resources.Less(a[s], amount) {
			return false
		}
	}
	return true
}
