package fit

import (
	"testing"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestKueuesTopologyAnnotationsCountAsOurs(t *testing.T) {
	for key, required := range map[string]bool{
		v1alpha1.RequiredTopologyAnnotation:        true,
		v1alpha1.PreferredTopologyAnnotation:       false,
		"kueue.x-k8s.io/podset-required-topology":  true,
		"kueue.x-k8s.io/podset-preferred-topology": false,
	} {
		w := &v1alpha1.QueuedWorkload{Spec: v1alpha1.QueuedWorkloadSpec{PodSets: []v1alpha1.PodSet{{Name: "main", Count: 2}}}}
		w.Spec.PodSets[0].Template.Annotations = map[string]string{key: "rack"}
		if set := JobOf(w, nil, nil).PodSets[0]; set.Topology != "rack" || set.Required != required {
			t.Errorf("%s gave the topology %q, and required is %t", key, set.Topology, set.Required)
		}
	}
}
