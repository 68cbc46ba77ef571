package declared

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// EditTemplate writes what edit has changed into the template, and nothing else.
func (g Job) EditTemplate(podSet string, edit func(*corev1.PodTemplateSpec)) error {
	found, err := g.find()
	i := slices.IndexFunc(found, func(f foundPodSet) bool { return f.name == podSet })
	if i < 0 {
		return cmp.Or(err, fmt.Errorf("the %s has no pod set %q", g.def.Kind, podSet))
	}
	set, err := found[i].read()
	if err != nil {
		return err
	}
	before, errBefore := runtime.DefaultUnstructuredConverter.ToUnstructured(set.Template)
	edit(set.Template)
	after, errAfter := runtime.DefaultUnstructuredConverter.ToUnstructured(set.Template)
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return err
	}
	withChange(found[i].template, before, after)
	return nil
}

// withChange changes stored as before was changed into after, and returns nil if nothing is left. A strategic
// merge patch will not do: it fails on legal lists that lack their merge keys, such as `imagePullSecrets: [{}]`.
func withChange(stored, before, after any) any {
	if reflect.DeepEqual(before, after) {
		return stored
	}
	switch stored := stored.(type) {
	case Object:
		was, _ := before.(Object)
		is, _ := after.(Object)
		for key := range sets.KeySet(was).Union(sets.KeySet(is)) {
			if reflect.DeepEqual(was[key], is[key]) {
				continue
			}
			if stored[key] = withChange(stored[key], was[key], is[key]); stored[key] == nil {
				delete(stored, key)
			}
		}
		if len(stored) == 0 {
			return nil // What was added to hold a label goes with it, or the spec would seem edited.
		}
		return stored
	case []any:
		was, _ := before.([]any)
		if is, _ := after.([]any); len(was) == len(stored) && len(is) == len(stored) {
			for i := range stored {
				stored[i] = withChange(stored[i], was[i], is[i])
			}
			return stored
		}
	}
	return after
}

// UseTemplates implements [jobkind.Spec].
func (g Job) UseTemplates(from jobkind.Job) {
	obj, _ := from.Object().(*unstructured.Unstructured)
	theirs, _ := Job{g.kind, g.def, obj}.find()
	ours, _ := g.find()
	for _, f := range ours {
		if i := slices.IndexFunc(theirs, func(other foundPodSet) bool { return other.name == f.name }); i >= 0 {
			f.paths.Template.Set(f.root, runtime.DeepCopyJSON(theirs[i].template))
		}
	}
}
