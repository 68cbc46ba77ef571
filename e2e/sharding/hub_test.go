package sharding

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

func TestStalledHubOnlyPausesTheFleet(t *testing.T) {
	t.Parallel()
	f := start(t, 1)
	f.addTenants(tenantNames(20))
	must(t, f.JoinWorkers(t.Context()))
	replicas := f.LaunchN(3)
	before := f.Settle()
	f.awaitTotals()
	f.awaitActive()

	f.Hub.APIServer.Pause()
	orphans := f.addOrphans()
	// A failed liveness probe would have the kubelet restart the replica.
	fleettest.Consistently(t, time.Minute, "the replicas to stay alive", func(ctx context.Context) error {
		var errs []error
		for _, r := range replicas {
			errs = append(errs, r.Alive(), r.Healthy(ctx))
		}
		return errors.Join(errs...)
	})
	f.expectUntouched(orphans)
	f.Hub.APIServer.Resume()

	fleettest.Consistently(t, pastTheLease, "no Lease to be revoked", f.sameMembers(before, replicas...))
	f.expectWork()
	f.awaitCollected(orphans)
	must(t, f.sameMembers(before, replicas...)(t.Context()))
	f.judge()
}

func TestWrongClocksChangeNothing(t *testing.T) {
	t.Parallel()
	f := start(t, 0)
	f.addTenants(tenantNames(20))
	skewed := func(i int, skew time.Duration) *fleet.Replica {
		t.Helper()
		r := f.Launch(fleet.ReplicaSpec{Name: fleet.ReplicaName(i), HubAddr: proxy.Skewed(t, f.Hub, skew)})
		f.Settle()
		if got := time.Until(f.lease(r.Name).RenewTime.Time).Round(time.Minute); got != skew {
			t.Fatalf("the clock of %s seems %s ahead, want %s", r.Name, got, skew)
		}
		return r
	}

	// By timestamps, this coordinator would take its living peers for dead.
	ahead := skewed(0, 5*time.Minute)
	exact, behind := f.launch(1), skewed(2, -5*time.Minute)
	before := f.Settle()
	if before.Coordinator != ahead.Name {
		t.Errorf("%s took the coordinator's role from %s", before.Coordinator, ahead.Name)
	}
	f.expectWork()
	fleettest.Consistently(t, pastTheLease, "no Lease to be revoked", f.sameMembers(before, ahead, exact, behind))

	// And this one would take its dead peers for living.
	ahead.Kill()
	exact.Kill()
	f.Settle(behind)
	f.expectWork()
	f.judge()
}
