package summary

import (
	"context"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// Report receives a summary of a worker's Nodes, or why they cannot be read.
type Report func(*v1alpha1.NodeSummary, *worker.Error)

// Follow calls report when a worker's Nodes change, at most once in each interval, until ctx ends.
func Follow(ctx context.Context, nodes *worker.Nodes, interval time.Duration, report Report) {
	changed := notify.New()
	nodes.Subscribe(changed)
	var reported *worker.NodeSnapshot
	for changed.Wait(ctx.Done()) {
		now := nodes.Snapshot()
		switch {
		case now == reported:
			continue
		case now.Failure != nil:
			report(nil, now.Failure)
		default:
			report(summarize(now.Items), nil)
		}
		reported = now
		notify.Sleep(ctx.Done(), interval)
	}
}
