package convert

import (
	"maps"
	"math"
	"math/big"
	"slices"

	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

const (
	// zeroRatio is how many times less than 1 a weight of zero is taken to be.
	zeroRatio = 1000
	// largestScaled is what the largest weight becomes if whole numbers in the same ratios would not fit.
	largestScaled = 1e9
)

// A weight is one of Kueue's, which may be a fraction or zero, and the field that it is to fill.
type weight struct {
	at    *manifest.Value
	value *big.Rat
	field *int32
}

func readWeight(spec *manifest.Value) weight {
	w := weight{at: spec.Field("fairSharing", "weight"), value: big.NewRat(1, 1)}
	if w.at.Present() {
		amount := w.at.Quantity()
		w.value.SetString(amount.AsDec().String())
	}
	return w
}

func isOne(r *big.Rat) bool { return r.Cmp(big.NewRat(1, 1)) == 0 }

// weigh has scaleWeights fill in field, once the weights of all its rivals are known.
func (c *converter) weigh(spec *manifest.Value, rivals string, field *int32) {
	w := readWeight(spec)
	w.field = field
	c.weights[rivals] = append(c.weights[rivals], w)
}

// noteWeight reports a weight that has no effect, unless it is the default.
func (c *converter) noteWeight(spec *manifest.Value, why string) {
	if w := readWeight(spec); !isOne(w.value) {
		c.note(w.at, "%s", why)
	}
}

// scaleWeights gives each set of rivals whole weights in the same ratios.
func (c *converter) scaleWeights() {
	for _, rivals := range slices.Sorted(maps.Keys(c.weights)) {
		weights := c.weights[rivals]
		factor := commonFactor(weights)
		if !isOne(factor) {
			cause := slices.IndexFunc(weights, func(w weight) bool { return !isOne(w.value) })
			c.note(weights[cause].at, "the weights of %s are multiplied by %s: do the same for any that are not in the input", rivals, factor.RatString())
		}
		for _, w := range weights {
			scaled := new(big.Rat).Mul(w.value, factor)
			nearest, _ := scaled.Float64()
			whole := max(int32(math.Round(nearest)), 1)
			if scaled.Cmp(big.NewRat(int64(whole), 1)) != 0 {
				c.lose(w.at, "it becomes %d, which is the nearest to its share that a whole weight of at least 1 can come", whole)
			}
			if whole != 1 {
				*w.field = whole
			}
		}
	}
}

// commonFactor returns the least whole number that makes every weight whole, if the products fit.
func commonFactor(weights []weight) *big.Rat {
	factor, largest := big.NewRat(1, 1), new(big.Rat)
	for _, w := range weights {
		factor.Mul(factor, new(big.Rat).SetInt(new(big.Rat).Mul(w.value, factor).Denom()))
		if w.value.Cmp(largest) > 0 {
			largest = w.value
		}
	}
	if slices.ContainsFunc(weights, func(w weight) bool { return w.value.Sign() == 0 }) {
		factor.Mul(factor, big.NewRat(zeroRatio, 1))
	}
	if new(big.Rat).Mul(largest, factor).Cmp(big.NewRat(math.MaxInt32, 1)) > 0 {
		factor.Quo(big.NewRat(largestScaled, 1), largest)
	}
	return factor
}
