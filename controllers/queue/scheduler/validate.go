package scheduler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// validate finds the mistakes that the schema cannot refuse.
func validate(spec *v1alpha1.ClusterQueueSpec) field.ErrorList {
	var strict metav1validation.LabelSelectorValidationOptions
	problems := metav1validation.ValidateLabelSelector(spec.NamespaceSelector, strict, field.NewPath("spec", "namespaceSelector"))
	for i, f := range spec.Flavors {
		path := field.NewPath("spec", "flavors").Index(i)
		problems = append(problems, metav1validation.ValidateLabelSelector(f.ClusterSelector, strict, path.Child("clusterSelector"))...)
		problems = append(problems, metav1validation.ValidateLabels(f.NodeLabels, path.Child("nodeLabels"))...)
		for j, t := range f.Tolerations {
			problems = append(problems, validateToleration(t, path.Child("tolerations").Index(j))...)
		}
		for j, t := range f.NodeTaints {
			problems = append(problems, validateTaint(t, path.Child("nodeTaints").Index(j))...)
		}
		problems = slices.Concat(problems, validateAmounts(f.Quota, f.Quota, path.Child("quota")),
			validateAmounts(f.BorrowingLimit, f.Quota, path.Child("borrowingLimit")), validateAmounts(f.LendingLimit, f.Quota, path.Child("lendingLimit")))
	}
	for i, priority := range spec.Priorities {
		path := field.NewPath("spec", "priorities").Index(i).Child("namespaceSelector")
		problems = append(problems, metav1validation.ValidateLabelSelector(priority.NamespaceSelector, strict, path)...)
	}
	// Maps come in any order, and a message that changed would be written again.
	slices.SortFunc(problems, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) })
	return problems
}

// validateAmounts refuses a limit on a resource that the quota lacks, since a misspelt one would limit nothing.
func validateAmounts(amounts, quota resources.List, path *field.Path) (problems field.ErrorList) {
	for name, amount := range amounts {
		if _, listed := quota[name]; !listed {
			problems = append(problems, field.Forbidden(path.Key(string(name)), "the flavor's quota does not list that resource"))
		} else if amount.Sign() < 0 {
			problems = append(problems, field.Invalid(path.Key(string(name)), amount.String(), "must not be negative"))
		}
	}
	return problems
}

var effects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}

func validateTaint(t corev1.Taint, path *field.Path) field.ErrorList {
	problems := metav1validation.ValidateLabelName(t.Key, path.Child("key"))
	if !slices.Contains(effects, t.Effect) {
		problems = append(problems, field.NotSupported(path.Child("effect"), t.Effect, effects))
	}
	return problems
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
	if t.Effect != "" && !slices.Contains(effects, t.Effect) {
		problems = append(problems, field.NotSupported(path.Child("effect"), t.Effect, effects))
	}
	if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
		problems = append(problems, field.Invalid(path.Child("effect"), t.Effect, "must be NoExecute when tolerationSeconds is set"))
	}
	return problems
}
