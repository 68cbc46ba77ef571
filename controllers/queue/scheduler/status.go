package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// active returns the queue's Active condition.
func active(queue *v1alpha1.ClusterQueue, now time.Time) metav1.Condition {
	c := metav1.Condition{
		Type: v1alpha1.QueueActive, Status: metav1.ConditionFalse,
		ObservedGeneration: queue.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	switch problems := validate(&queue.Spec); {
	case queue.DeletionTimestamp != nil:
		c.Reason, c.Message = v1alpha1.ReasonTerminating, "it is deleted, and goes once its admitted Jobs have ended"
	case len(problems) > 0:
		c.Reason, c.Message = v1alpha1.ReasonInvalidSpec, fmt.Sprintf("%.1000s", problems.ToAggregate().Error())
	case queue.Spec.StopPolicy.Holds():
		c.Reason, c.Message = v1alpha1.ReasonStopped, fmt.Sprintf("its stopPolicy is %s", queue.Spec.StopPolicy)
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, v1alpha1.ReasonReady, "it admits Jobs"
	}
	return c
}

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
		for name, amount := range f.Quota {
			if amount.Sign() < 0 {
				problems = append(problems, field.Invalid(path.Child("quota").Key(string(name)), amount.String(), "must not be negative"))
			}
		}
	}
	// Maps come in any order, and a message that changed would be written again.
	slices.SortFunc(problems, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) })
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
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	if t.Effect != "" && !slices.Contains(effects, t.Effect) {
		problems = append(problems, field.NotSupported(path.Child("effect"), t.Effect, effects))
	}
	if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
		problems = append(problems, field.Invalid(path.Child("effect"), t.Effect, "must be NoExecute when tolerationSeconds is set"))
	}
	return problems
}

// count adds a Workload that holds room to the totals.
func (p *pass) count(takes flavor.Amounts, charged bool) {
	p.Totals.ReservingWorkloads++
	if p.reserved.Add(takes); charged {
		p.Totals.AdmittedWorkloads++
		p.used.Add(takes)
	}
}

func (p *pass) finishTotals() {
	for _, entry := range p.SetAside {
		p.Totals.PendingWorkloads--
		p.count(p.flavors.Takes(p.WorkloadOf(entry), entry.PodSets), entry.Cluster == nil)
	}
	p.Totals.FlavorsReservation, p.Totals.FlavorsUsage = byFlavor(p.Queue.Spec.Flavors, p.reserved), byFlavor(p.Queue.Spec.Flavors, p.used)
}

// byFlavor lists every quota of the queue, and then the flavors that it has lost but Jobs still hold.
func byFlavor(flavors []v1alpha1.Flavor, taken flavor.Amounts) []v1alpha1.FlavorUsage {
	lists := map[string]resources.List{}
	for s, amount := range taken {
		if lists[s.Flavor] == nil {
			lists[s.Flavor] = resources.List{}
		}
		lists[s.Flavor][s.Resource] = amount
	}
	var usage []v1alpha1.FlavorUsage
	for _, f := range flavors {
		usage = append(usage, v1alpha1.FlavorUsage{Name: f.Name, Resources: resources.Only(lists[f.Name], f.Quota)})
		delete(lists, f.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		usage = append(usage, v1alpha1.FlavorUsage{Name: name, Resources: lists[name]})
	}
	return usage
}
