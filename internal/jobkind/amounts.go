package jobkind

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// checkAmounts fails for an amount that is too large to compute with, or negative. Only a kind without
// validation can have the latter, which would pay for another container's.
func checkAmounts(spec *corev1.PodSpec) error {
	all := []corev1.ResourceRequirements{ptr.Deref(spec.Resources, corev1.ResourceRequirements{}), {Requests: spec.Overhead}}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		all = append(all, c.Resources)
	}
	for _, r := range all {
		for _, list := range []resources.List{r.Requests, r.Limits} {
			for _, name := range resources.Names(list) {
				switch amount := list[name]; {
				case !resources.Bounded(amount):
					return fmt.Errorf("the amount of %.100s is out of range: the most is 8Ei, or about 9e18", name)
				case amount.Sign() < 0:
					return fmt.Errorf("the amount of %.100s is negative", name)
				}
			}
		}
	}
	return nil
}

// amountFields are the fields of a pod template that are amounts, or maps of them.
var amountFields = []string{"requests", "limits", "overhead", "sizeLimit", "divisor"}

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
	case object:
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
