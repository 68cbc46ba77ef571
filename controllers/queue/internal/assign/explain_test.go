package assign

import (
	"fmt"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

func (w *world) stepQueue() {
	w.base.Now = w.base.Now.Add(statusInterval / 4)
	w.owners[0].step(keyof.Queue("q"))
}

func TestAReasonIsWrittenOnceItHasLasted(t *testing.T) {
	const waiting, room, inactive = events.PerStep + 8, events.ReasonWaitingForRoom, events.ReasonQueueInactive
	w := newWorld(1, sabotage{}, newQueue("q"))
	for i := range 2 + waiting {
		w.workloads.put(newJob(fmt.Sprint(i), "q", simulated, 0))
	}
	// The queue holds this one back too once it is stopped, but its quota's reason stays.
	parked := newJob("parked", "q", simulated, 0)
	workload.WaitForQuota(parked, &v1alpha1.QuotaWait{FullFlavors: []string{"a"}})
	w.stepQueue() // The finalizer.
	w.stepQueue()
	w.workloads.put(parked)

	for _, step := range []struct {
		what           string
		after          time.Duration
		stop, handover bool
		reason         string
		have, writes   int
	}{
		{what: "a short wait costs no write", reason: room},
		{what: "a step's writes are bounded", after: events.Delay, reason: room, have: events.PerStep, writes: events.PerStep},
		{what: "the rest follow", reason: room, have: waiting, writes: 8},
		{what: "a reason is not repeated", after: events.Repeat, reason: room, have: waiting},
		{what: "a new owner tells nobody again", handover: true, after: time.Second, reason: room, have: waiting},
		{what: "nor later", after: events.Delay, reason: room, have: waiting},
		{what: "a new reason must last", stop: true, reason: room, have: waiting},
		{what: "and then replaces the old", after: events.Delay, reason: inactive, have: events.PerStep, writes: events.PerStep},
		{what: "on all", reason: inactive, have: waiting, writes: 8},
		{what: "once", after: time.Minute, reason: inactive, have: waiting},
	} {
		if step.stop {
			stopped := w.queues.now()["q"].DeepCopy()
			stopped.Spec.StopPolicy = v1alpha1.StopHold
			w.queues.put(stopped)
		}
		if step.handover {
			clear(w.owners[0].assigners)
			w.events.Store(0)
		}
		before, have := len(w.workloads), 0
		w.base.Now = w.base.Now.Add(step.after)
		w.stepQueue()
		for _, job := range w.workloads.now() {
			if job.Status.Reason == step.reason {
				have++
			}
		}
		if writes := len(w.workloads) - before; have != step.have || writes != step.writes || w.violation != nil {
			t.Fatalf("%s: %d have the reason after %d writes, want %d after %d; violation: %v", step.what, have, writes, step.have, step.writes, w.violation)
		}
		if sent := w.events.Load(); step.what == "nor later" && sent > 0 {
			t.Fatalf("after a handover, %d Events were sent again", sent)
		}
	}
}

func TestNoReasonDefeatsAnEntry(t *testing.T) {
	w := newWorld(1, sabotage{}, newQueue("q"))
	w.workloads.put(newJob("job", "q", simulated+1, 0))
	w.stepQueue() // The finalizer.
	w.stepQueue()

	// Another owner, which saw a larger quota, has set room aside just as the reason falls due.
	q := w.queues.now()["q"].DeepCopy()
	q.Status.SetAside = []v1alpha1.AssignmentSetAside{{
		Namespace: "team", Name: "job", ResourceVersion: w.workloads.now()["job"].ResourceVersion, PodSets: []v1alpha1.PodSetAssignment{{Name: "main"}},
	}}
	w.queues.put(q)
	w.promised[[2]string{"job", q.Status.SetAside[0].ResourceVersion}] = q.Status.SetAside[0]
	w.base.Now = w.base.Now.Add(events.Delay)
	before := w.writes
	w.stepQueue()
	if status := w.workloads.now()["job"].Status; status.Assignment == nil || status.Reason != "" || w.writes-before != 2 {
		t.Errorf("want one write to the queue and one assignment, got %d writes and %+v", w.writes-before, status)
	}
}
