package resources

import (
	"maps"
	"math"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

// largest is the most that Kubernetes defines an amount to be, and that the fleet counts.
const largest = math.MaxInt64

// Bounded reports whether an amount is safe to compute with. One such as 1e5000000 is quick to parse,
// but comparing or adding it writes out all its digits.
func Bounded(q resource.Quantity) bool {
	if !q.IsZero() {
		return math.Abs(q.AsApproximateFloat64()) <= largest
	}
	// Parsing leaves a zero the exponent that it was written with.
	const maxExponent = 18
	scale := q.AsDec().Scale()
	return -maxExponent <= scale && scale <= maxExponent
}

var longAmount = regexp.MustCompile(`^\s*[+-]?([0-9.]{41}|[0-9.]*[eE][+-]?[0-9.]{3})`)

// SlowToParse reports whether text starts as an amount with so many digits, or such an exponent, that
// parsing it could take seconds.
func SlowToParse(text string) bool { return longAmount.MatchString(text) }

// Clamp returns list with each amount that is not [Bounded] replaced by the nearest that is. It returns
// list itself if there is none.
func Clamp(list List) List {
	var clamped List
	for name, amount := range list {
		if Bounded(amount) {
			continue
		}
		if clamped == nil {
			clamped = maps.Clone(list)
		}
		clamped[name] = *resource.NewQuantity(int64(amount.Sign())*largest, resource.DecimalSI)
	}
	if clamped == nil {
		return list
	}
	return clamped
}
