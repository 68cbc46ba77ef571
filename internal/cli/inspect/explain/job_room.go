package explain

import (
	"cmp"
	"fmt"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// describeRoom tells how long the Job may keep its room, or what workers have said to its request for some.
func (f jobFacts) describeRoom(e *Explanation) {
	w, now := f.workload, e.Time.Time
	switch limit := w.Spec.MaxRunTime; {
	case limit != nil && w.Reserving():
		e.detail("Max run time", "%s, of which %s is left", limit.Duration, inspect.Age(workload.Deadline(w), now))
	case limit != nil:
		e.detail("Max run time", "%s", limit.Duration)
	}
	if !w.Pending() {
		return
	}
	if w.Status.Hold != nil && e.Reason != events.ReasonWaitingForRoom {
		e.detail("Held room", "%s", held(w.Status.Hold, now))
	}
	var refusing []string
	for _, refusal := range w.Status.Refusals {
		if refusal.Until.After(now) {
			refusing = append(refusing, fmt.Sprintf("%s (%s)", refusal.Cluster, refusal.Cause))
		}
	}
	e.detail("Declined by", "%s", inspect.Some(refusing))
}

// holding is the verdict on a Job for which room is being cleared.
func holding(hold *v1alpha1.Hold, now time.Time) Verdict {
	advice := "Wait. Later Jobs cannot take that room, unless they will have ended in time."
	if hold.Preempting {
		advice = "Wait. It starts when their pods have gone."
	}
	return Verdict{Waiting, events.ReasonWaitingForRoom, held(hold, now), advice}
}

func held(hold *v1alpha1.Hold, now time.Time) string {
	where, jobs := "in its queue", "other Jobs"
	if hold.Cluster != nil {
		where = fmt.Sprintf("on worker %q", hold.Cluster.Name)
	}
	plan := cmp.Or(hold.Plan, &v1alpha1.HoldPlan{})
	if len(plan.WaitsFor) > 0 {
		jobs = inspect.Plural(len(plan.WaitsFor), "Job")
	}
	switch {
	case hold.Cluster != nil && hold.Plan == nil:
		return "its queue has asked for room to be held for it " + where
	case hold.Preempting:
		return fmt.Sprintf("room is being cleared for it %s, by evicting %s", where, jobs)
	case plan.Until != nil:
		return fmt.Sprintf("room is held for it %s, and it waits for %s to end, in %s at the latest", where, jobs, inspect.Age(plan.Until.Time, now))
	}
	return fmt.Sprintf("room is held for it %s, and it waits for %s to end", where, jobs)
}

// declined is the verdict on a Job that workers have turned down. What one lacks matters more than that another is full.
func declined(refusals []v1alpha1.Refusal) Verdict {
	v := Verdict{Waiting, v1alpha1.ReasonDeclined, refusals[len(refusals)-1].Message, advice[events.ReasonWaitingForRoom]}
	for _, refusal := range refusals {
		if refusal.Cause == v1alpha1.RefusedLacking {
			v = advised(Waiting, v1alpha1.ReasonDeclined, refusal.Message)
		}
	}
	return v
}
