package jobkind

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// MarkPods puts uid in the templates' [Kind.PodLabel], unless the kind's controller sees to that. It
// reports whether it did.
func MarkPods(job Job, uid types.UID) (bool, error) {
	if own, ok := job.(SelfLabelling); ok && own.LabelsPods() {
		return false, nil
	}
	return true, editTemplates(job, func(_ string, template *corev1.PodTemplateSpec) { setLabel(template, job.Kind().PodLabel, string(uid)) })
}

// UsePrices writes the amounts that a Job was charged for into its containers. The hub's LimitRange
// defaults would otherwise be paid for and bind nothing, as a worker need not have them.
func UsePrices(job Job, priced []v1alpha1.PodSet) error {
	for _, set := range priced {
		paid := slices.Concat(set.Template.Spec.InitContainers, set.Template.Spec.Containers)
		err := job.EditTemplate(set.Name, func(template *corev1.PodTemplateSpec) {
			for _, containers := range [][]corev1.Container{template.Spec.InitContainers, template.Spec.Containers} {
				for i := range containers {
					c := &containers[i]
					if j := slices.IndexFunc(paid, func(p corev1.Container) bool { return p.Name == c.Name }); j >= 0 && c.Name != "" {
						c.Resources.Requests, c.Resources.Limits = paid[j].Resources.Requests.DeepCopy(), paid[j].Resources.Limits.DeepCopy()
					}
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func editTemplates(job Job, edit func(podSet string, template *corev1.PodTemplateSpec)) error {
	sets, err := job.PodSets()
	for _, set := range sets {
		if err := job.EditTemplate(set.Name, func(template *corev1.PodTemplateSpec) { edit(set.Name, template) }); err != nil {
			return err
		}
	}
	return err
}

// setLabel removes the label if value is empty.
func setLabel(template *corev1.PodTemplateSpec, key, value string) {
	if delete(template.Labels, key); value != "" {
		metav1.SetMetaDataLabel(&template.ObjectMeta, key, value)
	}
}

// Need is how many pods of one set a started Job needs room for.
type Need struct {
	// Count is the pod set's, which an edit may have changed.
	Count int32
	// ToRun is the most of those that its controller will run at once from now on.
	ToRun int32
	// Present is how many exist now, terminating ones included. It is nil if the status does not tell.
	Present *int32
}

// Needs returns each pod set's Need, or nil if the pod sets cannot be read.
func Needs(job Job) map[string]Need {
	sets, err := job.PodSets()
	if err != nil {
		return nil
	}
	shrinking, shrinks := job.(Shrinking)
	needs := make(map[string]Need, len(sets))
	for _, set := range sets {
		if needs[set.Name] = (Need{Count: set.Count, ToRun: set.Count}); shrinks {
			needs[set.Name] = shrinking.Need(set)
		}
	}
	return needs
}

// Added returns a container that a kind's controller adds to pods, with what it asks for.
func Added(name, cpu, memory, cpuLimit, memoryLimit string) corev1.Container {
	return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)},
		Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpuLimit), corev1.ResourceMemory: resource.MustParse(memoryLimit)},
	}}
}
