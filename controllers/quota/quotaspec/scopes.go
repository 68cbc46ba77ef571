package quotaspec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Scopes returns all that a spec's scopes and its scope selector require.
func Scopes(spec v1alpha1.ClusterQuotaSpec) (scopes []corev1.ScopedResourceSelectorRequirement) {
	for _, scope := range spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	return append(scopes, ptr.Deref(spec.ScopeSelector, corev1.ScopeSelector{}).MatchExpressions...)
}

func (q *Quota) compileScopes() error {
	q.scopes = Scopes(q.Spec)
	var errs []error
	for _, scope := range q.scopes {
		if err := q.checkScope(scope); err != nil {
			errs = append(errs, fmt.Errorf("scope %q: %w", scope.ScopeName, err))
		}
	}
	return errors.Join(errs...)
}

// checkScope refuses what the API server would refuse in a ResourceQuota.
func (q *Quota) checkScope(scope corev1.ScopedResourceSelectorRequirement) error {
	compute := []corev1.ResourceName{
		corev1.ResourcePods, corev1.ResourceCPU, corev1.ResourceMemory,
		corev1.ResourceRequestsCPU, corev1.ResourceRequestsMemory, corev1.ResourceLimitsCPU, corev1.ResourceLimitsMemory,
	}
	allowed, hasValues := compute, false
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeBestEffort:
		allowed = []corev1.ResourceName{corev1.ResourcePods}
	case corev1.ResourceQuotaScopePriorityClass:
		hasValues = true
	case corev1.ResourceQuotaScopeVolumeAttributesClass:
		allowed, hasValues = []corev1.ResourceName{corev1.ResourcePersistentVolumeClaims, corev1.ResourceRequestsStorage}, true
	case corev1.ResourceQuotaScopeNotBestEffort, corev1.ResourceQuotaScopeTerminating,
		corev1.ResourceQuotaScopeNotTerminating, corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
	default:
		return errors.New("there is no such scope")
	}

	listed := scope.Operator == corev1.ScopeSelectorOpIn || scope.Operator == corev1.ScopeSelectorOpNotIn
	switch {
	case !hasValues && scope.Operator != corev1.ScopeSelectorOpExists:
		return errors.New("its operator must be Exists")
	case !listed && scope.Operator != corev1.ScopeSelectorOpExists && scope.Operator != corev1.ScopeSelectorOpDoesNotExist:
		return fmt.Errorf("operator %q is none of In, NotIn, Exists and DoesNotExist", scope.Operator)
	case listed != (len(scope.Values) > 0):
		return errors.New("operators In and NotIn need values, and the others take none")
	}
	for _, name := range resources.Names(q.Spec.Hard) {
		if !strings.Contains(string(name), "/") && !slices.Contains(allowed, name) {
			return fmt.Errorf("it cannot apply to %s", name)
		}
	}
	return nil
}

// InScope reports whether the quota applies to pod.
func (q *Quota) InScope(pod *corev1.Pod) bool {
	for _, scope := range q.scopes {
		if !inScope(scope, pod) {
			return false
		}
	}
	return true
}

func inScope(scope corev1.ScopedResourceSelectorRequirement, pod *corev1.Pod) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Spec.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	// The API server sets the class before validating webhooks run, and it never changes.
	case corev1.ResourceQuotaScopeBestEffort:
		return pod.Status.QOSClass == corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return pod.Status.QOSClass != corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return hasCrossNamespaceAffinity(pod.Spec.Affinity)
	case corev1.ResourceQuotaScopePriorityClass:
		return MatchesClasses(scope, pod.Spec.PriorityClassName)
	}
	return false
}

// MatchesClasses reports whether scope takes an object that has these classes. An empty name is no class.
func MatchesClasses(scope corev1.ScopedResourceSelectorRequirement, classes ...string) bool {
	var listed, unlisted bool
	for _, class := range classes {
		if class != "" {
			in := slices.Contains(scope.Values, class)
			listed, unlisted = listed || in, unlisted || !in
		}
	}
	switch scope.Operator {
	case corev1.ScopeSelectorOpExists:
		return listed || unlisted
	case corev1.ScopeSelectorOpDoesNotExist:
		return !listed && !unlisted
	case corev1.ScopeSelectorOpIn:
		return listed
	case corev1.ScopeSelectorOpNotIn:
		return unlisted || !listed
	}
	return false
}

func hasCrossNamespaceAffinity(affinity *corev1.Affinity) bool {
	crosses := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) bool {
		term := func(t corev1.PodAffinityTerm) bool { return len(t.Namespaces) > 0 || t.NamespaceSelector != nil }
		return slices.ContainsFunc(required, term) ||
			slices.ContainsFunc(preferred, func(w corev1.WeightedPodAffinityTerm) bool { return term(w.PodAffinityTerm) })
	}
	if affinity == nil {
		return false
	}
	with, without := affinity.PodAffinity, affinity.PodAntiAffinity
	return with != nil && crosses(with.RequiredDuringSchedulingIgnoredDuringExecution, with.PreferredDuringSchedulingIgnoredDuringExecution) ||
		without != nil && crosses(without.RequiredDuringSchedulingIgnoredDuringExecution, without.PreferredDuringSchedulingIgnoredDuringExecution)
}
