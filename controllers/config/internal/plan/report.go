package plan

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Report is the status that a target should have.
type Report struct {
	Target *Target
	// Problem is nil if the target is valid.
	Problem *Problem
	Status  v1alpha1.ConfigTargetStatus
}

// Condition returns a condition that is true unless there is a problem.
func Condition(kind string, problem *Problem, generation int64, now time.Time) metav1.Condition {
	c := metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonNormal, ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(now)}
	if problem != nil {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, problem.Reason, problem.Message
	}
	return c
}

// progress is how far one rule's newest revision has come.
type progress struct {
	rule              *v1alpha1.ConfigRule
	targeted, updated int32
	// awaited is the workers that should have it and do not.
	awaited []string
}

func measure(rules []v1alpha1.ConfigRule, in Input) map[types.UID]progress {
	all := make(map[types.UID]progress, len(rules))
	taken := sets.New[string]()
	for i := range rules {
		p := progress{rule: &rules[i]}
		matches := matcher(p.rule, in.Now)
		for j := range in.Clusters {
			cluster := &in.Clusters[j]
			if taken.Has(cluster.Name) || !matches(cluster) {
				continue
			}
			p.targeted++
			revision := revisionFor(p.rule, cluster.Name)
			if revision == nil {
				continue
			}
			taken.Insert(cluster.Name)
			switch {
			case revision != newest(p.rule):
			case has(cluster, in.Spec.TargetType.Name(), p.rule.Source, revision.Hash):
				p.updated++
			default:
				p.awaited = append(p.awaited, cluster.Name)
			}
		}
		slices.Sort(p.awaited)
		all[p.rule.UID] = p
	}
	return all
}

func has(cluster *v1alpha1.RemoteCluster, configType, source, hash string) bool {
	return slices.ContainsFunc(cluster.Status.Configs, func(applied v1alpha1.AppliedConfig) bool {
		return applied.Type == configType && applied.Source == source && applied.Hash == hash
	})
}

func reports(targets []*Target, problems map[types.UID]*Problem, rules []v1alpha1.ConfigRule, in Input) []Report {
	measured := measure(rules, in)
	all := make([]Report, len(targets))
	for i, t := range targets {
		problem, p := problems[t.UID], measured[t.UID]
		status := v1alpha1.ConfigTargetStatus{
			TargetedClusters: p.targeted, UpdatedClusters: p.updated, ExpiresAt: t.rule().ExpiresAt, Conditions: slices.Clone(t.Status.Conditions),
		}
		if rule := p.rule; rule != nil {
			status.ExpiresAt = rule.ExpiresAt
			status.CanaryClusters = rule.CanaryClusters[:min(len(rule.CanaryClusters), MaxListed)]
			if revision := newest(rule); revision != nil {
				status.Hash = revision.Hash
			}
		}
		rolledOut := Condition(v1alpha1.ConfigTargetRolledOut, rolloutProblem(t, problem, p, in.Spec.DryRun), t.Generation, in.Now)
		if rolledOut.Status == metav1.ConditionTrue {
			rolledOut.Reason = v1alpha1.ReasonRolloutComplete
		}
		meta.SetStatusCondition(&status.Conditions, Condition(v1alpha1.ConfigTargetValid, problem, t.Generation, in.Now))
		meta.SetStatusCondition(&status.Conditions, rolledOut)
		all[i] = Report{t, problem, status}
	}
	return all
}

// rolloutProblem returns nil if every targeted worker has the target's config.
func rolloutProblem(t *Target, problem *Problem, p progress, dryRun bool) *Problem {
	switch {
	case problem != nil && p.rule != nil && newest(p.rule) != nil:
		return &Problem{v1alpha1.ReasonNotValid, "the last good revision stays in force"}
	case problem != nil:
		return &Problem{v1alpha1.ReasonNotValid, "no revision is in force"}
	case p.rule == nil:
		return &Problem{v1alpha1.ReasonRolloutExpired, "the override has ended; delete it, or lengthen override.duration"}
	case dryRun:
		return &Problem{v1alpha1.ReasonRolloutDryRun, fmt.Sprintf("workers that would change: %d", len(p.awaited))}
	case t.Spec.Rollout.Paused:
		return &Problem{v1alpha1.ReasonRolloutPaused, "no change takes effect until rollout.paused is unset"}
	case len(p.awaited) > 0:
		return Problemf(v1alpha1.ReasonRolloutProgressing, "waiting for RemoteCluster %s", Names(p.awaited))
	case p.rule.Canary != nil:
		return &Problem{v1alpha1.ReasonRolloutCanary, "only the canaries have the config; remove rollout.canary to finish"}
	}
	return nil
}
