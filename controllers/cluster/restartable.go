package cluster

import (
	"context"
	"sync"
)

// restartable is a goroutine that can be replaced. Two of its runs never overlap.
type restartable struct {
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (r *restartable) restart(ctx context.Context, run func(context.Context)) {
	r.stop()
	ctx, r.cancel = context.WithCancel(ctx)
	r.running.Go(func() { run(ctx) })
}

func (r *restartable) stop() {
	if r.cancel != nil {
		r.cancel()
		r.running.Wait()
	}
}
