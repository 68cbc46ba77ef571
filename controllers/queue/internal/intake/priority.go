package intake

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// ownPriority returns a Job's priority in a queue that lists its own. Its error tells the user why the Job waits.
func (s surroundings) ownPriority(job *digest) (int32, error) {
	label, name := v1alpha1.PriorityLabel, job.priority
	if name == "" && s.namespace[v1alpha1.AcceptKueueLabel] == "true" {
		label, name = v1alpha1.KueuePriorityLabel, job.kueuePriority
	}
	if name == "" {
		return 0, nil
	}
	problem := "does not have"
	var open []string
	for _, priority := range s.cluster.Spec.Priorities {
		// A selector that does not parse selects nobody.
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(priority.NamespaceSelector, &metav1.LabelSelector{}))
		switch allowed := err == nil && selector.Matches(s.namespace); {
		case allowed && priority.Name == name:
			return priority.Value, nil
		case allowed:
			open = append(open, priority.Name)
		case priority.Name == name:
			problem = "reserves for other namespaces"
		}
	}
	remedy := "remove the label"
	if len(open) > 0 {
		remedy += ", or set it to one of " + strings.Join(open, ", ")
	}
	return 0, fmt.Errorf("the label %s names the priority %q, which ClusterQueue %q %s: %s", label, name, s.cluster.Name, problem, remedy)
}
