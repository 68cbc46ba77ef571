package sharding

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/lease"
)

func TestRestartedContainerResumesWithinItsLease(t *testing.T) {
	t.Parallel()
	f := start(t, 0, endlessLease...)
	f.addTenants(tenantNames(20))
	replicas := f.LaunchN(2)
	f.Settle()
	f.awaitTotals()

	// One of the two is the coordinator.
	for _, r := range replicas {
		r.Kill()
		f.addPods()
		f.Launch(r.ReplicaSpec)
		f.Settle()
		f.awaitTotals()
	}
	f.judge()
}

func TestReplacedPodWaitsOutItsPredecessor(t *testing.T) {
	t.Parallel()
	f := start(t, 0)
	f.addTenants(tenantNames(20))
	old := f.LaunchN(2)[1]
	f.Settle()
	f.awaitTotals()

	old.Kill()
	renewed := f.lease(old.Name).RenewTime.Time
	f.Launch(fleet.ReplicaSpec{Name: old.Name})
	f.Settle()
	f.expectWork()

	// For all it knew, the old pod was alive on a node that had lost touch.
	if waited := f.lease(old.Name).AcquireTime.Sub(renewed); waited < lease.DefaultDuration {
		t.Errorf("the new pod took the Lease %s after its last renewal, want at least %s", waited, lease.DefaultDuration)
	}
	f.judge()
}

func TestMissingOrSharedIdentityIsRefused(t *testing.T) {
	t.Parallel()
	f := start(t, 0)
	expectRefusal := func(r *fleet.Replica, reason string) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), fleettest.Patience)
		defer cancel()
		err := r.Wait(ctx)
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() <= 0 {
			t.Fatalf("got %v, want a failing exit status", err)
		}
		if last := r.Tail(5); !strings.Contains(last, reason) {
			t.Errorf("the refusal does not say %q:\n%s", reason, last)
		}
	}

	expectRefusal(f.Launch(fleet.ReplicaSpec{}), "identity")
	var leases coordinationv1.LeaseList
	must(t, f.Hub.Client.List(t.Context(), &leases, client.InNamespace(fleet.Namespace)))
	for _, l := range leases.Items {
		t.Errorf("a replica with no identity made Lease %s", l.Name)
	}

	f.addTenants(tenantNames(20))
	winner, loser := f.launch(0), f.launch(0)
	select {
	case <-winner.Done():
		winner, loser = loser, winner
	case <-loser.Done():
	case <-time.After(fleettest.Patience):
		t.Fatal("two replicas with one identity are both still running")
	}
	expectRefusal(loser, lease.ErrIdentityInUse.Error())
	f.Settle(winner)
	f.expectWork()
	if joins := f.Scrape(winner).Named("shardfleet_lease_incarnations_total").Sum(); joins != 1 {
		t.Errorf("the Lease's holder joined %v times, want once", joins)
	}
	f.judge()
}

func TestFrozenReplicaWritesNothingWhenItWakes(t *testing.T) {
	t.Parallel()
	f := start(t, 1)
	f.addTenants(tenantNames(20))
	must(t, f.JoinWorkers(t.Context()))
	replicas := f.LaunchN(2)
	before := f.Settle()
	f.awaitTotals()
	f.awaitActive()

	frozen, other := replicas[0], replicas[1]
	if before.Owner(keyof.Cluster(f.Workers[0].Name)) != frozen.Name {
		frozen, other = other, frozen
	}
	frozen.Pause()
	// These events wait in its sockets, and call for writes the moment that it wakes.
	f.addPods()
	orphans := f.addOrphans()
	f.Settle(other)
	f.expectWork()
	f.awaitCollected(orphans)

	f.resumed[frozen.Name] = time.Now()
	frozen.Resume()
	after := f.Settle()
	f.expectWork()
	f.awaitActive()
	if was := incarnations(before)[frozen.Name]; incarnations(after)[frozen.Name] == was {
		t.Errorf("%s carried on as incarnation %s", frozen.Name, was)
	}
	f.judge()
}
