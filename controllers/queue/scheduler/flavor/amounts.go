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

// Room says how much there is of each slot.
type Room interface {
	Of(Slot) resource.Quantity
}

// RoomFunc is a function as a [Room].
type RoomFunc func(Slot) resource.Quantity

// Of calls f.
func (f RoomFunc) Of(s Slot) resource.Quantity { return f(s) }

// Of makes a a [Room].
func (a Amounts) Of(s Slot) resource.Quantity { return a[s] }

// Least returns the room that all of rooms have.
func Least(first Room, rooms ...Room) Room {
	return RoomFunc(func(s Slot) resource.Quantity {
		least := first.Of(s)
		for _, room := range rooms {
			least = resources.Min(least, room.Of(s))
		}
		return least
	})
}

// Most returns the room that either has.
func Most(a, b Room) Room {
	return RoomFunc(func(s Slot) resource.Quantity {
		if resources.Less(a.Of(s), b.Of(s)) {
			return b.Of(s)
		}
		return a.Of(s)
	})
}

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

// Beyond returns how much a needs that room lacks, leaving out zeros. That is nil if it lacks nothing.
func (a Amounts) Beyond(room Room) (lacking Amounts) {
	for s, amount := range a {
		if have := room.Of(s); resources.Less(have, amount) {
			if lacking == nil {
				lacking = Amounts{}
			}
			lacking[s] = resources.Minus(amount, have)
		}
	}
	return lacking
}

// Within reports whether room has all that a needs.
func (a Amounts) Within(room Room) bool {
	for s, amount := range a {
		if resources.Less(room.Of(s), amount) {
			return false
		}
	}
	return true
}
