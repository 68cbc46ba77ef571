package inspect

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// grace is how long a condition may have one of passingReasons before that is a problem. Each new
// namespace, for one, has its quota Counting for a moment.
const grace = 30 * time.Second

var passingReasons = []string{reasonNotReported, v1alpha1.ReasonConnecting, v1alpha1.ReasonCounting, v1alpha1.ReasonReclaiming, v1alpha1.ReasonChangingCohort}

func (r *Report) judgeObjects(f Facts) {
	for _, c := range f.Workers {
		r.judgeWorker(c)
	}
	for _, q := range f.Quotas {
		if enforced := Condition(q.Status.Conditions, v1alpha1.ClusterQuotaEnforced); enforced.Reason != v1alpha1.ReasonAuditing {
			r.expect("quota", q, enforced)
		}
	}
	for _, q := range f.Queues {
		r.expect("queue", q, Condition(q.Status.Conditions, v1alpha1.QueueActive))
	}
	for _, c := range f.Configs {
		r.judgeConfig(c)
	}
	for _, t := range f.Tunings {
		r.expect("clustertuning", t, Condition(t.Status.Conditions, v1alpha1.ConfigTargetValid))
	}
	r.judgeLocalQueues(f.LocalQueues)
}

// expect records a finding unless the condition is true for obj's present spec.
func (r *Report) expect(kind string, obj metav1.Object, c metav1.Condition) {
	object := kind + "/" + obj.GetName()
	since := cmp.Or(c.LastTransitionTime, obj.GetCreationTimestamp())
	switch {
	case isTrue(c) && 0 < c.ObservedGeneration && c.ObservedGeneration < obj.GetGeneration():
		r.notice(object, "Updating", "its owner has not reported on its latest spec")
	case isTrue(c):
	case slices.Contains(passingReasons, c.Reason) && r.Time.Sub(since.Time) < grace:
		r.notice(object, c.Reason, "not %s yet: %s", c.Type, c.Message)
	default:
		r.problem(object, c.Reason, "not %s: %s", c.Type, c.Message)
	}
}

func (r *Report) judgeWorker(worker *v1alpha1.RemoteCluster) {
	object, active := "cluster/"+worker.Name, Condition(worker.Status.Conditions, v1alpha1.RemoteClusterActive)
	r.expect("cluster", worker, active)
	for _, c := range worker.Status.Conditions {
		switch {
		case c.Status != metav1.ConditionFalse || c.Type == active.Type:
		case !isTrue(active) && c.Reason == active.Reason: // One cause, one finding.
		case c.Type == v1alpha1.RemoteClusterDrained:
			r.notice(object, c.Reason, "leaving the fleet: %s", c.Message)
		default:
			r.expect("cluster", worker, c)
		}
	}
	for _, config := range worker.Status.Configs {
		if config.Error != "" && isTrue(active) {
			r.problem(object, "ConfigNotDelivered", "%s: %s", config.Type, config.Error)
		}
	}
}

func (r *Report) judgeConfig(config *v1alpha1.CustomConfig) {
	valid := Condition(config.Status.Conditions, v1alpha1.CustomConfigValid)
	if r.expect("config", config, valid); isTrue(valid) {
		r.expect("config", config, Condition(config.Status.Conditions, v1alpha1.CustomConfigReady))
	}
	if invalid := config.Status.InvalidTargets; len(invalid) > 0 {
		r.problem("config/"+config.Name, "InvalidTargets", "%d of %s invalid, such as %s: %s",
			config.Status.InvalidTargetCount, Plural(int(config.Status.TargetCount), "target"), invalid[0].Name, invalid[0].Message)
	}
}

// judgeLocalQueues gives one notice for all, as there may be thousands, and a tenant's slip is no
// fault of the fleet. An inactive ClusterQueue is reported itself.
func (r *Report) judgeLocalQueues(queues []*v1alpha1.LocalQueue) {
	var inactive []string
	for _, q := range queues {
		if c := Condition(q.Status.Conditions, v1alpha1.QueueActive); c.Status == metav1.ConditionFalse && c.Reason != v1alpha1.ReasonClusterQueueIsInactive {
			inactive = append(inactive, q.Namespace+"/"+q.Name+" ("+c.Reason+")")
		}
	}
	if len(inactive) > 0 {
		r.notice(wholeFleet, "InactiveLocalQueues", "not Active: %s", Some(inactive))
	}
}
