package queue

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/controllers/queue/internal/assign"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/fair"
)

const (
	// announceRetry keeps Events that are refused out of others' way.
	announceRetry = time.Minute
	// backlogSteps bounds the steps that a backlog's Events take, since each passes over all of it.
	backlogSteps = 32
)

// announcer writes the Events that say why one queue's Jobs wait.
type announcer struct {
	// notes is by the Workload's UID.
	notes map[types.UID]*note
}

// note is why a Workload waits, and when that is next to be said.
type note struct {
	reason  string
	attempt int32
	due     time.Time
}

// announce writes the Events that are due for out's waiters, and has it recheck for the others.
func (a *announcer) announce(ctx context.Context, create func(events.Event) error, v assign.View, out *assign.Outcome) {
	notes := make(map[types.UID]*note, len(a.notes))
	for _, w := range v.Workloads {
		if n := a.notes[w.UID]; n != nil && w.Pending() && n.attempt == w.Status.Attempt {
			notes[w.UID] = n
		}
	}
	a.notes = notes

	var overdue []assign.Waiter
	for _, waiter := range out.Waiting {
		w := waiter.Workload
		n := notes[w.UID]
		if n == nil || n.reason != waiter.Reason {
			n = &note{reason: waiter.Reason, attempt: w.Status.Attempt, due: v.Now.Add(events.Delay)}
			notes[w.UID] = n
		}
		if !n.due.After(v.Now) {
			overdue = append(overdue, waiter)
		}
	}
	var due []events.Event
	var told []*note
	for _, waiter := range fair.First(max(events.PerStep, len(out.Waiting)/backlogSteps), overdue, func(w assign.Waiter) string { return w.Workload.Namespace }) {
		n := notes[waiter.Workload.UID]
		n.due = v.Now.Add(events.Repeat)
		due, told = append(due, waitEvent(waiter, v.Now)), append(told, n)
	}
	for _, waiter := range out.Waiting {
		out.RecheckIn(max(notes[waiter.Workload.UID].due.Sub(v.Now), 5*control.BatchDelay))
	}

	for i, err := range control.InParallel(due, create) {
		if err != nil {
			log.FromContext(ctx).V(1).Info("Cannot write an Event", "namespace", due[i].About.Namespace, "err", err)
			told[i].due = v.Now.Add(announceRetry)
			out.RecheckIn(announceRetry)
		}
	}
}

func waitEvent(waiter assign.Waiter, now time.Time) events.Event {
	w := waiter.Workload
	return events.Event{
		About:    events.Job(w),
		Occasion: fmt.Sprint(w.Status.Attempt, "/", events.Round(w.Spec.Created, now)),
		Warning:  waiter.Reason != events.ReasonWaitingForRoom,
		Reason:   waiter.Reason, Message: waiter.Message(),
	}
}
