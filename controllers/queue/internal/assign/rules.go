package assign

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// rules is a ClusterQueue's spec, ready for use.
type rules struct {
	// problems is what the schema could not refuse. While there are any, nothing is admitted.
	problems   field.ErrorList
	namespaces labels.Selector
	flavors    []*flavor
	quota      amounts
	// limited is the resources that some flavor lists.
	limited sets.Set[corev1.ResourceName]
}

type flavor struct {
	*v1alpha1.Flavor
	clusters labels.Selector
}

func compile(spec *v1alpha1.ClusterQueueSpec) *rules {
	r := &rules{quota: amounts{}, limited: sets.New[corev1.ResourceName]()}
	r.namespaces = r.selector(spec.NamespaceSelector, labels.Nothing(), field.NewPath("spec", "namespaceSelector"))
	for i := range spec.Flavors {
		f, path := &flavor{Flavor: &spec.Flavors[i]}, field.NewPath("spec", "flavors").Index(i)
		f.clusters = r.selector(f.ClusterSelector, labels.Everything(), path.Child("clusterSelector"))
		r.problems = append(r.problems, metav1validation.ValidateLabels(f.NodeLabels, path.Child("nodeLabels"))...)
		for j, t := range f.Tolerations {
			r.problems = append(r.problems, validateToleration(t, path.Child("tolerations").Index(j))...)
		}
		for name, amount := range f.Quota {
			if amount.Sign() < 0 {
				r.problems = append(r.problems, field.Invalid(path.Child("quota").Key(string(name)), amount.String(), "must not be negative"))
			}
			r.quota[slot{f.Name, name}] = amount
			r.limited.Insert(name)
		}
		r.flavors = append(r.flavors, f)
	}
	// Maps come in any order, and a message that changed would be written again.
	slices.SortFunc(r.problems, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return r
}

func (r *rules) selector(spec *metav1.LabelSelector, absent labels.Selector, path *field.Path) labels.Selector {
	if spec == nil {
		return absent
	}
	r.problems = append(r.problems, metav1validation.ValidateLabelSelector(spec, metav1validation.LabelSelectorValidationOptions{}, path)...)
	selector, err := metav1.LabelSelectorAsSelector(spec)
	if err != nil {
		return labels.Nothing() // The validation has said why.
	}
	return selector
}

// validateToleration catches the mistakes for which every Job of the flavor would be rejected.
func validateToleration(t corev1.Toleration, path *field.Path) field.ErrorList {
	var problems field.ErrorList
	if t.Key != "" {
		problems = metav1validation.ValidateLabelName(t.Key, path.Child("key"))
	}
	operators := []corev1.TolerationOperator{corev1.TolerationOpEqual, corev1.TolerationOpExists, corev1.TolerationOpLt, corev1.TolerationOpGt}
	switch exists := t.Operator == corev1.TolerationOpExists; {
	case t.Operator != "" && !slices.Contains(operators, t.Operator):
		problems = append(problems, field.NotSupported(path.Child("operator"), t.Operator, operators))
	case t.Key == "" && !exists:
		problems = append(problems, field.Required(path.Child("key"), "unless the operator is Exists"))
	case t.Value != "" && exists:
		problems = append(problems, field.Invalid(path.Child("value"), t.Value, "must be empty when the operator is Exists"))
	}
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	if t.Effect != "" && !slices.Contains(effects, t.Effect) {
		problems = append(problems, field.NotSupported(path.Child("effect"), t.Effect, effects))
	}
	if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
		problems = append(problems, field.Invalid(path.Child("effect"), t.Effect, "must be NoExecute when tolerationSeconds is set"))
	}
	return problems
}

// extended tells devices, such as GPUs, from the resources that Kubernetes itself defines.
func extended(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") }

// cost returns the part of a set's total that the queue limits.
func (r *rules) cost(set *v1alpha1.PodSet) resources.List {
	cost := workload.Total(*set, set.Count)
	for name := range cost {
		if !r.limited.Has(name) {
			delete(cost, name)
		}
	}
	return cost
}

// unaccountable says what a set needs that the queue can neither count nor give away, if anything.
func (r *rules) unaccountable(set *v1alpha1.PodSet) string {
	if set.Count == 0 {
		return ""
	}
	if claims := set.Template.Spec.ResourceClaims; len(claims) > 0 {
		return fmt.Sprintf("its pods have the device claim %q, and a queue cannot count claims: request an extended resource instead", claims[0].Name)
	}
	for _, name := range resources.Names(set.Requests) {
		if amount := set.Requests[name]; extended(name) && !r.limited.Has(name) && amount.Sign() > 0 {
			return fmt.Sprintf("its pods request %s, which no flavor lists", name)
		}
	}
	return ""
}

// wasted reports whether the flavor has devices, and pods of this cost would use none of them.
func (f *flavor) wasted(cost resources.List) bool {
	hasDevices := false
	for name, amount := range f.Quota {
		if extended(name) && amount.Sign() > 0 {
			if _, used := cost[name]; used {
				return false
			}
			hasDevices = true
		}
	}
	return hasDevices
}

// suits reports whether a pod could run on a node with the flavor's labels. What the pod asks of
// other labels is for the scheduler to judge.
func (f *flavor) suits(pod *corev1.PodSpec) bool {
	for key, value := range f.NodeLabels {
		if wanted, set := pod.NodeSelector[key]; set && wanted != value {
			return false
		}
	}
	if len(f.NodeLabels) == 0 || pod.Affinity == nil || pod.Affinity.NodeAffinity == nil {
		return true
	}
	required := pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return true
	}
	var narrowed corev1.NodeSelector
	for _, term := range required.NodeSelectorTerms {
		ours := slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(e corev1.NodeSelectorRequirement) bool {
			_, set := f.NodeLabels[e.Key]
			return !set
		})
		if len(ours) == 0 {
			return true
		}
		narrowed.NodeSelectorTerms = append(narrowed.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: ours})
	}
	// A term that does not parse matches nothing, as for the scheduler.
	match, _ := nodeaffinity.NewLazyErrorNodeSelector(&narrowed).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: f.NodeLabels}})
	return match
}
