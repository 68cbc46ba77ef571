// Package pods puts the gate on new pods, and keeps admitted ones within what they were admitted for.
package pods

import (
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/handle"
	"github.com/shardfleet/shardfleet/controllers/webhook/route"
	"github.com/shardfleet/shardfleet/controllers/webhook/selection"
)

const (
	gatePath   = "/pods/gate"
	createPath = "/pods/create"
	updatePath = "/pods/update"
)

// validator answers from cached, and asks live where a cache that lags could give a harmful answer.
type validator struct{ cached, live *selection.Finder }

// Register adds the handlers to server.
func Register(server webhook.Server, cached, live *selection.Finder) {
	v := validator{cached, live}
	server.Register(gatePath, &admission.Webhook{Handler: handle.Object(gate)})
	server.Register(createPath, &admission.Webhook{Handler: handle.Object(v.create)})
	server.Register(updatePath, &admission.Webhook{Handler: admission.HandlerFunc(v.update)})
}

// Hooks returns what q needs in its namespaces. All fail closed, so each asks for as little as it can.
func Hooks(q *quotaspec.Quota) []route.Hook {
	if !q.GatesPods() {
		return nil
	}
	create := []registrationv1.OperationType{registrationv1.Create}
	update := []registrationv1.OperationType{registrationv1.Update}
	admitted := "!" + gated("oldObject")
	hooks := []route.Hook{
		{Name: "pod-gate", Path: gatePath, Mutating: true, Operations: create, Resources: []string{"pods"}},
		{Name: "pod-create", Path: createPath, Operations: create, Resources: []string{"pods"}, When: incomplete(q.Required())},
		{Name: "pod-resize", Path: updatePath, Operations: update, Resources: []string{"pods/resize"}, When: admitted},
	}
	terminating := func(r corev1.ScopedResourceSelectorRequirement) bool {
		return r.ScopeName == corev1.ResourceQuotaScopeTerminating
	}
	if slices.ContainsFunc(quotaspec.Scopes(q.Spec), terminating) {
		hooks = append(hooks, route.Hook{
			Name: "pod-deadline", Path: updatePath, Operations: update, Resources: []string{"pods"},
			When: admitted + " && has(object.spec.activeDeadlineSeconds) && !has(oldObject.spec.activeDeadlineSeconds)",
		})
	}
	if len(q.Spec.Rules) > 0 {
		// A write to the status can change labels and annotations too.
		hooks = append(hooks, route.Hook{
			Name: "pod-rules", Path: updatePath, Operations: update, Resources: []string{"pods", "pods/status"},
			When: admitted + " && (" + changed(
				"metadata.?labels.orValue({})", "metadata.?annotations.orValue({})", "metadata.?ownerReferences.orValue([])",
				"spec.containers.map(c, c.image)", "spec.?initContainers.orValue([]).map(c, c.image)",
			) + ")",
		})
	}
	return hooks
}

// The functions below write CEL. None takes a user's text.

func gated(pod string) string {
	return fmt.Sprintf("%s.spec.?schedulingGates.orValue([]).exists(g, g.name == %q)", pod, v1alpha1.QuotaGate)
}

func changed(fields ...string) string {
	tests := make([]string, len(fields))
	for i, field := range fields {
		tests[i] = fmt.Sprintf("object.%s != oldObject.%[1]s", field)
	}
	return strings.Join(tests, " || ")
}

// incomplete is true of a pod that lacks the gate, the label or a required amount.
func incomplete(required []corev1.ResourceName) string {
	test := fmt.Sprintf("!%s || !(%q in object.metadata.?labels.orValue({}))", gated("object"), v1alpha1.WaitingLabel)
	if len(required) == 0 {
		return test
	}
	lacks := sets.New[string]()
	for _, key := range required {
		list, name, prefixed := strings.Cut(string(key), ".")
		if !prefixed {
			list, name = "requests", list
		}
		lacks.Insert(fmt.Sprintf("!(%q in c.?resources.?%s.orValue({}))", name, list))
	}
	return fmt.Sprintf("%s || object.spec.containers.exists(c, %s) || object.spec.?initContainers.orValue([]).exists(c, %[2]s)",
		test, strings.Join(sets.List(lacks), " || "))
}
