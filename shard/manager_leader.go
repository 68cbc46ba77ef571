package shard

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/sharding/leasemeta"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// leader runs what asks for leader election, on the owner of one key. As a follower, it holds that key's
// handover until all of it has returned.
type leader struct {
	replica *Replica
	key     Key
	running atomic.Int32
}

func (l *leader) run(context.Context)   {}
func (l *leader) rescope(partition.Set) {}

func (l *leader) status() (warm, busy partition.Set) {
	if l.running.Load() > 0 {
		busy.Add(l.key.Partition())
	}
	return partition.Full(), busy
}

// lead starts runnable whenever this replica becomes the leader, until ctx ends or it fails.
func (l *leader) lead(ctx context.Context, runnable manager.Runnable) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	l.replica.WhileOwner(ctx, l.key, func(owned context.Context) {
		for err == nil && notify.Sleep(owned.Done(), leaderCheck) {
			err = l.whileValid(owned, runnable)
		}
		if err != nil {
			stop()
		}
	})
	return err
}

// whileValid also stops runnable when the Lease is overdue: it may act on things that no fence guards.
func (l *leader) whileValid(owned context.Context, runnable manager.Runnable) error {
	term := tenureFrom(owned)
	valid := func() bool { return term.ctx.Err() == nil && l.replica.tenures.mayWrite(term.incarnation) }
	l.running.Add(1) // Before the check, so that a release cannot be reported in between.
	defer l.replica.progress.Raise()
	defer l.running.Add(-1)
	if !valid() {
		return nil
	}

	ctx, cancel := context.WithCancel(owned)
	defer cancel()
	go func() {
		defer cancel()
		for notify.Sleep(ctx.Done(), leaderCheck) {
			if !valid() {
				return
			}
		}
	}()
	if err := runnable.Start(ctx); err != nil && ctx.Err() == nil && valid() {
		return err
	}
	<-ctx.Done()
	return nil
}

// awaitFormerLeader keeps the replica out of the fleet while an unsharded version of the operator leads,
// as during the rollout that shards it. It reports false if ctx ends first.
func (m *shardedManager) awaitFormerLeader(ctx context.Context, e election) bool {
	defer m.standingBy.Store(false)
	for {
		held := leaseObject(e.lease)
		err := client.IgnoreNotFound(m.replica.client.Get(ctx, e.lease, held))
		switch {
		case err == nil && !mayHaveLeader(held, e.duration, time.Now()):
			return true
		case err != nil && ctx.Err() == nil:
			log.FromContext(ctx).Error(err, "Cannot tell whether an unsharded leader is running", "lease", e.lease)
		case err == nil && !m.standingBy.Swap(true):
			log.FromContext(ctx).Info("Standing by until the unsharded leader has gone", "lease", e.lease)
		}
		if !notify.Sleep(ctx.Done(), startRetry) {
			return false
		}
	}
}

// mayHaveLeader allows a second duration, in which a standby would take the Lease.
func mayHaveLeader(held *unstructured.Unstructured, duration time.Duration, now time.Time) bool {
	text, _, _ := unstructured.NestedString(held.Object, "spec", "renewTime")
	renewed, err := time.Parse(time.RFC3339Nano, text)
	return err == nil && held.GetLabels()[leasemeta.FleetLabel] == "" && now.Sub(renewed) < 2*duration
}
