package coordinator

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/lease"
)

// Setup makes member a candidate for the coordinator's role while mgr runs.
func Setup(mgr manager.Manager, member *lease.Member) error {
	opts := member.Options()
	view, err := handover.NewView(member, client.ObjectKey{Namespace: opts.Namespace, Name: opts.Fleet})
	if err != nil {
		return fmt.Errorf("setting up the coordinator: %w", err)
	}
	return mgr.Add(&coordinator{member: member, opts: opts, view: view, ring: newRing(nil)})
}

type coordinator struct {
	member *lease.Member
	opts   lease.Options
	view   *handover.View

	ring   *ring     // kept while the members stay the same
	joined time.Time // when this replica first saw its own Lease
	// lastSeen is the entries of the latest map that this replica has seen, which may have been deleted since.
	lastSeen []v1alpha1.Shard

	lastPlan  lastPlan
	reports   reports
	weights   handover.Weights
	unweighed int
	overloads ages[string] // by replica
	uptimes   ages[string] // by incarnation
	crashes   ages[v1alpha1.CrashRecord]
}

func (c *coordinator) NeedLeaderElection() bool { return false }

func (c *coordinator) Start(ctx context.Context) error {
	logger := log.FromContext(ctx).WithName("coordinator")
	ctx = log.IntoContext(ctx, logger)
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { c.view.Run(ctx) })

	peersChanged := c.member.Subscribe()
	expiry := time.NewTicker(c.expiryPoll())
	defer expiry.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-c.view.Changed:
		case <-peersChanged:
		case <-expiry.C:
		}
		// Losing a race for the map is normal: the winner's version is on its way.
		if err := c.step(ctx); err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			logger.Error(err, "Cannot update the ShardMap")
			notify.Sleep(ctx.Done(), c.pause())
		}
	}
}

func (c *coordinator) step(ctx context.Context) error {
	current, synced := c.view.Latest()
	if current != nil {
		c.lastSeen = current.Spec.Shards
	}
	peers := c.member.Peers()
	if !synced || !c.member.MayWrite(c.member.Incarnation()) || !isLive(peers, c.opts.Identity) {
		isCoordinator.Set(0)
		return nil
	}
	if c.lastPlan.stillValid(current, peers) {
		return nil
	}
	if c.joined.IsZero() {
		c.joined = time.Now()
	}
	if current == nil {
		if known, err := c.accountedFor(ctx, peers); !known {
			return err
		}
		current = &v1alpha1.ShardMap{}
		current.Namespace, current.Name = c.opts.Namespace, c.opts.Fleet
	}
	c.reports.update(peers)
	c.unweighed = c.recordWeights(current, peers)
	c.overloads.nextRound()
	c.uptimes.nextRound()
	c.crashes.nextRound()
	unchanged := lastPlan{current, peers, time.Now().Add(c.pause())}
	if !c.mayLead(current, peers) {
		isCoordinator.Set(0)
		c.lastPlan = unchanged
		return nil
	}

	replicas, ended, err := c.currentReplicas(ctx, current, peers)
	if err != nil || c.awaitingPeers(current, replicas) {
		return err
	}
	if next := revise(current, c.decide(current, replicas, ended)); next != nil {
		return c.publish(ctx, next, current.Spec.Suspects)
	}
	isCoordinator.Set(1)
	c.lastPlan = unchanged
	return c.member.Prune(ctx, func(identity string) bool { return hasEntry(current, identity) })
}

// mayLead is true for the coordinator, and for any replica once that is dead. One that is held back
// gives way to one that is not.
func (c *coordinator) mayLead(current *v1alpha1.ShardMap, peers []lease.Peer) bool {
	heldBack := func(name string) bool {
		return slices.ContainsFunc(current.Spec.Shards, func(s v1alpha1.Shard) bool { return s.Name == name && s.HeldBack })
	}
	name := current.Spec.Coordinator
	return name == c.opts.Identity || !isLive(peers, name) || heldBack(name) && !heldBack(c.opts.Identity)
}

// decide returns the map's next spec, without its epochs.
func (c *coordinator) decide(current *v1alpha1.ShardMap, replicas []replica, ended []handover.Shard) v1alpha1.ShardMapSpec {
	tick := c.opts.RenewInterval
	crashes := slices.DeleteFunc(recordCrashes(current.Spec.Crashes, ended), func(record v1alpha1.CrashRecord) bool {
		return c.crashes.of(record) > crashMemory*tick
	})
	holdBack(replicas, crashes, func(r replica, crashes int32) bool { return c.uptimes.of(r.Incarnation) >= hold(crashes, tick) })
	if names := staying(replicas); !slices.Equal(names, c.ring.members) {
		c.ring = newRing(names)
	}

	spec := v1alpha1.ShardMapSpec{Coordinator: c.opts.Identity, Crashes: crashes, Suspects: v1alpha1.PartitionSet(suspects(crashes).String())}
	overloadedForLong := func(name string) bool { return c.overloads.of(name) >= overloadDelay*tick }
	for _, shard := range plan(replicas, c.ring, load{&c.weights, c.unweighed, overloadedForLong}) {
		spec.Shards = append(spec.Shards, shard.Entry())
	}
	return spec
}

// awaitingPeers reports whether a new fleet's first assignment should wait. Otherwise the first replica to
// start would load everything, only to hand most of it over.
func (c *coordinator) awaitingPeers(current *v1alpha1.ShardMap, replicas []replica) bool {
	alone := len(current.Spec.Shards) == 1 && hasEntry(current, c.opts.Identity)
	running := slices.ContainsFunc(replicas, func(r replica) bool { return !r.joining })
	return !alone && !running && time.Since(c.joined) < c.pause()
}

// revise returns the map with spec and the next epoch, or nil if current already has spec.
func revise(current *v1alpha1.ShardMap, spec v1alpha1.ShardMapSpec) *v1alpha1.ShardMap {
	was := current.Spec
	if spec.Coordinator == was.Coordinator && slices.Equal(spec.Shards, was.Shards) && slices.Equal(spec.Crashes, was.Crashes) {
		return nil
	}
	spec.Epoch = was.Epoch + 1
	for i, entry := range spec.Shards {
		if !slices.Contains(was.Shards, entry) {
			spec.Shards[i].Epoch = spec.Epoch
		}
	}
	return &v1alpha1.ShardMap{ObjectMeta: *current.ObjectMeta.DeepCopy(), Spec: spec}
}

func (c *coordinator) publish(ctx context.Context, next *v1alpha1.ShardMap, was v1alpha1.PartitionSet) error {
	ctx, cancel := context.WithTimeout(ctx, c.opts.WriteDeadline)
	defer cancel()
	var err error
	if next.UID == "" {
		err = c.view.Client.Create(ctx, next)
	} else {
		err = c.view.Client.Update(ctx, next)
	}
	if err == nil {
		isCoordinator.Set(1)
		log.FromContext(ctx).Info("Published the ShardMap", "epoch", next.Spec.Epoch, "replicas", len(next.Spec.Shards))
		if next.Spec.Suspects != was {
			log.FromContext(ctx).Info("The partitions with which several replicas have died changed", "suspects", next.Spec.Suspects)
		}
	}
	return err
}

func isLive(peers []lease.Peer, identity string) bool {
	return slices.ContainsFunc(peers, func(p lease.Peer) bool { return p.Identity == identity && !p.Expired })
}

func hasEntry(m *v1alpha1.ShardMap, identity string) bool {
	return slices.ContainsFunc(m.Spec.Shards, func(s v1alpha1.Shard) bool { return s.Name == identity })
}
