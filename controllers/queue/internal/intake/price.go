package intake

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	podresource "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// defaults is what the hub's admission plugins would read for a new pod in one namespace.
type defaults struct {
	limitRanges     []corev1.LimitRange
	priorityClasses []schedulingv1.PriorityClass
	runtimeClasses  []nodev1.RuntimeClass
}

// price returns the pod sets as the API server would make their pods, and the highest priority
// among those that have pods, since no quota charges the others. It fails if a PriorityClass is missing.
func (d defaults) price(sets []jobkind.PodSet) (priced []v1alpha1.PodSet, priority int32, err error) {
	ranked := false
	for _, set := range sets {
		template := set.Template.DeepCopy()
		spec := &template.Spec
		d.applyAmounts(spec)
		d.applyRuntime(spec)
		err = cmp.Or(err, d.applyPriority(spec))
		if own := ptr.Deref(spec.Priority, 0); set.Count > 0 && (!ranked || own > priority) {
			priority, ranked = own, true
		}
		requests := podresource.PodRequests(&corev1.Pod{Spec: *spec}, podresource.PodResourcesOptions{})
		for name, amount := range requests {
			resources.Set(requests, name, amount)
		}
		priced = append(priced, v1alpha1.PodSet{Name: set.Name, Count: set.Count, Requests: requests, Template: *template})
	}
	return priced, priority, err
}

func (d defaults) applyAmounts(spec *corev1.PodSpec) {
	// Which of several LimitRanges applies is left to chance, so the dearest is assumed.
	requests, limits := resources.List{}, resources.List{}
	for _, limitRange := range d.limitRanges {
		for _, item := range limitRange.Spec.Limits {
			if item.Type == corev1.LimitTypeContainer {
				resources.Raise(requests, resources.Clamp(item.DefaultRequest))
				resources.Raise(limits, resources.Clamp(item.Default))
			}
		}
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			r := &containers[i].Resources
			r.Requests = filled(filled(r.Requests, r.Limits), requests)
			r.Limits = filled(r.Limits, limits)
		}
	}

	// A pod's own limit stands in for a request only where no container makes one.
	if whole := spec.Resources; whole != nil {
		ofContainers := podresource.AggregateContainerRequests(&corev1.Pod{Spec: *spec}, podresource.PodResourcesOptions{})
		for name, limit := range whole.Limits {
			if _, requested := ofContainers[name]; !requested || name != corev1.ResourceCPU && name != corev1.ResourceMemory {
				whole.Requests = filled(whole.Requests, resources.List{name: limit})
			}
		}
	}
}

// filled returns list with the amounts of others for the names that it lacks.
func filled(list, others resources.List) resources.List {
	for name, amount := range others {
		if _, ok := list[name]; !ok {
			if list == nil {
				list = resources.List{}
			}
			list[name] = amount.DeepCopy()
		}
	}
	return list
}

// applyRuntime lets pass a class that the hub lacks, since workers may have it.
func (d defaults) applyRuntime(spec *corev1.PodSpec) {
	name := ptr.Deref(spec.RuntimeClassName, "")
	i := slices.IndexFunc(d.runtimeClasses, func(c nodev1.RuntimeClass) bool { return c.Name == name })
	if i < 0 {
		return
	}
	class := d.runtimeClasses[i].DeepCopy()
	if class.Overhead != nil {
		spec.Overhead = resources.Clamp(class.Overhead.PodFixed)
	}
	if class.Scheduling != nil {
		spec.Tolerations = append(spec.Tolerations, class.Scheduling.Tolerations...)
		if selector := class.Scheduling.NodeSelector; selector != nil {
			maps.Copy(selector, spec.NodeSelector)
			spec.NodeSelector = selector
		}
	}
}

// applyPriority ignores a priority in the template, which the API server would not accept either.
func (d defaults) applyPriority(spec *corev1.PodSpec) error {
	spec.Priority = new(int32(0))
	var found *schedulingv1.PriorityClass
	for i := range d.priorityClasses {
		class := &d.priorityClasses[i]
		if class.Name == spec.PriorityClassName || spec.PriorityClassName == "" && class.GlobalDefault && (found == nil || class.Value < found.Value) {
			found = class
		}
	}
	switch {
	case found != nil:
		spec.PriorityClassName, spec.Priority = found.Name, new(found.Value)
	case spec.PriorityClassName != "":
		return fmt.Errorf("waiting for PriorityClass %.253q, which does not exist on the hub", spec.PriorityClassName)
	}
	return nil
}
