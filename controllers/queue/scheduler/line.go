package scheduler

import (
	"slices"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/order"
)

// Lines returns each queue's waiting Workloads in its order. Under fair sharing that holds only for now, as each
// admission counts against its LocalQueue.
func Lines(s Snapshot) map[string][]*v1alpha1.QueuedWorkload {
	p := newPass(s)
	for _, w := range s.Backlog.Holders() {
		p.review(w)
	}
	runs := slices.DeleteFunc(s.Backlog.Runs(), func(run *order.Run) bool {
		q := p.queues[run.Head().Spec.ClusterQueue]
		return q == nil || p.localQueue(q, run.Head()) == nil
	})
	lines := map[string][]*v1alpha1.QueuedWorkload{}
	for run := range order.Walk(runs, order.Scores{Fair: func(name string) bool { return p.queues[name].fair() }, LocalQueue: p.localScore}) {
		w := run.Head()
		lines[w.Spec.ClusterQueue], run.Workloads = append(lines[w.Spec.ClusterQueue], w), run.Workloads[1:]
	}
	return lines
}
