package sharding

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func TestFleetStaysRightThroughEveryChangeOfReplicas(t *testing.T) {
	// A periodic sweep lists a worker that has not moved, and would be taken for a cost of the rebalance.
	f := start(t, 3, "--collect-interval=0")
	f.addTenants(tenantNames(fleettest.Size(50, 200)))
	must(t, f.JoinWorkers(t.Context()))
	bystanders := f.addBystanders()
	replicas := f.LaunchN(3)
	f.Settle()
	f.awaitTotals()
	f.awaitActive()

	// The worst replica to lose is the one that would repair the loss.
	coordinator := func() *fleet.Replica {
		name, running := f.Settle().Coordinator, f.Running()
		return running[slices.IndexFunc(running, func(r *fleet.Replica) bool { return r.Name == name })]
	}
	var stopped *fleet.Replica
	steps := []struct {
		name     string
		change   func()
		from, to time.Time
	}{
		{name: "scale-out", change: func() { replicas = append(replicas, f.launch(3)) }},
		{name: "scale-in", change: func() { f.Stop(replicas[3]) }},
		{name: "SIGTERM", change: func() { stopped = coordinator(); f.Stop(stopped) }},
		{name: "replacement", change: func() { f.Launch(fleet.ReplicaSpec{Name: stopped.Name}) }},
		{name: "kill -9", change: func() { coordinator().Kill() }},
	}
	for i := range steps {
		step := &steps[i]
		var orphans []placedJob
		f.withChurn(uint64(i), func() {
			step.from = time.Now()
			step.change()
			orphans = f.addOrphans()
			f.Settle()
			t.Logf("%s settled in %s", step.name, time.Since(step.from).Round(10*time.Millisecond))
		})
		f.awaitTotals()
		f.awaitActive()
		f.awaitCollected(orphans)
		step.to = time.Now()
	}
	f.expectUntouched(bystanders)

	evidence := f.judge()
	for _, step := range steps {
		if err := evidence.Undisturbed(step.from, step.to); err != nil {
			t.Errorf("during %s:\n%v", step.name, err)
		}
		for _, r := range evidence.Between(step.from, step.to) {
			if r.IsWrite() && (r.Resource == "pods" || r.Resource == "namespaces") {
				t.Errorf("%s wrote a tenant's object: %s", step.name, r)
			}
		}
	}
}

func TestTenClustersHaveOneReplicaEachThroughScaling(t *testing.T) {
	f := start(t, 10)
	must(t, f.JoinWorkers(t.Context()))
	expectServed := func() {
		t.Helper()
		f.Settle()
		f.awaitActive()
		f.awaitCollected(f.addOrphans())
		fleettest.Eventually(t, "only owners to watch workers", func(ctx context.Context) error {
			a, errAssignment := f.Assignment(ctx)
			evidence, err := audit.Collect(f.Fleet)
			if err := errors.Join(errAssignment, err); err != nil {
				return err
			}
			watchers := map[string][]string{}
			for _, r := range evidence.Requests {
				if r.Verb == "watch" && r.End.IsZero() {
					watchers[r.Worker] = append(watchers[r.Worker], r.Replica+" "+r.Resource)
				}
			}
			for _, worker := range f.Workers {
				owner := a.Owner(keyof.Cluster(worker.Name))
				slices.Sort(watchers[worker.Name])
				if !slices.Equal(watchers[worker.Name], []string{owner + " configmaps", owner + " jobs", owner + " nodes", owner + " pods"}) {
					return fmt.Errorf("%s belongs to %s and is watched by %v", worker.Name, owner, watchers[worker.Name])
				}
			}
			return nil
		})
	}

	f.launch(0)
	expectServed()
	f.launch(1)
	last := f.launch(2)
	expectServed()
	f.Stop(last)
	expectServed()
	f.judge()
}

func TestRollingRestartWaitsForNoLeaseAndMovesLittle(t *testing.T) {
	t.Parallel()
	f := start(t, 0, endlessLease...)
	f.addTenants(tenantNames(20))
	replicas := f.LaunchN(3)
	f.Settle()
	f.awaitTotals()

	// As a StatefulSet does: from the last, each new pod once the old is gone, and on when it is ready.
	from := time.Now()
	for _, old := range slices.Backward(replicas) {
		f.Stop(old)
		next := f.Launch(fleet.ReplicaSpec{Name: old.Name})
		fleettest.Eventually(t, next.Name+" to be ready", next.Ready)
	}
	f.Settle()
	f.expectWork()

	moves, err := f.judge().Moves(from, time.Now())
	must(t, err)
	// Away from a replica that stops, and back. Every partition's owner stops, so none can stay.
	if least, most := slices.Min(moves), slices.Max(moves); least < 1 || most > 2 {
		t.Errorf("partitions moved from %d to %d times, want once or twice", least, most)
	}
}
