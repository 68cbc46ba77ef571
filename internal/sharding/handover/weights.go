package handover

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// Weights is what each partition costs its owner, in cached objects. A partition of weight zero is idle.
type Weights [partition.Count]int32

// Sum returns the weight of a set of partitions.
func (w *Weights) Sum(partitions partition.Set) (sum int) {
	for p := range partitions.All() {
		sum += int(w[p])
	}
	return sum
}

// MarshalText lists the busy partitions, as in "3:120,17:5".
func (w Weights) MarshalText() ([]byte, error) {
	var pairs []string
	for p, weight := range w {
		if weight != 0 {
			pairs = append(pairs, fmt.Sprintf("%d:%d", p, weight))
		}
	}
	return []byte(strings.Join(pairs, ",")), nil
}

// UnmarshalText reads what MarshalText writes.
func (w *Weights) UnmarshalText(text []byte) error {
	*w = Weights{}
	for pair := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ',' }) {
		left, right, _ := strings.Cut(pair, ":")
		p, errPartition := strconv.ParseUint(left, 10, 16)
		weight, errWeight := strconv.ParseUint(right, 10, 31)
		if errPartition != nil || errWeight != nil || p >= partition.Count {
			return fmt.Errorf("%q is not a partition and its weight", pair)
		}
		w[p] = int32(weight)
	}
	return nil
}
