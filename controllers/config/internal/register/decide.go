package register

import (
	"cmp"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/config/internal/plan"
)

// view is what one decision rests on.
type view struct {
	self *v1alpha1.CustomConfig
	// holder names the CustomConfig that registers the type.
	holder  string
	allowed bool
	dryRun  bool
	// plan is nil if there is none.
	plan     *v1alpha1.ConfigPlan
	clusters []v1alpha1.RemoteCluster
	now      time.Time

	// The rest is set only if the view is active.
	kind    kind
	targets []*plan.Target
	readErr error
}

// active reports whether the CustomConfig watches its type.
func (v *view) active() bool { return v.allowed && v.holder == v.self.Name }

// complete reports whether targets is every object of the type. Without a CRD, there are none.
func (v *view) complete() bool {
	return v.active() && v.readErr == nil && (v.kind.served || v.kind.crd == "")
}

func (v *view) rules() []v1alpha1.ConfigRule {
	if v.plan == nil {
		return nil
	}
	return v.plan.Spec.Rules
}

// holder names the CustomConfig that registers a type: one that is not being deleted if possible,
// then the one that keeps the plan, then the oldest. Every replica comes to the same answer.
func holder(all []v1alpha1.CustomConfig, configType string, current *v1alpha1.ConfigPlan) string {
	rank := func(c *v1alpha1.CustomConfig) (rank int) {
		if c.DeletionTimestamp != nil {
			rank += 2
		}
		if current == nil || current.Spec.CustomConfig != c.Name {
			rank++
		}
		return rank
	}
	candidates := slices.DeleteFunc(slices.Clone(all), func(c v1alpha1.CustomConfig) bool {
		return c.Spec.TargetType.Name() != configType || c.DeletionTimestamp != nil && !controllerutil.ContainsFinalizer(&c, v1alpha1.ConfigFinalizer)
	})
	if len(candidates) == 0 {
		return ""
	}
	return slices.MinFunc(candidates, func(a, b v1alpha1.CustomConfig) int {
		return cmp.Or(cmp.Compare(rank(&a), rank(&b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}).Name
}

// decision is what the hub should hold.
type decision struct {
	finalizer bool
	// plan is nil if there should be none.
	plan *v1alpha1.ConfigPlanSpec
	// outcome is nil if the targets were not judged.
	outcome *plan.Outcome
	// invalid and unready are the CustomConfig's false conditions.
	invalid, unready *plan.Problem
}

// decide changes the rules in force only on a complete view of the targets.
func decide(v *view) decision {
	d := decision{invalid: invalidity(v)}
	if v.plan != nil {
		d.plan = &v.plan.Spec
	}
	switch {
	case v.readErr != nil:
		d.unready = explain("list and watch", v.self.Spec.TargetType.Name(), v.readErr)
	case d.invalid != nil:
		d.unready = &plan.Problem{Reason: v1alpha1.ReasonNotValid, Message: "no change to a target takes effect"}
	}
	deleting := v.self.DeletionTimestamp != nil

	if v.holder != v.self.Name {
		// It stays until the holder has taken the plan over, so that a plan is never left with nobody.
		d.finalizer = d.plan != nil && d.plan.CustomConfig == v.self.Name
		if deleting {
			d.invalid = plan.Problemf(v1alpha1.ReasonTerminating, "leaving the type to another CustomConfig")
		}
		return d
	}

	rules := v.rules()
	if v.complete() && d.invalid == nil {
		spec := v.self.Spec
		spec.DryRun = v.dryRun
		d.outcome = new(plan.Next(plan.Input{Spec: spec, Rules: rules, Targets: v.targets, Clusters: v.clusters, Now: v.now}))
		if !v.dryRun {
			rules = d.outcome.Rules
		}
	}
	remaining := remainingTargets(v)
	switch {
	case len(remaining) == 0 && (deleting || v.complete() && !v.dryRun):
		d.plan = nil
	case d.plan != nil || d.outcome != nil && !v.dryRun:
		d.plan = &v1alpha1.ConfigPlanSpec{CustomConfig: v.self.Name, Rules: rules}
	}
	d.finalizer = len(remaining) > 0 || d.plan != nil ||
		!deleting && !v.complete() && controllerutil.ContainsFinalizer(v.self, v1alpha1.ConfigFinalizer)

	switch {
	case deleting && v.complete():
		d.invalid = plan.Problemf(v1alpha1.ReasonTerminating, "waiting for the deletion of %s", plan.Names(remaining))
	case deleting:
		d.invalid = plan.Problemf(v1alpha1.ReasonTerminating, "cannot tell whether %s are deleted: %s", plan.Names(remaining), cmp.Or(d.invalid, d.unready).Message)
	}
	return d
}

// remainingTargets falls back on those that the plan remembers.
func remainingTargets(v *view) (names []string) {
	if v.complete() {
		for _, t := range v.targets {
			names = append(names, t.Source())
		}
	} else {
		for _, rule := range v.rules() {
			names = append(names, rule.Source)
		}
	}
	slices.Sort(names)
	return names
}

func invalidity(v *view) *plan.Problem {
	target := v.self.Spec.TargetType
	switch {
	case !v.allowed && target.Group == v1alpha1.GroupVersion.Group:
		return plan.Problemf(v1alpha1.ReasonTargetTypeNotAllowed, "of the fleet's own kinds, only ClusterTuning is a config type")
	case !v.allowed:
		return plan.Problemf(v1alpha1.ReasonTargetTypeNotAllowed, "the API group %q is not among the replicas' --config-groups", target.Group)
	case v.holder != v.self.Name:
		return plan.Problemf(v1alpha1.ReasonTargetTypeOverlap, "CustomConfig %q registers %s too, and takes precedence; delete one of the two", v.holder, target.Name())
	case v.kind.crd == "":
		return plan.Problemf(v1alpha1.ReasonTargetTypeNotExist, "there is no CRD %s", target.Name())
	case !v.kind.served:
		return plan.Problemf(v1alpha1.ReasonTargetTypeNotExist, "the CRD %s does not serve version %s", target.Name(), target.Version)
	}
	return plan.CheckKeys(v.self.Spec.AllowedSelectorKeys)
}

// explain never repeats the error, whose text could change with every attempt, and the status with it.
func explain(verb, resource string, err error) *plan.Problem {
	if apierrors.IsForbidden(err) {
		return plan.Problemf(v1alpha1.ReasonPermissionDenied,
			"the fleet's account may not %s %s; allow that in a ClusterRole labelled shardfleet.dev/aggregate-to-config=true", verb, resource)
	}
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return plan.Problemf(v1alpha1.ReasonRequestFailed, "cannot %s %s: the hub refuses it; the CRD's status needs every field of ConfigTargetStatus", verb, resource)
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return plan.Problemf(v1alpha1.ReasonRequestFailed, "cannot %s %s: the hub answers HTTP %d", verb, resource, status.Status().Code)
	}
	return plan.Problemf(v1alpha1.ReasonRequestFailed, "cannot %s %s: the hub does not answer", verb, resource)
}

// nextStatus keeps the last counts while the targets cannot be read.
func nextStatus(v *view, d *decision, shard string) v1alpha1.CustomConfigStatus {
	status := *v.self.Status.DeepCopy()
	status.Shard = shard
	if v.complete() || !v.active() {
		status.TargetCount, status.InvalidTargetCount, status.InvalidTargets = int32(len(v.targets)), 0, nil
	}
	if d.outcome != nil {
		for _, report := range d.outcome.Reports {
			if report.Problem == nil {
				continue
			}
			if status.InvalidTargetCount++; len(status.InvalidTargets) < plan.MaxListed {
				status.InvalidTargets = append(status.InvalidTargets,
					v1alpha1.InvalidTarget{Name: report.Target.Source(), Reason: report.Problem.Reason, Message: report.Problem.Message})
			}
		}
	}
	meta.SetStatusCondition(&status.Conditions, plan.Condition(v1alpha1.CustomConfigValid, d.invalid, v.self.Generation, v.now))
	meta.SetStatusCondition(&status.Conditions, plan.Condition(v1alpha1.CustomConfigReady, d.unready, v.self.Generation, v.now))
	return status
}
