package assign

import (
	"fmt"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

func TestAReasonIsWrittenOnceItHasLasted(t *testing.T) {
	const waiting, room, inactive = events.PerStep + 8, events.ReasonWaitingForRoom, events.ReasonQueueInactive
	w := newWorld(1, sabotage{})
	for i := range 2 + waiting {
		w.put(fmt.Sprint(i), newJob(fmt.Sprint(i), simulated, 0))
	}
	// The queue holds this one back too once it is stopped, but its quota's reason stays.
	parked := newJob("parked", simulated, 0)
	workload.WaitForQuota(parked, &v1alpha1.QuotaWait{FullFlavors: []string{"a"}})
	w.step(0) // The finalizer.
	w.step(0)
	w.put("parked", parked)

	for _, step := range []struct {
		what         string
		after        time.Duration
		stop         bool
		reason       string
		have, writes int
	}{
		{what: "a short wait costs no write", reason: room},
		{what: "a step's writes are bounded", after: events.Delay, reason: room, have: events.PerStep, writes: events.PerStep},
		{what: "the rest follow", reason: room, have: waiting, writes: 8},
		{what: "a reason is not repeated", after: events.Repeat, reason: room, have: waiting},
		{what: "a new reason must last", stop: true, reason: room, have: waiting},
		{what: "and then replaces the old", after: events.Delay, reason: inactive, have: events.PerStep, writes: events.PerStep},
		{what: "on all", reason: inactive, have: waiting, writes: 8},
		{what: "once", after: time.Minute, reason: inactive, have: waiting},
	} {
		if step.stop {
			stopped := w.queue().DeepCopy()
			stopped.Spec.StopPolicy = v1alpha1.StopHold
			w.putQueue(stopped)
		}
		before, have := len(w.snapshots), 0
		w.base.Now = w.base.Now.Add(step.after)
		w.step(0)
		for _, job := range w.workloads() {
			if job.Status.Reason == step.reason {
				have++
			}
		}
		if writes := len(w.snapshots) - before; have != step.have || writes != step.writes || w.violation != nil {
			t.Fatalf("%s: %d have the reason after %d writes, want %d after %d; violation: %v", step.what, have, writes, step.have, step.writes, w.violation)
		}
	}
}

func TestNoReasonDefeatsAnEntry(t *testing.T) {
	w := newWorld(1, sabotage{})
	w.put("job", newJob("job", simulated+1, 0))
	w.step(0) // The finalizer.
	w.step(0)

	// Another owner, which saw a larger quota, has set room aside just as the reason falls due.
	q := w.queue().DeepCopy()
	q.Status.SetAside = []v1alpha1.AssignmentSetAside{{
		Namespace: "team", Name: "job", ResourceVersion: w.workloads()["job"].ResourceVersion, PodSets: []v1alpha1.PodSetAssignment{{Name: "main"}},
	}}
	w.putQueue(q)
	w.base.Now = w.base.Now.Add(events.Delay)
	before := w.writes
	w.step(0)
	if status := w.workloads()["job"].Status; status.Assignment == nil || status.Reason != "" || w.writes-before != 2 {
		t.Errorf("want one write to the queue and one assignment, got %d writes and %+v", w.writes-before, status)
	}
}
