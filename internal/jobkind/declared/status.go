package declared

import (
	"cmp"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// stage is something that a status can say of its Job.
type stage int

const (
	ready stage = iota
	suspended
	succeeded
	failed
)

func stageOf(result v1alpha1.Result) stage {
	if result == v1alpha1.ResultSucceeded {
		return succeeded
	}
	return failed
}

// report is why and when a Job came to a stage, as far as its kind says.
type report struct {
	reason, message string
	time            time.Time
}

func readReport(from Object, reason, message, at Path) *report {
	r := &report{}
	r.reason, _ = reason.Get(from).(string)
	r.message, _ = message.Get(from).(string)
	text, _ := at.Get(from).(string)
	r.time, _ = time.Parse(time.RFC3339, text)
	return r
}

// reporter is how a kind's status is read and written: [Conditions] or a [State].
type reporter interface {
	// tells reports whether the kind has a way to say so.
	tells(s stage) bool
	// read returns nil unless obj is at that stage.
	read(obj Object, s stage) *report
	write(obj Object, s stage, r report)
	// waits reports whether obj says no more than that it waits, for that reason.
	waits(obj Object, reason string) bool
}

func (g Job) reporter() reporter {
	if g.def.State != nil {
		return g.def.State
	}
	return g.def.Conditions
}

func (g Job) read(s stage) *report { return g.reporter().read(g.obj.Object, s) }

// PodsReady implements [jobkind.Status].
func (g Job) PodsReady() bool { return !g.reporter().tells(ready) || g.read(ready) != nil }

// Stopped implements [jobkind.Status].
func (g Job) Stopped() bool {
	return g.Suspended() && (!g.reporter().tells(suspended) || g.read(suspended) != nil)
}

// Outcome implements [jobkind.Status].
func (g Job) Outcome() (v1alpha1.Result, bool) {
	switch {
	case g.read(succeeded) != nil:
		return v1alpha1.ResultSucceeded, true
	case g.read(failed) != nil:
		return v1alpha1.ResultFailed, true
	}
	return "", false
}

// Failure implements [jobkind.Explaining].
func (g Job) Failure() (reason, message string) {
	r := cmp.Or(g.read(failed), &report{})
	return r.reason, r.message
}

// MayHavePods expects what PyTorchJob does, which fails with one pod and leaves the others running.
func (g Job) MayHavePods() bool {
	result, _ := g.Outcome()
	return result == v1alpha1.ResultFailed
}

// Ended implements [jobkind.Lingering].
func (g Job) Ended() time.Time { return cmp.Or(g.read(succeeded), g.read(failed), &report{}).time }

// Expiry implements [jobkind.Expiring].
func (g Job) Expiry() time.Time {
	seconds, set := g.def.TTL.Get(g.obj.Object).(int64)
	ended := g.Ended()
	if !set || seconds < 0 || ended.IsZero() {
		return time.Time{}
	}
	return ended.Add(time.Duration(min(seconds, math.MaxInt32)) * time.Second)
}

// ActiveDeadlineSeconds implements [jobkind.Limited].
func (g Job) ActiveDeadlineSeconds() *int64 {
	if seconds, _ := g.def.Deadline.Get(g.obj.Object).(int64); seconds > 0 {
		return &seconds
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
	reason, message := jobkind.WaitingReason(g)
	if g.reporter().waits(g.obj.Object, reason) {
		return
	}
	if g.obj.Object["status"] = (Object{}); g.reporter().tells(suspended) {
		g.reporter().write(g.obj.Object, suspended, report{reason, message, now})
	}
}

// ShowOutcome implements [jobkind.Status].
func (g Job) ShowOutcome(outcome *v1alpha1.Outcome) {
	if _, finished := g.Outcome(); finished {
		return
	}
	g.obj.Object["status"] = Object{}
	g.reporter().write(g.obj.Object, stageOf(outcome.Result), report{cmp.Or(outcome.Reason, string(outcome.Result)), outcome.Message, outcome.Time.Time})
}

// Abort implements [jobkind.Status].
func (g Job) Abort(reason, message string, now time.Time) {
	g.reporter().write(g.obj.Object, failed, report{reason, message, now})
}
