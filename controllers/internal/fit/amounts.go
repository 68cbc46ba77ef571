package fit

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// limit bounds every amount, so that the sum of two cannot overflow.
const limit = 1 << 61

// Amounts is resources in kube-scheduler's units: thousandths of a CPU, and whole ones of the rest.
type Amounts map[corev1.ResourceName]int64

// AmountsOf converts a list, leaving out what is not positive.
func AmountsOf(list corev1.ResourceList) Amounts {
	a := make(Amounts, len(list)+1)
	for name, amount := range resources.Clamp(list) {
		switch size := amount.AsApproximateFloat64(); {
		case size <= 0:
		case name == corev1.ResourceCPU && size < limit/1000:
			a[name] = amount.MilliValue()
		case name != corev1.ResourceCPU && size < limit:
			a[name] = amount.Value()
		default:
			a[name] = limit
		}
	}
	return a
}

// List converts a back, leaving out what is not positive.
func (a Amounts) List() corev1.ResourceList {
	list := make(corev1.ResourceList, len(a))
	for name, amount := range a {
		if amount > 0 {
			list[name] = quantity(name, amount)
		}
	}
	return list
}

func quantity(name corev1.ResourceName, amount int64) resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	case name == corev1.ResourcePods, resources.IsDevice(name):
		return *resource.NewQuantity(amount, resource.DecimalSI)
	}
	return *resource.NewQuantity(amount, resource.BinarySI)
}

// Add adds more to a so many times, or takes it away if that is negative.
func (a Amounts) Add(more Amounts, times int) {
	for name, amount := range more {
		product := amount * int64(times)
		if exact := float64(amount) * float64(times); math.Abs(exact) > limit {
			product = int64(math.Copysign(limit, exact))
		}
		a[name] = min(max(a[name]+product, -limit), limit)
	}
}

// Holds returns how many times each fits in a.
func (a Amounts) Holds(each Amounts) int {
	times := int64(math.MaxInt32)
	for name, amount := range each {
		times = min(times, a[name]/amount)
	}
	return int(max(times, 0))
}
