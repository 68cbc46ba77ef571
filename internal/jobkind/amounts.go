package jobkind

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// CheckAmounts fails for an amount that is too large to compute with, or negative. Only a kind without
// validation can have the latter, which would pay for another container's.
func CheckAmounts(spec *corev1.PodSpec) error {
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
