package jobkind

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// A controller on the worker would claim, or prune, an object that carried these.
const argoInstanceLabel = "app.kubernetes.io/instance"

var hubOnlyDomains = []string{"shardfleet.dev", "kueue.x-k8s.io", "argocd.argoproj.io"}

// Copy returns a suspended Job that does the hub's work on a worker, in the given flavors. It has no
// TTL, since a copy must outlast the news of its end. Its labels and annotations are not nil.
func Copy(hub Job, flavors []v1alpha1.PodSetAssignment) (Job, error) {
	job := hub.Bare()
	job.SetManagedBy("")
	job.SetSuspended(true)

	from, to := hub.Object(), job.Object()
	to.SetNamespace(from.GetNamespace())
	to.SetName(from.GetName())
	to.SetLabels(copyLabels(from))
	to.SetAnnotations(labels.Merge(copyAnnotations(from), to.GetAnnotations()))
	_, err := addFlavors(job, flavors)
	return job, err
}

func copyLabels(hub metav1.Object) map[string]string {
	return portable(hub.GetLabels(), argoInstanceLabel, batchv1.ControllerUidLabel, "controller-uid")
}

func copyAnnotations(hub metav1.Object) map[string]string {
	return portable(hub.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
}

func portable(metadata map[string]string, omit ...string) map[string]string {
	kept := map[string]string{}
	for key, value := range metadata {
		if domain, _, _ := strings.Cut(key, "/"); !slices.Contains(hubOnlyDomains, domain) && !slices.Contains(omit, key) {
			kept[key] = value
		}
	}
	return kept
}
