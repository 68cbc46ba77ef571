package queue

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/internal/assign"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

func TestAnnouncer(t *testing.T) {
	const waiting = events.PerStep + 8
	v := assign.View{Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	for i := range waiting {
		uid := types.UID(fmt.Sprint(i))
		v.Workloads = append(v.Workloads, &v1alpha1.QueuedWorkload{
			ObjectMeta: metav1.ObjectMeta{UID: uid},
			Spec:       v1alpha1.QueuedWorkloadSpec{Job: v1alpha1.JobReference{Name: "job", UID: uid}, Created: metav1.NewTime(v.Now)},
		})
	}

	var a announcer
	names := map[string]bool{}
	for _, step := range []struct {
		what     string
		after    time.Duration
		reason   string
		handover bool
		refusal  error
		// sent is the requests of this step, and stored the distinct Events so far.
		sent, stored int
		recheck      time.Duration
	}{
		{what: "a fresh wait is not told", reason: "A", recheck: events.Delay},
		{what: "a step's Events are bounded", after: events.Delay, reason: "A", sent: events.PerStep, stored: events.PerStep, recheck: 5 * control.BatchDelay},
		{what: "the rest follow", reason: "A", sent: 8, stored: waiting, recheck: events.Repeat},
		{what: "nothing is told twice", after: time.Minute, reason: "A", stored: waiting, recheck: events.Repeat - time.Minute},
		{what: "a new owner waits too", handover: true, reason: "A", stored: waiting, recheck: events.Delay},
		{what: "and uses the same names", after: events.Delay, reason: "A", sent: events.PerStep, stored: waiting, recheck: 5 * control.BatchDelay},
		{what: "a new reason must last", reason: "B", stored: waiting, recheck: events.Delay},
		{what: "Events are refused", after: events.Delay, reason: "B", refusal: errors.New("no"), sent: events.PerStep, stored: waiting, recheck: 5 * control.BatchDelay},
		{what: "they give way to the others", reason: "B", sent: 8, stored: waiting + 8, recheck: announceRetry},
		{what: "and are tried again", after: announceRetry, reason: "B", sent: events.PerStep, stored: 2 * waiting, recheck: events.Repeat - announceRetry},
		{what: "a long wait is told again", after: events.Repeat, reason: "B", sent: events.PerStep, stored: 2*waiting + events.PerStep, recheck: 5 * control.BatchDelay},
	} {
		if step.handover {
			a = announcer{}
		}
		v.Now = v.Now.Add(step.after)
		var out assign.Outcome
		for _, w := range v.Workloads {
			out.Waiting = append(out.Waiting, assign.Waiter{Workload: w, Reason: step.reason, Message: func() string { return "why" }})
		}
		var mu sync.Mutex // guards sent and names
		sent := 0
		a.announce(t.Context(), func(e events.Event) error {
			mu.Lock()
			defer mu.Unlock()
			if sent++; step.refusal == nil {
				names[e.Name()] = true
			}
			return step.refusal
		}, v, &out)
		if sent != step.sent || len(names) != step.stored || out.Recheck != step.recheck {
			t.Fatalf("%s: sent %d, stored %d, recheck in %s; want %d, %d, %s", step.what, sent, len(names), out.Recheck, step.sent, step.stored, step.recheck)
		}
	}
}
