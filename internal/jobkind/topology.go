package jobkind

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// topologyAnnotations is the fleet's pair, and Kueue's.
var topologyAnnotations = []struct{ required, preferred string }{
	{v1alpha1.RequiredTopologyAnnotation, v1alpha1.PreferredTopologyAnnotation},
	{v1alpha1.KueueRequiredTopologyAnnotation, v1alpha1.KueuePreferredTopologyAnnotation},
}

// CheckTopology fails if a pod set asks for a topology that it cannot be given.
func CheckTopology(sets []PodSet, onHub bool) error {
	for _, set := range sets {
		annotations := set.Template.Annotations
		for _, keys := range topologyAnnotations {
			for _, key := range []string{keys.required, keys.preferred} {
				if label, ok := annotations[key]; ok && len(validation.IsQualifiedName(label)) > 0 {
					return fmt.Errorf("the annotation %s of pod set %q is %.60q: it must be the key of a node label, such as topology.kubernetes.io/zone", key, set.Name, label)
				}
			}
			switch {
			case annotations[keys.required] == "":
			case annotations[keys.preferred] != "":
				return fmt.Errorf("pod set %q has both the annotations %s and %s: keep one", set.Name, keys.required, keys.preferred)
			case onHub:
				return fmt.Errorf("pod set %q has the annotation %s, but a queue that runs on the hub chooses no nodes: use pod affinity, or a queue that runs on workers",
					set.Name, keys.required)
			}
		}
	}
	return nil
}
