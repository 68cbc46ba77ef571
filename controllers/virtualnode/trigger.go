package virtualnode

import (
	"context"
	"sync/atomic"

	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// trigger is a source through which a watch asks for a RemoteCluster to be reconciled. It drops what
// comes before the reconciler starts, since that begins with every RemoteCluster of the shard.
type trigger struct{ queue atomic.Pointer[control.Queue] }

func (t *trigger) Start(_ context.Context, q control.Queue) error {
	t.queue.Store(&q)
	return nil
}

func (t *trigger) String() string { return "watches by worker" }

func (t *trigger) enqueue(cluster string) {
	if q := t.queue.Load(); q != nil {
		(*q).Add(control.Request(cluster))
	}
}
