package trainjob

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/declared"
)

const (
	patches     declared.Path = "spec.runtimePatches"
	patchedJobs declared.Path = "trainingRuntimeSpec.template.spec.replicatedJobs"
	podTemplate declared.Path = "template.spec.template"

	// manager names the one patch that holds all the fleet's edits.
	manager = v1alpha1.QueueLabel
)

func isOurs(patch declared.Object) bool { return patch["manager"] == manager }

// splitPatches returns nil for ours if there is none.
func (j trainJob) splitPatches() (others []declared.Object, ours declared.Object) {
	all := patches.Objects(j.Fields())
	if i := slices.IndexFunc(all, isOurs); i >= 0 {
		ours = all[i]
	}
	return slices.DeleteFunc(all, isOurs), ours
}

// setList removes the field if there are no items.
func setList(in declared.Object, at declared.Path, items []declared.Object) {
	var list []any
	for _, item := range items {
		list = append(list, item)
	}
	if at.Set(in, nil); len(list) > 0 {
		at.Set(in, list)
	}
}

// patched returns a pod set's template as the controller patches it.
func patched(template *corev1.PodTemplateSpec, podSet string, patches []declared.Object) (*corev1.PodTemplateSpec, error) {
	var err error
	for _, patch := range patches {
		for _, job := range patchedJobs.Objects(patch) {
			if change, ok := podTemplate.Get(job).(declared.Object); ok && job["name"] == podSet {
				if template, err = merge(template, change); err != nil {
					return nil, fmt.Errorf("the patch of %.253q: %w", patch["manager"], err)
				}
			}
		}
	}
	return template, nil
}

// merge passes change through its Go type first, since a strategic merge trusts the types of its keys.
func merge(template *corev1.PodTemplateSpec, change declared.Object) (*corev1.PodTemplateSpec, error) {
	var typed, result corev1.PodTemplateSpec
	if err := declared.Decode(change, &typed); err != nil {
		return nil, err
	}
	if typed.Spec.Containers == nil {
		typed.Spec.Containers = []corev1.Container{} // A null would remove them.
	}
	original, errOriginal := json.Marshal(template)
	patch, errPatch := json.Marshal(typed)
	text, err := strategicpatch.StrategicMergePatch(original, patch, result)
	if err := cmp.Or(errOriginal, errPatch, err); err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &result)
	return &result, err
}

// EditTemplate keeps only what a patch can change before a start: metadata, and where the pods may run.
func (j trainJob) EditTemplate(podSet string, edit func(*corev1.PodTemplateSpec)) error {
	others, ours := j.splitPatches()
	sets, err := j.podSets(others)
	i := slices.IndexFunc(sets, func(set jobkind.PodSet) bool { return set.Name == podSet })
	if i < 0 {
		return cmp.Or(err, fmt.Errorf("the TrainJob has no pod set %q", podSet))
	}
	own := sets[i].Template
	before, err := patched(own, podSet, []declared.Object{ours})
	if err != nil {
		return err
	}
	after := before.DeepCopy()
	edit(after)
	change := difference(own, after)
	if equality.Semantic.DeepEqual(change, difference(own, before)) {
		return nil
	}

	jobs := slices.DeleteFunc(patchedJobs.Objects(ours), func(job declared.Object) bool { return job["name"] == podSet })
	if !equality.Semantic.DeepEqual(change, &corev1.PodTemplateSpec{}) {
		fields, err := apiruntime.DefaultUnstructuredConverter.ToUnstructured(change)
		if err != nil {
			return err
		}
		declared.Path("spec.containers").Set(fields, nil)
		job := declared.Object{"name": podSet}
		podTemplate.Set(job, fields)
		jobs = append(jobs, job)
	}
	if len(jobs) > 0 {
		// Trainer's webhook would add a time, and in doing so respell amounts that may not change, such as 1 to "1".
		ours = declared.Object{"manager": manager}
		declared.Path("time").Set(ours, j.get("metadata.creationTimestamp"))
		setList(ours, patchedJobs, jobs)
		others = append(others, ours)
	}
	setList(j.Fields(), patches, others)
	return nil
}

// difference returns the patch that turns own into edited. Maps are merged, and the rest replaced.
func difference(own, edited *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	patch := &corev1.PodTemplateSpec{}
	patch.Labels, patch.Annotations = added(own.Labels, edited.Labels), added(own.Annotations, edited.Annotations)
	patch.Spec.NodeSelector = added(own.Spec.NodeSelector, edited.Spec.NodeSelector)
	patch.Spec.Tolerations = changed(own.Spec.Tolerations, edited.Spec.Tolerations)
	patch.Spec.Affinity = changed(own.Spec.Affinity, edited.Spec.Affinity)
	patch.Spec.SchedulingGates = changed(own.Spec.SchedulingGates, edited.Spec.SchedulingGates)
	patch.Spec.ImagePullSecrets = changed(own.Spec.ImagePullSecrets, edited.Spec.ImagePullSecrets)
	return patch
}

func added(own, edited map[string]string) map[string]string {
	edited = maps.Clone(edited)
	maps.DeleteFunc(edited, func(key, value string) bool {
		was, had := own[key]
		return had && was == value
	})
	return edited
}

func changed[T any](own, edited T) (unchanged T) {
	if equality.Semantic.DeepEqual(own, edited) {
		return unchanged
	}
	return edited
}

// KeepSource keeps the fleet's patch with its time, since the patches of a running TrainJob cannot change.
func (j trainJob) KeepSource(earlier jobkind.Job) {
	was, _ := jobkind.Clone(earlier).(trainJob)
	jobkind.Annotate(j, v1alpha1.TemplatesAnnotation, was.runtimeText())
	others, present := j.splitPatches()
	if _, ours := was.splitPatches(); ours != nil && present == nil {
		setList(j.Fields(), patches, append(others, ours))
	}
}

func (j trainJob) UseTemplates(from jobkind.Job) {
	source, _ := jobkind.Clone(from).(trainJob)
	patches.Set(j.Fields(), source.get(patches))
}
