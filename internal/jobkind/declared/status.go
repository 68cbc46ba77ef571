package declared

import (
	"cmp"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// PodsReady implements [jobkind.Status].
func (g Job) PodsReady() bool {
	return g.def.Conditions.Ready == "" || g.has(g.def.Conditions.Ready)
}

// Stopped implements [jobkind.Status].
func (g Job) Stopped() bool {
	return g.Suspended() && (g.def.Conditions.Suspended == "" || g.has(g.def.Conditions.Suspended))
}

// Outcome implements [jobkind.Status].
func (g Job) Outcome() (v1alpha1.Result, bool) {
	switch {
	case g.has(g.def.Conditions.Succeeded):
		return v1alpha1.ResultSucceeded, true
	case g.has(g.def.Conditions.Failed):
		return v1alpha1.ResultFailed, true
	}
	return "", false
}

// MayHavePods expects what PyTorchJob does, which fails with one pod and leaves the others running.
func (g Job) MayHavePods() bool {
	result, _ := g.Outcome()
	return result == v1alpha1.ResultFailed
}

// Ended implements [jobkind.Lingering].
func (g Job) Ended() time.Time {
	result, _ := g.Outcome()
	text, _ := g.trueCondition(g.FinalCondition(result))["lastTransitionTime"].(string)
	ended, _ := time.Parse(time.RFC3339, text)
	return ended
}

// Expiry implements [jobkind.Expiring].
func (g Job) Expiry() time.Time {
	seconds, set := g.def.TTL.Get(g.obj.Object).(int64)
	ended := g.Ended()
	if !set || seconds < 0 || ended.IsZero() {
		return time.Time{}
	}
	return ended.Add(time.Duration(min(seconds, math.MaxInt32)) * time.Second)
}

func (g Job) has(condition string) bool { return g.trueCondition(condition) != nil }

func (g Job) trueCondition(kind string) Object {
	for _, c := range conditionsPath.Objects(g.obj.Object) {
		if c["type"] == kind && c["status"] == string(corev1.ConditionTrue) {
			return c
		}
	}
	return nil
}

// ShowCopy implements [jobkind.Status].
func (g Job) ShowCopy(workerCopy jobkind.Job, _ time.Time) {
	status, ok := runtime.DeepCopyJSONValue(workerCopy.Object().(*unstructured.Unstructured).Object["status"]).(Object)
	if !ok {
		return
	}
	g.obj.Object["status"] = status
	// kubectl wait ignores a condition that it takes to be of an earlier generation.
	for _, part := range append(conditionsPath.Objects(g.obj.Object), status) {
		if _, has := part["observedGeneration"]; has {
			part["observedGeneration"] = g.obj.GetGeneration()
		}
	}
}

// ShowWaiting implements [jobkind.Status].
func (g Job) ShowWaiting(now time.Time) {
	kind := g.def.Conditions.Suspended
	reason, message := jobkind.WaitingReason(g)
	conditions := conditionsPath.Objects(g.obj.Object)
	if len(conditions) == 1 && g.has(kind) && conditions[0]["reason"] == reason || kind == "" && len(conditions) == 0 {
		return
	}
	g.obj.Object["status"] = Object{}
	if kind != "" {
		conditionsPath.Set(g.obj.Object, []any{newCondition(kind, reason, message, now)})
	}
}

// ShowOutcome implements [jobkind.Status].
func (g Job) ShowOutcome(outcome *v1alpha1.Outcome) {
	if _, finished := g.Outcome(); finished {
		return
	}
	g.obj.Object["status"] = Object{}
	conditionsPath.Set(g.obj.Object, []any{newCondition(g.FinalCondition(outcome.Result), cmp.Or(outcome.Reason, string(outcome.Result)), outcome.Message, outcome.Time.Time)})
}

// Abort implements [jobkind.Status].
func (g Job) Abort(reason, message string, now time.Time) {
	var conditions []any
	for _, c := range conditionsPath.Objects(g.obj.Object) {
		if c["type"] != g.def.Conditions.Failed {
			conditions = append(conditions, c)
		}
	}
	conditionsPath.Set(g.obj.Object, append(conditions, newCondition(g.def.Conditions.Failed, reason, message, now)))
}

// FinalCondition returns the type of the condition that means a result.
func (g Job) FinalCondition(result v1alpha1.Result) string {
	if result == v1alpha1.ResultSucceeded {
		return g.def.Conditions.Succeeded
	}
	return g.def.Conditions.Failed
}

func newCondition(kind, reason, message string, at time.Time) Object {
	return Object{"type": kind, "status": string(corev1.ConditionTrue), "reason": reason, "message": message, "lastTransitionTime": at.UTC().Format(time.RFC3339)}
}
