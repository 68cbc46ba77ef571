package queues

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func testBurst(t *testing.T, env *fleettest.Env) {
	const jobs, limit = 48, 24
	spec := queueOf(v1alpha1.RunOnHub, fmt.Sprint(limit))
	spec.StopPolicy = v1alpha1.StopHold
	n := newTenant(t, env, "burst", spec)
	peak := n.watchReservations()
	names := make([]string, jobs)
	for i := range names {
		names[i] = fmt.Sprintf("job-%02d", i)
		n.submit(names[i], "1")
	}
	n.reports(v1alpha1.ReasonStopped, jobs, 0)
	workloads := n.waitFor("QueueInactive", names...)

	opened := time.Now()
	n.stop(n.queue(), v1alpha1.StopNone)
	n.runs(names[:limit]...)
	first := n.reports(v1alpha1.ReasonReady, jobs-limit, limit).Shard
	writes, statuses := n.ownersWrites(opened)
	t.Logf("%d admissions took writes to %d Workloads and %d to the queue", limit, len(writes), statuses)
	for i, name := range names {
		// One that still waits may have got its new reason by now.
		if count := writes[workloads[name]]; count > 1 || count == 0 && i < limit {
			t.Errorf("want one write to each Workload, but that of %s had %d", name, count)
		}
	}
	if statuses > limit/4 {
		t.Errorf("want at most %d writes to the queue", limit/4)
	}

	// The owner freezes while room is coming free, and wakes with a stale view after another has taken over.
	replicas := env.Running()
	i := slices.IndexFunc(replicas, func(r *fleet.Replica) bool { return r.Name == first })
	frozen, other := replicas[i], replicas[1-i]
	n.remove(names[:4]...)
	frozen.Pause()
	n.remove(names[4 : limit/2]...)
	env.Settle(other)
	if shard := n.reports(v1alpha1.ReasonReady, limit/2, limit).Shard; shard != other.Name {
		t.Errorf("the status names %s, want %s", shard, other.Name)
	}
	resumed := time.Now()
	frozen.Resume()
	n.remove(names[limit/2 : limit]...)
	n.runs(names[limit:]...)
	owner := env.Settle().Owner(keyof.Queue(n.name))
	if most := peak(); most != limit {
		t.Errorf("%d Workloads reserved room at once, want %d", most, limit)
	}

	fleettest.Eventually(t, "the owner alone to report the queue", func(context.Context) error {
		if shard := n.reports(v1alpha1.ReasonReady, 0, limit).Shard; shard != owner {
			return fmt.Errorf("the status names %s, want %s", shard, owner)
		}
		for _, r := range replicas {
			used := env.Scrape(r).Named("shardfleet_queue_used").With("queue", n.name)
			if r.Name == owner && used.Sum() != limit || r.Name != owner && len(used) > 0 {
				return fmt.Errorf("%s has %v", r.Name, used)
			}
		}
		return nil
	})
	idle := time.Now()
	fleettest.Consistently(t, 2*time.Second, "an idle queue to write nothing", func(context.Context) error {
		if assignments, statuses := n.ownersWrites(idle); len(assignments)+statuses > 0 {
			return fmt.Errorf("it wrote the Workloads %v, and itself %d times", assignments, statuses)
		}
		return nil
	})

	evidence, err := audit.Collect(env.Fleet)
	must(t, err)
	evidence.Resumed = map[string]time.Time{frozen.Name: resumed}
	_, errWrites := evidence.OneOwner()
	_, errReads := evidence.OnlyItsShard()
	must(t, errors.Join(errWrites, errReads, evidence.Authorized()))
}

// ownersWrites counts the writes that owners of the queue have tried, in the hub's audit log.
func (n *tenant) ownersWrites(since time.Time) (workloads map[string]int, statuses int) {
	n.t.Helper()
	workloads = map[string]int{}
	evidence, err := audit.Collect(n.Fleet)
	must(n.t, err)
	for _, r := range evidence.Between(since, evidence.Taken) {
		switch {
		case r.Query.Get("fieldManager") != "shardfleet-queue":
		case r.Resource == "queuedworkloads" && r.Namespace == n.name:
			workloads[r.Name]++
		case r.Resource == "clusterqueues" && r.Name == n.name:
			statuses++
		}
	}
	return workloads, statuses
}

// watchReservations follows every version of the tenant's Workloads. The function that it returns
// ends the watch, and gives the most that held room at one time.
func (n *tenant) watchReservations() (peak func() int) {
	n.t.Helper()
	events, err := n.Hub.Client.Watch(n.t.Context(), &v1alpha1.QueuedWorkloadList{}, client.InNamespace(n.name))
	must(n.t, err)
	most, done := 0, make(chan struct{})
	go func() {
		defer close(done)
		reserving := map[string]bool{}
		for e := range events.ResultChan() {
			w, ok := e.Object.(*v1alpha1.QueuedWorkload)
			if !ok {
				return
			}
			if delete(reserving, w.Name); e.Type != watch.Deleted && w.Reserving() {
				reserving[w.Name] = true
			}
			most = max(most, len(reserving))
		}
	}()
	return func() int {
		select {
		case <-done:
			n.t.Error("the watch ended early, and may have missed the peak")
		default:
		}
		events.Stop()
		<-done
		return most
	}
}
