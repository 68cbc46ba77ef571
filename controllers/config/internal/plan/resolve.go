package plan

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// Choice is the config that a worker should have.
type Choice struct {
	Source string
	v1alpha1.ConfigRevision
}

// Resolve returns nil if no rule gives the worker a config.
func Resolve(rules []v1alpha1.ConfigRule, cluster *v1alpha1.RemoteCluster, now time.Time) *Choice {
	for i := range rules {
		rule := &rules[i]
		if revision := revisionFor(rule, cluster.Name); revision != nil && matcher(rule, now)(cluster) {
			return &Choice{rule.Source, *revision}
		}
	}
	return nil
}

// UntilExpiry returns the time until the next rule expires, or zero if none will.
func UntilExpiry(rules []v1alpha1.ConfigRule, now time.Time) time.Duration {
	var next time.Duration
	for _, rule := range rules {
		if rule.ExpiresAt != nil {
			next = control.Sooner(next, rule.ExpiresAt.Sub(now))
		}
	}
	return next
}

func expired(rule *v1alpha1.ConfigRule, now time.Time) bool {
	return rule.ExpiresAt != nil && !now.Before(rule.ExpiresAt.Time)
}

func matcher(rule *v1alpha1.ConfigRule, now time.Time) func(*v1alpha1.RemoteCluster) bool {
	switch {
	case expired(rule, now):
		return func(*v1alpha1.RemoteCluster) bool { return false }
	case rule.Clusters != nil:
		return func(cluster *v1alpha1.RemoteCluster) bool { return slices.Contains(rule.Clusters, cluster.Name) }
	case rule.ClusterSelector != nil:
		// Only a valid selector gets into a plan.
		selector, err := metav1.LabelSelectorAsSelector(rule.ClusterSelector)
		return func(cluster *v1alpha1.RemoteCluster) bool {
			return err == nil && selector.Matches(labels.Set(cluster.Labels))
		}
	}
	return func(*v1alpha1.RemoteCluster) bool { return true }
}

// revisionFor returns nil if a rule that matches the worker would leave it to a weaker one.
func revisionFor(rule *v1alpha1.ConfigRule, cluster string) *v1alpha1.ConfigRevision {
	if isCanary(rule, cluster) {
		return rule.Canary
	}
	return rule.Stable
}

func isCanary(rule *v1alpha1.ConfigRule, cluster string) bool {
	_, found := slices.BinarySearch(rule.CanaryClusters, cluster)
	return found
}

// newest returns nil if the rule has no revision.
func newest(rule *v1alpha1.ConfigRule) *v1alpha1.ConfigRevision {
	return cmp.Or(rule.Canary, rule.Stable)
}

func strongestFirst(a, b v1alpha1.ConfigRule) int {
	return cmp.Or(
		trueFirst(a.Clusters != nil, b.Clusters != nil),
		trueFirst(a.ClusterSelector != nil, b.ClusterSelector != nil),
		cmp.Compare(b.Priority, a.Priority),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
