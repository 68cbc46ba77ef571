package sharding

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/shard"
)

func TestRepeatedDeathsAreReportedAndHeldBack(t *testing.T) {
	t.Parallel()
	f := start(t, 0, "--lease-renew-interval=1s")
	f.addTenants(tenantNames(10))
	f.LaunchN(3)

	// One key kills whoever owns it.
	fatal := shard.NamespaceKey(f.namespaces[0])
	var victim *fleet.Replica
	for range 2 {
		owner, running := f.Settle().Owner(fatal), f.Running()
		victim = running[slices.IndexFunc(running, func(r *fleet.Replica) bool { return r.Name == owner })]
		victim.Kill()
	}
	survivor := f.Running()[0]
	suspects, err := partition.Parse(string(f.Settle().Suspects))
	must(t, err)
	if !suspects.Has(fatal.Partition()) || suspects.Len() > partition.Count/4 {
		t.Errorf("partition %d killed two replicas, and the suspects are %q", fatal.Partition(), suspects)
	}
	if got := int(f.Scrape(survivor).Named("shardfleet_suspect_partitions").Sum()); got != suspects.Len() {
		t.Errorf("the metric counts %d suspects, and the ShardMap %d", got, suspects.Len())
	}

	for range 2 {
		victim = f.Launch(victim.ReplicaSpec)
		f.Settle()
		victim.Kill()
	}
	// From its third death on, it is given nothing to drop.
	var gained float64
	for round := range 3 {
		victim = f.Launch(victim.ReplicaSpec)
		fleettest.Eventually(t, victim.Name+" to be held back", func(ctx context.Context) error {
			metrics, err := victim.Metrics(ctx)
			if metrics.Named("shardfleet_held_back").Sum() != 1 || f.Scrape(survivor).Named("shardfleet_owned_partitions").Sum() != partition.Count {
				return errors.Join(err, errors.New("it is not"))
			}
			return victim.Ready(ctx)
		})
		if now := f.Scrape(survivor).Named("shardfleet_gained_partitions_total").Sum(); round == 0 {
			gained = now
		} else if now != gained {
			t.Errorf("a restart moved %g partitions", now-gained)
		}
		if round < 2 {
			victim.Kill()
		}
	}
	// Once it stays up, it gets its part.
	f.Settle()
	f.expectWork()
	f.judge()
}
