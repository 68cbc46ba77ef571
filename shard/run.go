package shard

import (
	"context"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// Run takes the place of the manager's Start. It runs the manager, joins the fleet and works. When
// ctx ends it hands its partitions over, still working on each until its next owner is warm, and
// then releases its Lease and stops the manager.
func (r *Replica) Run(ctx context.Context) error {
	ctx = log.IntoContext(ctx, r.mgr.GetLogger())
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	group, running := errgroup.WithContext(running)

	group.Go(func() error { return r.mgr.Start(running) })
	group.Go(func() error {
		defer stop()
		if !r.awaitSharedCaches(running, ctx) {
			return nil
		}
		group.Go(func() error { return r.member.Run(running) })
		group.Go(func() error { r.view.Run(running); return nil })
		for _, f := range r.followers {
			group.Go(func() error { f.run(running); return nil })
		}
		r.follow(running, ctx.Done())
		return nil
	})
	return group.Wait()
}

// awaitSharedCaches keeps a replica out of the fleet while it could do nothing with a partition,
// as when a CRD or a permission is missing. It reports false if either context ended.
func (r *Replica) awaitSharedCaches(running, caller context.Context) bool {
	ctx, cancel := context.WithCancel(running)
	defer cancel()
	defer context.AfterFunc(caller, cancel)()

	shared := r.mgr.GetCache()
	if !shared.WaitForCacheSync(ctx) {
		return false
	}
	for _, kind := range r.shared {
		if !control.Retry(ctx, startRetry, "Cannot watch the hub yet; is it reachable, and are the CRDs installed?", func() error {
			_, err := shared.GetInformer(ctx, kind)
			return err
		}) {
			return false
		}
	}
	return r.awaitTurn == nil || r.awaitTurn(ctx)
}
