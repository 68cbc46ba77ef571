package inspect

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Step is one thing that has happened to a Job.
type Step struct {
	Time metav1.Time `json:"time"`
	// What is Created, Admitted, Placed, Returned, an eviction's reason such as Preempted, Succeeded or Failed.
	What   string `json:"what"`
	Detail string `json:"detail,omitempty"`
}

// History returns what has happened to a Workload's Job, oldest first.
func History(w *v1alpha1.QueuedWorkload) []Step {
	steps := []Step{{w.Spec.Created, "Created", ""}}
	attempts, outcome := w.Status.History, w.Status.Outcome
	isLatest := func(a v1alpha1.PastAttempt) bool { return a.Attempt == w.Status.Attempt }
	if w.Status.Assignment != nil && !slices.ContainsFunc(attempts, isLatest) {
		attempts = append(slices.Clip(attempts), workload.AttemptOf(w))
	}
	where := ""
	for _, a := range attempts {
		steps = append(steps, Step{a.Admitted, "Admitted", fmt.Sprintf("attempt %d", a.Attempt)})
		if where = "on the hub"; a.Worker != "" {
			where = "on worker " + a.Worker
		}
		if a.Placed != nil {
			steps = append(steps, Step{*a.Placed, "Placed", where})
		}
		switch {
		case a.Ended.IsZero(), isLatest(a) && outcome != nil:
		case a.By != "":
			steps = append(steps, Step{a.Ended, a.Reason, where + ", by ClusterQueue " + a.By})
		default:
			steps = append(steps, Step{a.Ended, cmp.Or(a.Reason, "Returned"), where})
		}
	}
	if outcome == nil {
		return steps
	}
	if !slices.ContainsFunc(attempts, isLatest) {
		where = ""
	}
	if where != "" && outcome.Reason != "" {
		where += ": "
	}
	return append(steps, Step{outcome.Time, string(outcome.Result), where + outcome.Reason})
}
