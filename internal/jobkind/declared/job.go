package declared

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// Describe returns the kind. extend, unless nil, adds capabilities to its Jobs or overrides their methods.
func (d *Definition) Describe(extend func(Job) jobkind.Job) *jobkind.Kind {
	kind := &jobkind.Kind{
		GroupVersionKind: schema.FromAPIVersionAndKind(d.APIVersion, d.Kind), Resource: d.Resource,
		Dispatcher:  cmp.Or(d.Dispatcher, v1alpha1.Dispatcher),
		SuspendPath: string(d.Suspend), PodLabel: v1alpha1.JobUIDLabel, MakesJobs: true,
	}
	kind.New = func() client.Object {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(kind.GroupVersionKind)
		return obj
	}
	kind.Wrap = func(obj client.Object) jobkind.Job {
		job := Job{kind, d, obj.(*unstructured.Unstructured)}
		if extend != nil {
			return extend(job)
		}
		return job
	}
	return kind
}

// Opaque stands for a kind that is not enabled. Nothing can be read of its objects but their metadata.
func Opaque(kind schema.GroupVersionKind, resource string) *jobkind.Kind {
	return (&Definition{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Resource: resource}).Describe(nil)
}

// maxPodSets is as many as a QueuedWorkload holds.
const maxPodSets = 32

// Job is an object of a kind that is known only by its definition.
type Job struct {
	kind *jobkind.Kind
	def  *Definition
	obj  *unstructured.Unstructured
}

// Kind implements [jobkind.Job].
func (g Job) Kind() *jobkind.Kind { return g.kind }

// Fields returns the object, for a [Path] to read.
func (g Job) Fields() Object { return g.obj.Object }

// Object implements [jobkind.Job].
func (g Job) Object() client.Object { return g.obj }

// foundPodSet is a pod set in place.
type foundPodSet struct {
	name           string
	paths          PodSet
	root, template Object
}

// find leaves out a named pod set that has no template, as many kinds have optional roles.
func (g Job) find() ([]foundPodSet, error) {
	var found []foundPodSet
	for _, paths := range g.def.PodSets {
		items, err := paths.items(g.obj.Object)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			name, root := item.name, item.root
			template, ok := paths.Template.Get(root).(Object)
			switch {
			case !ok && paths.Each == "" && paths.Template.Get(root) == nil:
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

// items returns the name and root of each pod set that s stands for.
func (s PodSet) items(obj Object) (items []foundPodSet, err error) {
	byKey, isMap := s.Each.Get(obj).(Object)
	switch {
	case s.Each == "":
		return []foundPodSet{{name: s.Name, root: obj}}, nil
	case isMap:
		for _, key := range slices.Sorted(maps.Keys(byKey)) {
			root, _ := byKey[key].(Object)
			items = append(items, foundPodSet{name: strings.ToLower(key), root: root})
		}
		return items, nil
	}
	for _, root := range s.Each.Objects(obj) {
		name, _ := s.NameFrom.Get(root).(string)
		if name == "" {
			return nil, fmt.Errorf("an item of %s has no %s", s.Each, cmp.Or(s.NameFrom, "name: its kind's definition needs nameFrom"))
		}
		items = append(items, foundPodSet{name: name, root: root})
	}
	return items, nil
}

// Item returns the item of a list or a map that is the named pod set, or nil.
func (g Job) Item(podSet string) Object {
	found, _ := g.find()
	if i := slices.IndexFunc(found, func(f foundPodSet) bool { return f.name == podSet }); i >= 0 {
		return found[i].root
	}
	return nil
}

// PodSets implements [jobkind.Spec].
func (g Job) PodSets() ([]jobkind.PodSet, error) {
	found, err := g.find()
	if err != nil {
		return nil, err
	}
	sets := make([]jobkind.PodSet, len(found))
	for i, f := range found {
		if sets[i], err = f.read(); err != nil {
			return nil, fmt.Errorf("pod set %q: %w", f.name, err)
		}
	}
	return sets, nil
}

func (f foundPodSet) read() (jobkind.PodSet, error) {
	replicas, errReplicas := f.paths.Replicas.Count(f.root, 1)
	parallelism, errParallelism := f.paths.Parallelism.Count(f.root, 1)
	completions, errCompletions := f.paths.Completions.Count(f.root, parallelism)
	if err := errors.Join(errReplicas, errParallelism, errCompletions); err != nil {
		return jobkind.PodSet{}, err
	}
	count := replicas * min(parallelism, completions)
	if count < 0 || count > math.MaxInt32 {
		return jobkind.PodSet{}, fmt.Errorf("%d pods are too many", count)
	}
	set := jobkind.PodSet{Name: f.name, Count: int32(count), Template: &corev1.PodTemplateSpec{}}
	if err := Decode(f.template, set.Template); err != nil {
		return jobkind.PodSet{}, fmt.Errorf("%s is not a pod template: %w", f.paths.Template, err)
	}
	if len(set.Template.Spec.Containers) == 0 {
		return jobkind.PodSet{}, fmt.Errorf("%s has no spec.containers", f.paths.Template)
	}
	return set, jobkind.CheckAmounts(&set.Template.Spec)
}

// Suspended implements [jobkind.Spec].
func (g Job) Suspended() bool {
	suspended, _ := g.def.Suspend.Get(g.obj.Object).(bool)
	return suspended
}

// SetSuspended implements [jobkind.Spec].
func (g Job) SetSuspended(suspended bool) { g.def.Suspend.Set(g.obj.Object, suspended) }

// ManagedBy implements [jobkind.Spec].
func (g Job) ManagedBy() string {
	if name, _ := g.def.ManagedBy.Get(g.obj.Object).(string); name != g.def.OwnController {
		return name
	}
	return ""
}

// SetManagedBy implements [jobkind.Spec].
func (g Job) SetManagedBy(controller string) {
	if controller == "" {
		g.def.ManagedBy.Set(g.obj.Object, nil)
	} else {
		g.def.ManagedBy.Set(g.obj.Object, controller)
	}
}

// Bare implements [jobkind.Spec].
func (g Job) Bare() jobkind.Job {
	obj := &unstructured.Unstructured{Object: Object{"spec": runtime.DeepCopyJSONValue(g.obj.Object["spec"])}}
	obj.SetGroupVersionKind(g.kind.GroupVersionKind)
	g.def.TTL.Set(obj.Object, nil)
	// An emptied map of labels stays, as copies on workers bear the hash of this.
	found, _ := Job{g.kind, g.def, obj}.find()
	for _, f := range found {
		unstructured.RemoveNestedField(f.template, "metadata", "labels", v1alpha1.KueueQueueLabel)
	}
	return g.kind.Wrap(obj)
}

// Work implements [jobkind.Spec].
func (g Job) Work() any {
	work := Object{"spec": runtime.DeepCopyJSONValue(g.obj.Object["spec"])}
	// Setting these, where removing them would not, makes a parent that holds nothing else count as absent.
	for _, path := range []Path{g.def.Suspend, g.def.ManagedBy, g.def.TTL} {
		path.Set(work, "")
	}
	// An empty selector or list of tolerations does not survive Inject and Restore.
	found, _ := Job{g.kind, g.def, &unstructured.Unstructured{Object: work}}.find()
	for _, f := range found {
		if selector, _ := Path("spec.nodeSelector").Get(f.template).(Object); len(selector) == 0 {
			Path("spec.nodeSelector").Set(f.template, nil)
		}
		// Nor does an empty field of a toleration.
		tolerations := Path("spec.tolerations").Objects(f.template)
		for _, toleration := range tolerations {
			maps.DeleteFunc(toleration, func(_ string, value any) bool { return value == "" || value == nil })
		}
		if len(tolerations) == 0 {
			Path("spec.tolerations").Set(f.template, nil)
		}
	}
	return work
}
