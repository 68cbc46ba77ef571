package jobkind

import (
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// A controller on the worker would claim, or prune, an object that carried these.
const (
	kueueQueueLabel   = "kueue.x-k8s.io/queue-name"
	argoInstanceLabel = "app.kubernetes.io/instance"
)

var (
	hubOnlyDomains = []string{"shardfleet.dev", "kueue.x-k8s.io", "argocd.argoproj.io"}
	// generatedLabels are those that the API server adds for the selector that it generates.
	generatedLabels = []string{batchv1.ControllerUidLabel, batchv1.JobNameLabel, "controller-uid", "job-name"}
)

// Copy returns a suspended Job that does the hub's work on a worker, in the given flavors. It has no
// TTL, since a copy must outlast the news of its end. Its labels and annotations are not nil.
func Copy(hub Job, flavors []v1alpha1.PodSetAssignment) (Job, error) {
	job := hub.bare()
	job.SetManagedBy("")
	job.SetSuspended(true)

	from, to := hub.Object(), job.Object()
	to.SetNamespace(from.GetNamespace())
	to.SetName(from.GetName())
	to.SetLabels(copyLabels(from))
	to.SetAnnotations(copyAnnotations(from))
	if _, err := addFlavors(job, flavors); err != nil {
		return job, err
	}
	return job, nil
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

func (b batchJob) bare() Job {
	spec := b.job.Spec.DeepCopy()
	spec.TTLSecondsAfterFinished = nil
	delete(spec.Template.Labels, kueueQueueLabel)
	if !ptr.Deref(spec.ManualSelector, false) {
		spec.Selector = nil
		maps.DeleteFunc(spec.Template.Labels, func(key, _ string) bool { return slices.Contains(generatedLabels, key) })
	}
	return batchJob{&batchv1.Job{Spec: *spec}}
}

func (g genericJob) bare() Job { return g.withSpecAlone() }
func (j jobSetJob) bare() Job  { return jobSetJob{j.withSpecAlone()} }

func (g genericJob) withSpecAlone() genericJob {
	job := genericJob{g.def, &unstructured.Unstructured{Object: object{"spec": runtime.DeepCopyJSONValue(g.obj.Object["spec"])}}}
	job.obj.SetGroupVersionKind(g.def.GroupVersionKind())
	if g.def.TTL != "" {
		g.def.TTL.set(job.obj.Object, nil)
	}
	sets, _ := job.find() // addFlavors reports the error.
	for _, set := range sets {
		unstructured.RemoveNestedField(set.template, "metadata", "labels", kueueQueueLabel)
	}
	return job
}

// SuspendPointer returns the JSON pointer to the field that suspends job.
func SuspendPointer(job Job) string { return "/" + strings.Join(job.suspendPath().fields(), "/") }

func (batchJob) suspendPath() fieldPath     { return "spec.suspend" }
func (g genericJob) suspendPath() fieldPath { return g.def.Suspend }
