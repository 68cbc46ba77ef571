package cluster

import (
	"context"
)

// restartable is a goroutine that can be replaced. Two of its runs never overlap.
type restartable struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (r *restartable) restart(ctx context.Context, run func(context.Context)) {
	r.stop()
	ctx, r.cancel = context.WithCancel(ctx)
	done := make(chan struct{})
	r.done = done
	go func() {
		defer close(done)
		run(ctx)
	}()
}

func (r *restartable) stop() {
	if r.cancel != nil {
		r.cancel()
		<-r.done
	}
}
