package chaos

import (
	"context"
	"slices"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

const (
	// rolloutPause is the longest that a rolling restart waits for a replica, which other faults may keep unready.
	rolloutPause = 4 * time.Second
	// handoverWait is how long a newcomer is given to bring about a handover.
	handoverWait = 20 * time.Second
)

func (r *rig) kill(ctx context.Context, f fault, struck striker) error {
	return r.withSeat(ctx, func() string { return fleet.ReplicaName(f.replica) }, func(s *seat) error {
		return r.killAndRestart(ctx, s, f, struck)
	})
}

func (r *rig) killCoordinator(ctx context.Context, f fault, struck striker) error {
	return r.withSeat(ctx, func() string { return r.now().shardMap().Coordinator }, func(s *seat) error {
		return r.killAndRestart(ctx, s, f, struck)
	})
}

func (r *rig) killAndRestart(ctx context.Context, s *seat, f fault, struck striker) error {
	r.replicas.kill(s.replica)
	struck("%s, back as %s", s.name, f.either("the same pod", "a new pod"))
	f.wait(ctx)
	spec := fleet.ReplicaSpec{Name: s.name}
	if f.variant {
		spec.PodUID = s.replica.PodUID
	}
	return r.reseat(ctx, s, spec)
}

// killInHandover adds a replica, and kills it or one that is handing it partitions.
func (r *rig) killInHandover(ctx context.Context, f fault, struck striker) error {
	return r.withSeat(ctx, func() string { return fleet.ReplicaName(f.replica) }, func(s *seat) error {
		newcomer, err := r.launchNewcomer(ctx)
		if err != nil {
			return err
		}
		defer r.replicas.stop(ctx, newcomer)

		// A handover can be over in the time that package await leaves between two looks.
		for deadline := time.Now().Add(handoverWait); time.Now().Before(deadline) && notify.Sleep(ctx.Done(), 5*time.Millisecond); {
			shards := r.now().shardMap().Shards
			if !slices.ContainsFunc(shards, func(s v1alpha1.Shard) bool { return s.Name == newcomer.Name && s.Warming != "" }) {
				continue
			}
			if f.variant && slices.ContainsFunc(shards, func(giver v1alpha1.Shard) bool { return giver.Name == s.name && giver.Owned != "" }) {
				return r.killAndRestart(ctx, s, f, struck)
			}
			r.replicas.kill(newcomer)
			struck("%s, which was warming", newcomer.Name)
			break
		}
		return nil
	})
}

func (r *rig) freeze(ctx context.Context, f fault, struck striker) error {
	return r.withSeat(ctx, func() string { return fleet.ReplicaName(f.replica) }, func(s *seat) error {
		defer r.replicas.pause(s.replica)()
		struck("%s", s.name)
		f.wait(ctx)
		return nil
	})
}

func (r *rig) scaleUp(ctx context.Context, f fault, struck striker) error {
	newcomer, err := r.launchNewcomer(ctx)
	if err != nil {
		return err
	}
	struck("%s joins and leaves", newcomer.Name)
	f.wait(ctx)
	r.replicas.stop(ctx, newcomer)
	return nil
}

func (r *rig) scaleDown(ctx context.Context, f fault, struck striker) error {
	return r.withSeat(ctx, func() string { return fleet.ReplicaName(f.replica) }, func(s *seat) error {
		struck("%s leaves and joins", s.name)
		r.replicas.stop(ctx, s.replica)
		f.wait(ctx)
		return r.reseat(ctx, s, fleet.ReplicaSpec{Name: s.name})
	})
}

func (r *rig) rollingRestart(ctx context.Context, _ fault, struck striker) error {
	struck("every replica")
	for _, next := range slices.Backward(r.seats) {
		err := r.withSeat(ctx, func() string { return next.name }, func(s *seat) error {
			r.replicas.stop(ctx, s.replica)
			if err := r.reseat(ctx, s, fleet.ReplicaSpec{Name: s.name}); err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(ctx, rolloutPause)
			defer cancel()
			_ = await.Until(ctx, "readiness", s.replica.Ready)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
