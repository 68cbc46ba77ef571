package dispatch

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// maxRetained keeps a busy worker's finished copies well within what a replica accepts from it.
const maxRetained = 10_000

// limitRetention has the oldest finished copies go early while the worker has too many, until ctx ends.
func (d *dispatcher) limitRetention(ctx context.Context) {
	for notify.Sleep(ctx.Done(), retentionCheck) {
		oldest := surplus(d.placedOn(ctx, d.session.Name), maxRetained)
		if len(oldest) > 0 {
			d.keepAfter.Store(&oldest[len(oldest)-1].Status.Outcome.Time.Time)
		}
		for _, w := range oldest {
			d.queue.Add(client.ObjectKeyFromObject(w))
		}
	}
}

// surplus returns the finished Workloads but for the newest limit, the oldest first.
func surplus(placed []*v1alpha1.QueuedWorkload, limit int) []*v1alpha1.QueuedWorkload {
	finished := slices.DeleteFunc(slices.Clone(placed), func(w *v1alpha1.QueuedWorkload) bool { return w.Status.Outcome == nil })
	slices.SortFunc(finished, func(a, b *v1alpha1.QueuedWorkload) int {
		return a.Status.Outcome.Time.Compare(b.Status.Outcome.Time.Time)
	})
	return finished[:max(0, len(finished)-limit)]
}
