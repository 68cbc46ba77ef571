// Package resources does arithmetic on amounts of named resources. A name that a list lacks stands
// for zero, where k8s.io/apiserver/pkg/quota takes it for unlimited, and sums are made in place.
package resources

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// List is amounts by name.
type List = corev1.ResourceList

// Names returns a list's names, sorted.
func Names(list List) []corev1.ResourceName { return slices.Sorted(maps.Keys(list)) }

// IsDevice reports whether a resource is one that a device plugin or a DeviceClass serves, such as a GPU.
func IsDevice(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") }

// Plus returns a + b.
func Plus(a, b resource.Quantity) resource.Quantity {
	sum := a.DeepCopy()
	sum.Add(b)
	return sum
}

// Minus returns a - b, or zero if that is negative.
func Minus(a, b resource.Quantity) resource.Quantity {
	if a.Cmp(b) <= 0 {
		return resource.Quantity{}
	}
	rest := a.DeepCopy()
	rest.Sub(b)
	return rest
}

// Less reports whether a < b.
func Less(a, b resource.Quantity) bool { return a.Cmp(b) < 0 }

// Min returns the smaller amount.
func Min(a, b resource.Quantity) resource.Quantity {
	if Less(b, a) {
		return b
	}
	return a
}

// Set stores amount, or drops the name if that is zero.
func Set(list List, name corev1.ResourceName, amount resource.Quantity) {
	if amount.IsZero() {
		delete(list, name)
	} else {
		list[name] = amount
	}
}

// Add adds more to sum.
func Add(sum, more List) {
	for name, amount := range more {
		sum[name] = Plus(sum[name], amount)
	}
}

// Take takes cost out of room, down to zero at the most.
func Take(room, cost List) {
	for name, amount := range cost {
		Set(room, name, Minus(room[name], amount))
	}
}

// Left returns what is left of room after cost.
func Left(room, cost List) List {
	left := make(List, len(room))
	for name, amount := range room {
		Set(left, name, Minus(amount, cost[name]))
	}
	return left
}

// Raise lifts each amount of list to at least floor's.
func Raise(list, floor List) {
	for name, amount := range floor {
		if Less(list[name], amount) {
			list[name] = amount
		}
	}
}

// Short returns, sorted, the names of which cost needs more than room has.
func Short(cost, room List) []corev1.ResourceName {
	var short []corev1.ResourceName
	for name, amount := range cost {
		if Less(room[name], amount) {
			short = append(short, name)
		}
	}
	slices.Sort(short)
	return short
}

// Fits reports whether room has all that cost needs.
func Fits(cost, room List) bool {
	for name, amount := range cost {
		if Less(room[name], amount) {
			return false
		}
	}
	return true
}

// Equal reports whether two lists stand for the same amounts.
func Equal(a, b List) bool { return Fits(a, b) && Fits(b, a) }

// Only returns list's amounts, zero included, for exactly the names in like, and in like's notation.
func Only(list, like List) List {
	only := make(List, len(like))
	for name, model := range like {
		amount := resource.Quantity{Format: model.Format}
		amount.Add(list[name])
		amount.Format = model.Format
		only[name] = amount
	}
	return only
}

// String returns, for example, "pods 2, requests.cpu 500m".
func String(list List) string {
	parts := make([]string, 0, len(list))
	for _, name := range Names(list) {
		amount := list[name]
		parts = append(parts, string(name)+" "+amount.String())
	}
	return strings.Join(parts, ", ")
}
