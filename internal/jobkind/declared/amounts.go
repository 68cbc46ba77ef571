package declared

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// amountFields are the fields of a pod template that are amounts, or maps of them.
var amountFields = []string{"requests", "limits", "overhead", "sizeLimit", "divisor"}

// Decode reads a pod template, or a part of one, into its Go type.
func Decode(from Object, into any) error {
	if err := checkAmountTexts(from, false); err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(from, into)
}

// checkAmountTexts fails for an amount that would be slow even to parse. The API server stores a
// custom resource's amounts as they were written.
func checkAmountTexts(value any, isAmount bool) error {
	switch v := value.(type) {
	case string:
		if isAmount && resources.SlowToParse(v) {
			return fmt.Errorf("the amount %.40q is out of range: it may have 40 digits, and an exponent of two digits", v)
		}
	case []any:
		for _, item := range v {
			if err := checkAmountTexts(item, false); err != nil {
				return err
			}
		}
	case Object:
		for field, item := range v {
			if !isAmount && (field == "labels" || field == "annotations") {
				continue // Their keys are the user's.
			}
			if err := checkAmountTexts(item, isAmount || slices.Contains(amountFields, field)); err != nil {
				return err
			}
		}
	}
	return nil
}
