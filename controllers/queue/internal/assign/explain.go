package assign

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/fair"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// explainer tells users why their Jobs wait, once that has lasted: in an Event and then, if the step succeeded, in
// the Workload's reason. It surveys the backlog now and then, and each step writes a little of what that found.
type explainer struct {
	writeEvent     func(context.Context, events.Event) error
	writeWorkloads func(context.Context, []*v1alpha1.QueuedWorkload) ([]*v1alpha1.QueuedWorkload, error)
	announcer      events.Announcer
	// untold is what the last survey found to be due, with the namespaces taking turns.
	untold []waiter
	// restUntil is the earliest next survey, and zero before the first. reasonsAfter puts off the writing of
	// reasons after a refusal.
	restUntil, reasonsAfter time.Time
}

type waiter struct {
	workload *v1alpha1.QueuedWorkload
	events.Wait
}

func (x *explainer) Explain(ctx context.Context, v View, out *Outcome, succeeded bool) time.Duration {
	if !out.Decided {
		return out.Recheck
	}
	recheck := x.restUntil.Sub(v.Now)
	if recheck <= 0 {
		recheck = x.survey(&v, out)
	}
	if len(x.untold) > 0 {
		x.tell(ctx, v.Now, x.next(&v, out), succeeded)
		recheck = events.StepPause
	}
	return control.Sooner(control.Sooner(out.Recheck, recheck), x.reasonsAfter.Sub(v.Now))
}

// survey returns how soon an Event will be due that is not yet, or zero.
func (x *explainer) survey(v *View, out *Outcome) (recheck time.Duration) {
	pending := map[types.UID]bool{}
	for _, run := range v.Backlog.Runs() {
		for _, w := range run.Workloads {
			pending[w.Spec.Job.UID] = true
		}
	}
	workloads, waits := make([]*v1alpha1.QueuedWorkload, 0, len(pending)), make([]events.Wait, 0, len(pending))
	for _, like := range out.Waiting {
		message := sync.OnceValue(like.Message)
		for _, w := range like.Workloads {
			workloads, waits = append(workloads, w), append(waits, events.Wait{
				About: events.Job(w), Created: w.Spec.Created, Topic: strconv.Itoa(int(w.Status.Attempt)),
				Reason: like.Reason, Warning: like.Reason != events.ReasonWaitingForRoom, Message: message,
				// A worker's owner also stores the reason Declined.
				Told: x.restUntil.IsZero() && w.Status.Reason == like.Reason && like.Reason != v1alpha1.ReasonDeclined,
			})
		}
	}
	x.announcer.Follow(v.Now, waits, pending)

	var untold []waiter
	for i, w := range workloads {
		one := waiter{w, waits[i]}
		if wait := x.announcer.Due(&one.Wait).Sub(v.Now); wait > 0 && !x.hasNewReason(&one, v.Now) {
			recheck = control.Sooner(recheck, wait)
		} else {
			untold = append(untold, one)
		}
	}
	x.untold = fair.First(len(untold), untold, func(w waiter) string { return w.workload.Namespace })
	x.restUntil = v.Now.Add(time.Duration(len(pending)) * restPerWaiter)
	return recheck
}

func (x *explainer) hasNewReason(w *waiter, now time.Time) bool {
	if w.workload.Status.Reason == w.Reason || now.Before(x.reasonsAfter) || !x.announcer.Lasted(&w.Wait, now) {
		return false
	}
	next := *w.workload
	workload.Wait(&next, w.Reason)
	return next.Status.Reason != w.workload.Status.Reason // A quota's reason outranks the queue's.
}

// next takes one step's share of the untold. It leaves to the next survey those that have changed or are about to,
// so that no reason defeats an entry.
func (x *explainer) next(v *View, out *Outcome) (batch []waiter) {
	for ; len(x.untold) > 0 && len(batch) < events.PerStep; x.untold = x.untold[1:] {
		w := x.untold[0].workload
		if v.Backlog.Get(w.Namespace, w.Name) == w &&
			!slices.ContainsFunc(out.SetAside, func(entry v1alpha1.AssignmentSetAside) bool { return v.WorkloadOf(entry) == w }) &&
			!slices.ContainsFunc(out.Holds, func(held *v1alpha1.QueuedWorkload) bool { return held.UID == w.UID }) {
			batch = append(batch, x.untold[0])
		}
	}
	if len(x.untold) == 0 {
		x.untold = nil
	}
	return batch
}

func (x *explainer) tell(ctx context.Context, now time.Time, batch []waiter, withReasons bool) {
	var due []*events.Wait
	var writes []*v1alpha1.QueuedWorkload
	for i := range batch {
		w := &batch[i]
		if !x.announcer.Due(&w.Wait).After(now) {
			due = append(due, &w.Wait)
		}
		if withReasons && x.hasNewReason(w, now) {
			next := w.workload.DeepCopy()
			workload.Wait(next, w.Reason)
			writes = append(writes, next)
		}
	}
	x.announcer.Write(ctx, x.writeEvent, now, due)
	if _, err := x.writeWorkloads(ctx, writes); err != nil {
		log.FromContext(ctx).V(1).Info("Cannot record why Jobs wait", "err", err)
		x.reasonsAfter = now.Add(explainRetry)
	}
}
