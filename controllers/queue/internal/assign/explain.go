package assign

import (
	"context"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// explainer tells users why their Jobs wait, once that has lasted: in an Event and, if the step succeeded, in the
// Workload's reason.
type explainer struct {
	writeEvent     func(context.Context, events.Event) error
	writeWorkloads func(context.Context, []*v1alpha1.QueuedWorkload) ([]*v1alpha1.QueuedWorkload, error)
	announcer      events.Announcer
	// restUntil spaces the passes over a large backlog. reasonsAfter puts off the writing of reasons after a refusal.
	restUntil, reasonsAfter time.Time
}

func (x *explainer) Explain(ctx context.Context, v View, out *Outcome, succeeded bool) time.Duration {
	if rest := x.restUntil.Sub(v.Now); rest > 0 || !out.Decided {
		return control.Sooner(out.Recheck, rest)
	}
	pending := map[types.UID]bool{}
	for _, run := range v.Backlog.Runs() {
		for _, w := range run.Workloads {
			pending[w.Spec.Job.UID] = true
		}
	}
	var waiters []*v1alpha1.QueuedWorkload
	var waits []events.Wait
	for _, like := range out.Waiting {
		waiters = append(waiters, like.Workloads...)
		for _, w := range like.Workloads {
			waits = append(waits, events.Wait{
				About: events.Job(w), Created: w.Spec.Created, Topic: strconv.Itoa(int(w.Status.Attempt)),
				Reason: like.Reason, Warning: like.Reason != events.ReasonWaitingForRoom, Message: like.Message,
			})
		}
	}
	x.restUntil = v.Now.Add(time.Duration(len(pending)) * restPerWaiter)
	recheck := control.Sooner(out.Recheck, x.announcer.Announce(ctx, x.writeEvent, v.Now, waits, pending))

	if succeeded && !v.Now.Before(x.reasonsAfter) {
		// No waiter has an entry that can land, so this defeats none. Each write's event brings the next step.
		if _, err := x.writeWorkloads(ctx, x.newReasons(out, waiters, waits, v.Now)); err != nil {
			log.FromContext(ctx).V(1).Info("Cannot record why Jobs wait", "err", err)
			x.reasonsAfter = v.Now.Add(explainRetry)
		}
	}
	return control.Sooner(recheck, x.reasonsAfter.Sub(v.Now))
}

// newReasons returns one step's share of the waiters whose stored reason is out of date, with the new one.
func (x *explainer) newReasons(out *Outcome, waiters []*v1alpha1.QueuedWorkload, waits []events.Wait, now time.Time) (writes []*v1alpha1.QueuedWorkload) {
	written := map[types.UID]bool{}
	for _, w := range out.Holds {
		written[w.UID] = true
	}
	for i, w := range waiters {
		if reason := waits[i].Reason; w.Status.Reason != reason && !written[w.UID] && x.announcer.Lasted(&waits[i], now) {
			next := *w
			if workload.Wait(&next, reason); next.Status.Reason != w.Status.Reason { // A quota's reason outranks the queue's.
				writes = append(writes, &next)
			}
		}
	}
	writes = events.Pace(writes, len(waits), (*v1alpha1.QueuedWorkload).GetNamespace)
	for i, w := range writes {
		writes[i] = w.DeepCopy()
	}
	return writes
}
