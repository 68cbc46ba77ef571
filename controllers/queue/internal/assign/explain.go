package assign

import (
	"context"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Explain tells the users of a step's waiters why they wait, once that has lasted: in an Event and, if
// the step succeeded, in the Workload's reason. It returns how soon another step is due, or zero.
func (a *Assigner) Explain(ctx context.Context, s scheduler.Snapshot, out *Outcome, succeeded bool) time.Duration {
	pending := make(map[types.UID]bool, len(s.Workloads))
	for _, w := range s.Workloads {
		pending[w.Spec.Job.UID] = w.Pending()
	}
	waits := make([]events.Wait, len(out.Waiting))
	for i, waiter := range out.Waiting {
		w := waiter.Workload
		waits[i] = events.Wait{
			About: events.Job(w), Created: w.Spec.Created, Topic: strconv.Itoa(int(w.Status.Attempt)),
			Reason: waiter.Reason, Warning: waiter.Reason != events.ReasonWaitingForRoom, Message: waiter.Message,
		}
	}
	recheck := control.Sooner(out.Recheck, a.announcer.Announce(ctx, a.hub.WriteEvent, s.Now, waits, pending))

	if succeeded && !s.Now.Before(a.reasonsAfter) {
		// No waiter has an entry that can land, so this defeats none. Each write's event brings the next step.
		if _, err := a.ledger.Write(ctx, a.newReasons(out, waits, s.Now)); err != nil {
			log.FromContext(ctx).V(1).Info("Cannot record why Jobs wait", "err", err)
			a.reasonsAfter = s.Now.Add(explainRetry)
		}
	}
	return control.Sooner(recheck, a.reasonsAfter.Sub(s.Now))
}

// newReasons returns one step's share of the waiters whose stored reason is out of date, with the new one.
func (a *Assigner) newReasons(out *Outcome, waits []events.Wait, now time.Time) (writes []*v1alpha1.QueuedWorkload) {
	written := map[types.UID]bool{}
	for _, w := range out.Preemptors {
		written[w.UID] = true
	}
	for i, waiter := range out.Waiting {
		if w := waiter.Workload; w.Status.Reason != waiter.Reason && !written[w.UID] && a.announcer.Lasted(&waits[i], now) {
			next := *w
			if workload.Wait(&next, waiter.Reason); next.Status.Reason != w.Status.Reason { // A quota's reason outranks the queue's.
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
