package jobkind

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func (d *definition) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(d.APIVersion, d.Kind)
}

func (d *definition) GroupVersionResource() schema.GroupVersionResource {
	return d.GroupVersionKind().GroupVersion().WithResource(d.Resource)
}

func (d *definition) New() client.Object {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(d.GroupVersionKind())
	return obj
}

func (d *definition) Wrap(obj client.Object) Job {
	return genericJob{d, mustBe[*unstructured.Unstructured](obj)}
}

const conditionsPath fieldPath = "status.conditions"

// maxPodSets is as many as a QueuedWorkload holds.
const maxPodSets = 32

// genericJob is an object of a kind that is known only by its definition.
type genericJob struct {
	def *definition
	obj *unstructured.Unstructured
}

func (g genericJob) Kind() Kind            { return g.def }
func (g genericJob) Object() client.Object { return g.obj }

// foundPodSet is a pod set in place.
type foundPodSet struct {
	name           string
	paths          podSetDefinition
	root, template object
}

// find leaves out a named pod set that has no template, as many kinds have optional roles.
func (g genericJob) find() ([]foundPodSet, error) {
	var found []foundPodSet
	for _, paths := range g.def.PodSets {
		roots := []object{g.obj.Object}
		if paths.Each != "" {
			roots = paths.Each.objects(g.obj.Object)
		}
		for _, root := range roots {
			name := paths.Name
			if paths.Each != "" {
				if name, _ = paths.NameFrom.get(root).(string); name == "" {
					return nil, fmt.Errorf("an item of %s has no %s", paths.Each, paths.NameFrom)
				}
			}
			template, ok := paths.Template.get(root).(object)
			switch {
			case !ok && paths.Each == "" && paths.Template.get(root) == nil:
				continue
			case !ok:
				return nil, fmt.Errorf("pod set %q has no pod template at %s", name, paths.Template)
			case slices.ContainsFunc(found, func(f foundPodSet) bool { return f.name == name }):
				return nil, fmt.Errorf("two pod sets are named %q", name)
			}
			found = append(found, foundPodSet{name, paths, root, template})
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("the %s has no pod template", g.def.Kind)
	}
	if len(found) > maxPodSets {
		return nil, fmt.Errorf("the %s has %d pod sets, and at most %d can be queued", g.def.Kind, len(found), maxPodSets)
	}
	return found, nil
}

func (g genericJob) PodSets() ([]PodSet, error) {
	found, err := g.find()
	if err != nil {
		return nil, err
	}
	sets := make([]PodSet, len(found))
	for i, f := range found {
		if sets[i], err = f.read(); err != nil {
			return nil, fmt.Errorf("pod set %q: %w", f.name, err)
		}
	}
	return sets, nil
}

func (f foundPodSet) read() (PodSet, error) {
	replicas, errReplicas := f.paths.Replicas.count(f.root, 1)
	parallelism, errParallelism := f.paths.Parallelism.count(f.root, 1)
	completions, errCompletions := f.paths.Completions.count(f.root, parallelism)
	if err := errors.Join(errReplicas, errParallelism, errCompletions); err != nil {
		return PodSet{}, err
	}
	count := replicas * min(parallelism, completions)
	if count < 0 || count > math.MaxInt32 {
		return PodSet{}, fmt.Errorf("%d pods are too many", count)
	}
	set := PodSet{Name: f.name, Count: int32(count), Template: &corev1.PodTemplateSpec{}}
	if err := checkAmountTexts(f.template, false); err != nil {
		return PodSet{}, err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(f.template, set.Template); err != nil {
		return PodSet{}, fmt.Errorf("%s is not a pod template: %w", f.paths.Template, err)
	}
	if len(set.Template.Spec.Containers) == 0 {
		return PodSet{}, fmt.Errorf("%s has no spec.containers", f.paths.Template)
	}
	return set, checkAmounts(&set.Template.Spec)
}

// SetPlacement changes the two fields alone, so that fields newer than this program survive.
func (g genericJob) SetPlacement(podSet string, nodeSelector map[string]string, tolerations []corev1.Toleration) error {
	found, err := g.find()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(found, func(f foundPodSet) bool { return f.name == podSet })
	if i < 0 {
		return fmt.Errorf("the %s has no pod set %q", g.def.Kind, podSet)
	}
	placement, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.PodSpec{NodeSelector: nodeSelector, Tolerations: tolerations})
	if err != nil {
		return err
	}
	fieldPath("spec.nodeSelector").set(found[i].template, placement["nodeSelector"])
	fieldPath("spec.tolerations").set(found[i].template, placement["tolerations"])
	return nil
}

func (g genericJob) Suspended() bool {
	suspended, _ := g.def.Suspend.get(g.obj.Object).(bool)
	return suspended
}

func (g genericJob) SetSuspended(suspended bool) { g.def.Suspend.set(g.obj.Object, suspended) }

func (g genericJob) ManagedBy() string {
	if name, _ := g.def.ManagedBy.get(g.obj.Object).(string); name != g.def.OwnController {
		return name
	}
	return ""
}

func (g genericJob) SetManagedBy(controller string) {
	if controller == "" {
		g.def.ManagedBy.set(g.obj.Object, nil)
	} else {
		g.def.ManagedBy.set(g.obj.Object, controller)
	}
}

func (g genericJob) PodsReady() bool {
	return g.def.Conditions.Ready == "" || g.has(g.def.Conditions.Ready)
}

func (g genericJob) Stopped() bool {
	return g.Suspended() && (g.def.Conditions.Suspended == "" || g.has(g.def.Conditions.Suspended))
}

func (genericJob) ForgetStart() bool { return false }

func (g genericJob) Outcome() (v1alpha1.Result, bool) {
	switch {
	case g.has(g.def.Conditions.Succeeded):
		return v1alpha1.ResultSucceeded, true
	case g.has(g.def.Conditions.Failed):
		return v1alpha1.ResultFailed, true
	}
	return "", false
}

// MayHavePods expects what PyTorchJob does, which fails with one pod and leaves the others running.
func (g genericJob) MayHavePods() bool {
	result, _ := g.Outcome()
	return result == v1alpha1.ResultFailed
}

func (g genericJob) Ended() time.Time {
	result, _ := g.Outcome()
	text, _ := g.trueCondition(g.finalCondition(result))["lastTransitionTime"].(string)
	ended, _ := time.Parse(time.RFC3339, text)
	return ended
}

func (g genericJob) Expiry() (time.Time, bool) {
	seconds, set := g.def.TTL.get(g.obj.Object).(int64)
	ended := g.Ended()
	return ended.Add(time.Duration(min(seconds, math.MaxInt32)) * time.Second), set && seconds >= 0 && !ended.IsZero()
}

func (g genericJob) has(condition string) bool { return g.trueCondition(condition) != nil }

func (g genericJob) trueCondition(kind string) object {
	for _, c := range conditionsPath.objects(g.obj.Object) {
		if c["type"] == kind && c["status"] == string(corev1.ConditionTrue) {
			return c
		}
	}
	return nil
}

func (g genericJob) work() any {
	work := object{"spec": runtime.DeepCopyJSONValue(g.obj.Object["spec"])}
	// Setting these, where removing them would not, makes a parent that holds nothing else count as absent.
	for _, path := range []fieldPath{g.def.Suspend, g.def.ManagedBy, g.def.TTL} {
		if path != "" {
			path.set(work, "")
		}
	}
	// An empty selector or list of tolerations does not survive Inject and Restore.
	found, _ := genericJob{g.def, &unstructured.Unstructured{Object: work}}.find()
	for _, f := range found {
		if selector, _ := fieldPath("spec.nodeSelector").get(f.template).(object); len(selector) == 0 {
			fieldPath("spec.nodeSelector").set(f.template, nil)
		}
		// Nor does an empty field of a toleration.
		tolerations := fieldPath("spec.tolerations").objects(f.template)
		for _, toleration := range tolerations {
			maps.DeleteFunc(toleration, func(_ string, value any) bool { return value == "" || value == nil })
		}
		if len(tolerations) == 0 {
			fieldPath("spec.tolerations").set(f.template, nil)
		}
	}
	return work
}
