package sharding

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/lease"
)

const origin = "this-hub"

// endlessLease outlasts any test. What happens under it cannot have waited for a Lease to expire,
// which shows that without timing anything.
var endlessLease = []string{"--lease-write-deadline=50m", "--lease-duration=1h"}

// pastTheLease is long enough for a replica that is thought dead to lose its partitions.
const pastTheLease = lease.DefaultDuration + 2*lease.DefaultRenewInterval

var must = fleettest.Must

// A fixture is a fleet, and what the test has done to it that bears on the audit logs.
type fixture struct {
	*fleettest.Env
	t *testing.T

	namespaces []string
	copies     map[types.NamespacedName][]string
	resumed    map[string]time.Time
}

func start(t *testing.T, workers int, replicaFlags ...string) *fixture {
	t.Helper()
	return &fixture{
		Env:     fleettest.Start(t, fleet.Options{Workers: workers, ReplicaFlags: append([]string{"--origin=" + origin}, replicaFlags...)}),
		t:       t,
		copies:  map[types.NamespacedName][]string{},
		resumed: map[string]time.Time{},
	}
}

func (f *fixture) launch(i int) *fleet.Replica {
	f.t.Helper()
	return f.Launch(fleet.ReplicaSpec{Name: fleet.ReplicaName(i)})
}

func (f *fixture) lease(name string) coordinationv1.LeaseSpec {
	f.t.Helper()
	var l coordinationv1.Lease
	must(f.t, f.Hub.Client.Get(f.t.Context(), client.ObjectKey{Namespace: fleet.Namespace, Name: name}, &l))
	return l.Spec
}

// unchanged is sameMembers, and also that no partition has moved. It needs a fleet that is balanced.
func (f *fixture) unchanged(before fleet.Assignment, replicas ...*fleet.Replica) func(context.Context) error {
	return func(ctx context.Context) error {
		now, err := f.Assignment(ctx)
		if err == nil && !maps.Equal(now.Owned, before.Owned) {
			err = errors.New("partitions moved")
		}
		return errors.Join(err, f.sameMembers(before, replicas...)(ctx))
	}
}

// sameMembers returns a check that the replicas live, and that their incarnations are as in before.
func (f *fixture) sameMembers(before fleet.Assignment, replicas ...*fleet.Replica) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, r := range replicas {
			if err := r.Alive(); err != nil {
				return err
			}
		}
		now, err := f.Assignment(ctx)
		if err != nil {
			return err
		}
		if !maps.Equal(incarnations(now), incarnations(before)) {
			return fmt.Errorf("incarnations went from %v to %v", incarnations(before), incarnations(now))
		}
		return nil
	}
}

func incarnations(a fleet.Assignment) map[string]string {
	byName := map[string]string{}
	for _, s := range a.Shards {
		byName[s.Name] = s.Incarnation
	}
	return byName
}

// judge ends a test: it kills the replicas, so that the audit logs are complete, and holds the
// whole run against the promises.
func (f *fixture) judge() *audit.Evidence {
	f.t.Helper()
	for _, r := range f.Running() {
		r.Kill()
	}
	evidence, err := audit.Collect(f.Fleet)
	must(f.t, err)
	evidence.Copies, evidence.Resumed = f.copies, f.resumed

	writes, err := evidence.OneOwner()
	if err != nil {
		f.t.Errorf("one owner:\n%v", err)
	}
	reads, err := evidence.OnlyItsShard()
	if err != nil {
		f.t.Errorf("only its shard:\n%v", err)
	}
	if err := evidence.Authorized(); err != nil {
		f.t.Errorf("RBAC:\n%v", err)
	}
	f.t.Logf("judged %d writes and %d reads", writes, reads)
	return evidence
}
