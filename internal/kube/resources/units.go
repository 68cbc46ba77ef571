package resources

import (
	"math"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
)

// InOneUnit writes amounts that are read side by side, such as 6.5 and 6 for 6500m and 6. The unit is the
// largest in which three decimals show each exactly.
func InOneUnit(amounts ...resource.Quantity) []string {
	base, suffixes, largest := 1000.0, []string{"", "k", "M", "G", "T", "P", "E"}, 0.0
	values := make([]float64, len(amounts))
	for i, amount := range amounts {
		if amount.Format == resource.BinarySI {
			base, suffixes = 1024, []string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}
		}
		values[i] = amount.AsApproximateFloat64()
		largest = max(largest, values[i])
	}
	power := len(suffixes) - 1
	if base == 1000 && largest < 1e6 {
		power = 0 // Cores and devices are counted without a prefix.
	}
	for ; ; power-- {
		unit := math.Pow(base, float64(power))
		texts, exact := make([]string, len(values)), unit <= largest
		for i, value := range values {
			thousandths := math.Round(value / unit * 1000)
			exact = exact && thousandths*unit == value*1000
			if texts[i] = strconv.FormatFloat(thousandths/1000, 'f', -1, 64); value != 0 {
				texts[i] += suffixes[power]
			}
		}
		if exact || power == 0 {
			return texts
		}
	}
}
