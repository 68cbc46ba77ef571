package workloadcache

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestSharingChangesNoValue(t *testing.T) {
	for _, name := range []string{"train", "tune"} {
		w := &v1alpha1.QueuedWorkload{}
		w.Namespace, w.Labels, w.Finalizers = "ml", map[string]string{"job": name}, []string{"example.com/keep"}
		w.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "v1", Kind: "ConfigMap", Name: "notes", UID: "1"},
			{APIVersion: "batch/v1", Kind: "Job", Name: name, UID: "2", Controller: new(true)},
		}
		w.Spec = v1alpha1.QueuedWorkloadSpec{
			Job:        v1alpha1.JobReference{APIVersion: "batch/v1", Kind: "Job", Name: name, UID: "2"},
			LocalQueue: "default", ClusterQueue: "gpus", Cohort: "research", SpecHash: name, PodSets: []v1alpha1.PodSet{{Name: name, Count: 1}},
		}
		if diff := cmp.Diff(w, trim(w.DeepCopy())); diff != "" {
			t.Errorf("%s changed (-before +after):\n%s", name, diff)
		}
	}
}
