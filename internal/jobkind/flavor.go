package jobkind

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// addition is what a flavor added to one pod template: nothing that the template already had.
type addition struct {
	Flavor      string              `json:"flavor,omitempty"`
	NodeLabels  []string            `json:"nodeLabels,omitempty"`
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// injection is the value of [v1alpha1.InjectedAnnotation].
type injection struct {
	Attempt int32               `json:"attempt"`
	PodSets map[string]addition `json:"podSets,omitempty"`
	// Marked means that the pod templates were given their [Kind.PodLabel].
	Marked   bool `json:"marked,omitempty"`
	Released bool `json:"released,omitempty"`
}

// addFlavors adds each flavor's node labels and tolerations to its pod set. It fails if a pod set
// selects another value for one of those labels.
func addFlavors(job Job, flavors []v1alpha1.PodSetAssignment) (map[string]addition, error) {
	sets, err := job.PodSets()
	if err != nil {
		return nil, err
	}
	additions := map[string]addition{}
	for _, flavor := range flavors {
		i := slices.IndexFunc(sets, func(s PodSet) bool { return s.Name == flavor.Name })
		if i < 0 {
			return nil, fmt.Errorf("there is no pod set %q", flavor.Name)
		}
		spec := &sets[i].Template.Spec
		var added addition
		selector := map[string]string{}
		maps.Copy(selector, spec.NodeSelector)
		for _, key := range slices.Sorted(maps.Keys(flavor.NodeLabels)) {
			switch own, ok := selector[key]; {
			case !ok:
				selector[key], added.NodeLabels = flavor.NodeLabels[key], append(added.NodeLabels, key)
			case own != flavor.NodeLabels[key]:
				return nil, fmt.Errorf("pod set %q selects %s=%s, but flavor %q has %s", flavor.Name, key, own, flavor.Flavor, flavor.NodeLabels[key])
			}
		}
		for _, toleration := range flavor.Tolerations {
			if !holds(spec.Tolerations, toleration) {
				added.Tolerations = append(added.Tolerations, toleration)
			}
		}
		if len(added.NodeLabels)+len(added.Tolerations) == 0 {
			continue
		}
		additions[flavor.Name] = added
		if err := job.EditTemplate(flavor.Name, func(template *corev1.PodTemplateSpec) {
			template.Spec.NodeSelector, template.Spec.Tolerations = selector, slices.Concat(template.Spec.Tolerations, added.Tolerations)
		}); err != nil {
			return nil, err
		}
	}
	return additions, nil
}

func holds(tolerations []corev1.Toleration, wanted corev1.Toleration) bool {
	return slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return equality.Semantic.DeepEqual(t, wanted) })
}

// Inject is addFlavors for a Job that runs on the hub. It leaves a record by which [Restore] undoes it.
func Inject(job Job, attempt int32, flavors []v1alpha1.PodSetAssignment) error {
	if err := Restore(job); err != nil {
		return err
	}
	additions, err := addFlavors(job, flavors)
	if err != nil {
		return err
	}
	for _, flavor := range flavors {
		if flavor.Flavor != "" {
			added := additions[flavor.Name]
			added.Flavor = flavor.Flavor
			additions[flavor.Name] = added
		}
	}
	marked, err := MarkPods(job, job.Object().GetUID())
	record := injection{Attempt: attempt, PodSets: additions, Marked: marked}
	return cmp.Or(err, record.labelFlavors(job), record.write(job))
}

// labelFlavors lets ClusterQuotas charge the pods in their flavor.
func (i injection) labelFlavors(job Job) error {
	return editTemplates(job, func(podSet string, template *corev1.PodTemplateSpec) {
		setLabel(template, v1alpha1.FlavorLabel, i.PodSets[podSet].Flavor)
	})
}

// KeepInjected gives job what [Inject] added to its earlier version. An update from the user's own
// manifest lacks that, and the templates of a running Job cannot change.
func KeepInjected(job, earlier Job) error {
	record := injectionOf(earlier)
	if record.empty() {
		return nil
	}
	sets, err := earlier.PodSets()
	if err != nil {
		return err
	}
	var flavors []v1alpha1.PodSetAssignment
	for _, set := range sets {
		added := record.PodSets[set.Name]
		nodeLabels := maps.Clone(set.Template.Spec.NodeSelector)
		maps.DeleteFunc(nodeLabels, func(key, _ string) bool { return !slices.Contains(added.NodeLabels, key) })
		flavors = append(flavors, v1alpha1.PodSetAssignment{Name: set.Name, NodeLabels: nodeLabels, Tolerations: added.Tolerations})
	}
	if record.Marked {
		_, err = MarkPods(job, earlier.Object().GetUID())
	}
	_, errFlavors := addFlavors(job, flavors)
	return cmp.Or(err, errFlavors, record.labelFlavors(job))
}

func (i injection) empty() bool { return len(i.PodSets) == 0 && !i.Marked }

// Release is [Restore] with a record that attempt is over. It therefore changes even a Job that
// never started, which makes a late start fail.
func Release(job Job, attempt int32) error {
	if err := Restore(job); err != nil {
		return err
	}
	return injection{Attempt: attempt, Released: true}.write(job)
}

func (i injection) write(job Job) error {
	record, err := json.Marshal(i)
	if err == nil {
		Annotate(job, v1alpha1.InjectedAnnotation, string(record))
	}
	return err
}

// Injected returns the attempt last given to [Inject] or [Release], or zero.
func Injected(job Job) (attempt int32, released bool) {
	record := injectionOf(job)
	return record.Attempt, record.Released
}

func injectionOf(job Job) injection {
	var record injection
	text, ok := job.Object().GetAnnotations()[v1alpha1.InjectedAnnotation]
	if !ok || !OnHub(job) || json.Unmarshal([]byte(text), &record) != nil {
		return injection{}
	}
	return record
}

// Restore takes out what [Inject] added, and keeps the user's edits since.
func Restore(job Job) error {
	record := injectionOf(job)
	Annotate(job, v1alpha1.InjectedAnnotation, "")
	if record.empty() {
		return nil
	}
	return editTemplates(job, func(podSet string, template *corev1.PodTemplateSpec) {
		if record.Marked {
			setLabel(template, job.Kind().PodLabel, "")
		}
		if added, ok := record.PodSets[podSet]; ok {
			added.remove(template)
		}
	})
}

// HasChildJobs reports whether job is a [Parent] whose children bear what [Inject] added.
func HasChildJobs(job Job) bool {
	_, isParent := job.(Parent)
	return isParent && !injectionOf(job).empty()
}

// RestoreChild takes out of one such child what was added to its parent.
func RestoreChild(parent, child Job) error {
	var added addition
	if p, ok := parent.(Parent); ok {
		added = injectionOf(parent).PodSets[p.PodSetOf(child)]
	}
	return editTemplates(child, func(_ string, template *corev1.PodTemplateSpec) { added.remove(template) })
}

func (a addition) remove(template *corev1.PodTemplateSpec) {
	setLabel(template, v1alpha1.FlavorLabel, "")
	maps.DeleteFunc(template.Spec.NodeSelector, func(key, _ string) bool { return slices.Contains(a.NodeLabels, key) })
	template.Spec.Tolerations = slices.DeleteFunc(template.Spec.Tolerations, func(t corev1.Toleration) bool { return holds(a.Tolerations, t) })
}

// Annotate sets an annotation, or removes it if value is empty.
func Annotate(job Job, key, value string) {
	annotations := job.Object().GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	if annotations[key] = value; value == "" {
		delete(annotations, key)
	}
	if len(annotations) == 0 {
		annotations = nil
	}
	job.Object().SetAnnotations(annotations)
}
