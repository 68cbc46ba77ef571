package remotecluster

import (
	"context"
	"sync/atomic"

	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// Trigger is a source through which a watch asks for a RemoteCluster to be reconciled. It drops what
// comes before the reconciler starts, since that begins with every RemoteCluster of the shard.
type Trigger struct{ queue atomic.Pointer[control.Queue] }

// Start takes the reconciler's queue.
func (t *Trigger) Start(_ context.Context, q control.Queue) error {
	t.queue.Store(&q)
	return nil
}

func (t *Trigger) String() string { return "watches by worker" }

// Enqueue asks for the RemoteCluster of that name to be reconciled.
func (t *Trigger) Enqueue(cluster string) {
	if q := t.queue.Load(); q != nil {
		(*q).Add(control.Request(cluster))
	}
}
