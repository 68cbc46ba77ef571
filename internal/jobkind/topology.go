package jobkind

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

var topologyAnnotations = []string{v1alpha1.RequiredTopologyAnnotation, v1alpha1.PreferredTopologyAnnotation}

// CheckTopology fails if a pod set asks for a topology that it cannot be given.
func CheckTopology(sets []PodSet, onHub bool) error {
	for _, set := range sets {
		annotations := set.Template.Annotations
		for _, key := range topologyAnnotations {
			if label, ok := annotations[key]; ok && len(validation.IsQualifiedName(label)) > 0 {
				return fmt.Errorf("the annotation %s of pod set %q is %.60q: it must be the key of a node label, such as topology.kubernetes.io/zone", key, set.Name, label)
			}
		}
		switch {
		case annotations[v1alpha1.RequiredTopologyAnnotation] == "":
		case annotations[v1alpha1.PreferredTopologyAnnotation] != "":
			return fmt.Errorf("pod set %q has both the annotations %s and %s: keep one", set.Name, v1alpha1.RequiredTopologyAnnotation, v1alpha1.PreferredTopologyAnnotation)
		case onHub:
			return fmt.Errorf("pod set %q has the annotation %s, but a queue that runs on the hub chooses no nodes: use pod affinity, or a queue that runs on workers",
				set.Name, v1alpha1.RequiredTopologyAnnotation)
		}
	}
	return nil
}
