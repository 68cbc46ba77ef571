package jobkind

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// UsePrices writes the amounts that a Job was charged for into its containers. The hub's LimitRange
// defaults would otherwise be paid for and bind nothing, as a worker need not have them.
func UsePrices(job Job, priced []v1alpha1.PodSet) {
	for i := range priced {
		job.setAmounts(priced[i].Name, &priced[i].Template.Spec)
	}
}

func (b batchJob) setAmounts(_ string, like *corev1.PodSpec) {
	spec := &b.job.Spec.Template.Spec
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			if priced, ok := amountsOf(like, containers[i].Name); ok {
				containers[i].Resources.Requests, containers[i].Resources.Limits = priced.Requests.DeepCopy(), priced.Limits.DeepCopy()
			}
		}
	}
}

func (g genericJob) setAmounts(podSet string, like *corev1.PodSpec) {
	template := g.template(podSet)
	for _, path := range []fieldPath{"spec.initContainers", "spec.containers"} {
		containers, _ := path.get(template).([]any)
		for _, item := range containers {
			container, _ := item.(object)
			name, _ := container["name"].(string)
			priced, _ := amountsOf(like, name)
			for field, list := range map[string]corev1.ResourceList{"requests": priced.Requests, "limits": priced.Limits} {
				for resource, amount := range list {
					// This fails only where a field is no object, and such a template has no price.
					_ = unstructured.SetNestedField(container, amount.String(), "resources", field, string(resource))
				}
			}
		}
	}
}

func amountsOf(spec *corev1.PodSpec, container string) (corev1.ResourceRequirements, bool) {
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		if c.Name == container && container != "" {
			return c.Resources, true
		}
	}
	return corev1.ResourceRequirements{}, false
}

func (b batchJob) useTemplates(from Job) {
	b.job.Spec.Template = *mustBe[*batchv1.Job](from.Object()).Spec.Template.DeepCopy()
}

func (g genericJob) useTemplates(from Job) {
	other := genericJob{g.def, mustBe[*unstructured.Unstructured](from.Object())}
	found, _ := g.find()
	for _, f := range found {
		if template := other.template(f.name); template != nil {
			f.paths.Template.set(f.root, runtime.DeepCopyJSON(template))
		}
	}
}

func (b batchJob) setPodLabel(_, key, value string) {
	if delete(b.job.Spec.Template.Labels, key); value != "" {
		metav1.SetMetaDataLabel(&b.job.Spec.Template.ObjectMeta, key, value)
	}
}

func (g genericJob) setPodLabel(podSet, key, value string) {
	template := g.template(podSet)
	if template != nil && value != "" {
		_ = unstructured.SetNestedField(template, value, "metadata", "labels", key)
		return
	}
	labels, _ := fieldPath("metadata.labels").get(template).(object)
	if _, has := labels[key]; !has {
		return
	}
	// What was added to hold the label goes with it, or the spec would seem edited.
	if delete(labels, key); len(labels) == 0 {
		unstructured.RemoveNestedField(template, "metadata", "labels")
	}
	if metadata, _ := template["metadata"].(object); len(metadata) == 0 {
		delete(template, "metadata")
	}
}

// template returns nil if there is no such pod set.
func (g genericJob) template(podSet string) object {
	found, _ := g.find()
	if i := slices.IndexFunc(found, func(f foundPodSet) bool { return f.name == podSet }); i >= 0 {
		return found[i].template
	}
	return nil
}
