package fleettest

import (
	"context"
	"fmt"

	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
)

// LaunchN starts shardfleet-0 to shardfleet-(n-1) and waits until they have settled.
func (e *Env) LaunchN(n int) []*fleet.Replica {
	e.t.Helper()
	replicas := make([]*fleet.Replica, n)
	for i := range replicas {
		replicas[i] = e.Launch(fleet.ReplicaSpec{Name: fleet.ReplicaName(i)})
	}
	e.Settle()
	return replicas
}

// Settle waits until the given replicas, or all that are running if none is given, share the
// partitions and no handover is under way.
func (e *Env) Settle(replicas ...*fleet.Replica) fleet.Assignment {
	e.t.Helper()
	if len(replicas) == 0 {
		replicas = e.Running()
	}
	ctx, cancel := context.WithTimeout(e.t.Context(), Patience)
	defer cancel()
	a, err := e.AwaitSettled(ctx, replicas)
	Must(e.t, err)
	return a
}

// AwaitBalance waits until no running replica is far enough over the mean weight for the coordinator to act.
func (e *Env) AwaitBalance() {
	e.t.Helper()
	Eventually(e.t, "the load to be even", func(ctx context.Context) error {
		replicas := e.Running()
		_, err := e.Settled(ctx, replicas)
		var total, most float64
		for _, r := range replicas {
			weight := e.Scrape(r).Named("shardfleet_owned_weight").Sum()
			total, most = total+weight, max(most, weight)
		}
		if mean := total / float64(len(replicas)); err == nil && mean >= 1000 && most > 1.1*mean {
			return fmt.Errorf("the busiest replica carries %.2f times the mean", most/mean)
		}
		return err
	})
}
