package queue

import (
	"context"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/controllers/queue/internal/assign"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

// announce writes the Events that are due for out's waiters, and has it recheck for the others.
func announce(ctx context.Context, a *events.Announcer, writer events.Writer, v assign.View, out *assign.Outcome) {
	pending := make(map[types.UID]bool, len(v.Workloads))
	for _, w := range v.Workloads {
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
	out.RecheckIn(a.Announce(ctx, writer.Write, v.Now, waits, pending))
}
