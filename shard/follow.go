package shard

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// follow obeys the ShardMap and reports back, until ctx ends or the replica has left.
func (r *Replica) follow(ctx context.Context, leave <-chan struct{}) {
	a := assignment{Replica: r, warming: warming{timeout: r.opts.WarmTimeout}}
	defer a.drop(ctx)
	measured.Store(r)

	membership := r.member.Subscribe()
	timeouts := time.NewTicker(timeoutCheck)
	defer timeouts.Stop()
	var giveUp <-chan time.Time
	for {
		a.obey(ctx)
		a.weigh()
		a.answer()
		if a.report.Leaving && a.nothingToHandOver() {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-leave:
			log.FromContext(ctx).Info("Handing over before stopping", "partitions", a.shard.Owned.Len())
			a.report.Leaving, leave, giveUp = true, nil, time.After(r.opts.ShutdownTimeout)
		case <-giveUp:
			log.FromContext(ctx).Info("Stopping before the handover has finished", "partitions", a.shard.Owned.Len())
			return
		case <-r.view.Changed:
		case <-r.progress:
		case <-membership:
		case <-timeouts.C:
		}
	}
}

// assignment is the entry of the ShardMap that a replica obeys, and its answer.
type assignment struct {
	*Replica
	shard     handover.Shard
	report    handover.Report
	warming   warming
	timer     handoverTimer
	weighedAt time.Time
	rates     changeRates
}

// obey adopts the latest entry. While there is no map, or a damaged one, the last entry holds.
func (a *assignment) obey(ctx context.Context) {
	if incarnation := a.member.Incarnation(); incarnation != a.shard.Incarnation {
		a.adopt(ctx, handover.Shard{Incarnation: incarnation})
		a.report = handover.Report{Leaving: a.report.Leaving}
	}
	latest, _ := a.view.Latest()
	if latest == nil || latest.UID == a.report.Map && latest.Spec.Epoch == a.report.Epoch {
		return
	}
	mapEpoch.Set(float64(latest.Spec.Epoch))
	suspects, _ := partition.Parse(string(latest.Spec.Suspects)) // They only inform.
	suspectPartitions.Set(float64(suspects.Len()))

	next := handover.Shard{Incarnation: a.shard.Incarnation}
	for _, entry := range latest.Spec.Shards {
		if entry.Name == a.Name() && entry.Incarnation == a.shard.Incarnation {
			var err error
			if next, err = handover.ParseShard(entry); err != nil {
				log.FromContext(ctx).Error(err, "Ignoring the ShardMap")
				return
			}
		}
	}
	a.adopt(ctx, next)
	a.report.Map, a.report.Epoch = latest.UID, latest.Spec.Epoch
}

func (a *assignment) adopt(ctx context.Context, next handover.Shard) {
	gained, lost := a.tenures.set(next.Incarnation, next.Owned)
	for _, f := range a.followers {
		f.rescope(next.Owned.Union(next.Warming))
	}
	a.warming.set(next.Warming, time.Now())
	oldestHandover.Store(new(a.timer.advance(time.Now(), a.shard, next, warmingSeconds, releasingSeconds)))
	a.shard = next
	if !gained.Empty() {
		a.announce(gained)
	}

	ownedPartitions.Set(float64(next.Owned.Len()))
	warmingPartitions.Set(float64(next.Warming.Len()))
	releasingPartitions.Set(float64(next.Releasing.Len()))
	heldBack.Set(control.OneIf(next.HeldBack))
	gainedPartitions.Add(float64(gained.Len()))
	lostPartitions.Add(float64(lost.Len()))
	if !gained.Empty() || !lost.Empty() {
		log.FromContext(ctx).Info("Shard changed", "owned", next.Owned.Len(), "gained", gained.Len(), "lost", lost.Len())
	}
}

func (a *assignment) answer() {
	warm, released := a.shard.Warming, a.shard.Releasing.Minus(a.tenures.writing())
	for _, f := range a.followers {
		ready, busy := f.status()
		warm = warm.Intersect(ready)
		// What is released and warming at once is coming back, and keeps its caches.
		released = released.Minus(busy.Minus(a.shard.Warming))
	}
	warm, timedOut := a.warming.report(warm, time.Now())
	coldPartitions.Add(float64(timedOut))
	a.report.Warm, a.report.Released = warm, released
	a.report.Protocol = handover.Protocol
	a.member.Publish(a.shard.Incarnation, a.report.String())

	if a.report.Leaving {
		a.settled.Store(false)
	} else if a.shard.Name != "" && a.shard.Warming.Empty() && a.shard.Releasing.Empty() {
		a.settled.Store(true)
	}
}

// nothingToHandOver is also true when the Lease is overdue, as no handover can work then.
func (a *assignment) nothingToHandOver() bool {
	return a.shard.Owned.Empty() && a.shard.Releasing == a.report.Released || !a.member.MayWrite(a.shard.Incarnation)
}

// drop gives up everything and waits for writes in flight, which the fence bounds.
func (a *assignment) drop(ctx context.Context) {
	a.adopt(ctx, handover.Shard{})
	for !a.tenures.writing().Empty() {
		<-a.progress
	}
}
