package sharding

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/shard"
)

func TestSkewedLoadIsBalanced(t *testing.T) {
	fleettest.OnlyWide(t)
	const replicas, workers, namespaces, mostPods = 8, 50, 2000, 2000
	// The coordinator waits 15 renewals before it acts on an overload.
	const patience = 15 * 300 * time.Millisecond
	f := start(t, 0, append([]string{"--lease-renew-interval=300ms"}, endlessLease...)...)
	f.LaunchN(replicas)
	first := f.Settle()

	// The workers never connect, and weigh what any worker does before it has Jobs.
	var weights handover.Weights
	for i := range workers {
		cluster := &v1alpha1.RemoteCluster{Spec: v1alpha1.RemoteClusterSpec{KubeConfig: &v1alpha1.KubeConfigSource{SecretName: "none"}}}
		cluster.Name = fleet.WorkerName(i)
		must(t, f.Hub.Client.Create(t.Context(), cluster))
		weights[keyof.Cluster(cluster.Name).Partition()] += 100
	}
	// Sizes follow Zipf's law, and the largest all fall to one replica.
	names := tenantNames(namespaces)
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Compare(first.Owner(shard.NamespaceKey(a)), first.Owner(shard.NamespaceKey(b)))
	})
	f.addTenants(names)
	f.inEachNamespace(func(ctx context.Context, i int, name string) (err error) {
		for n := 0; n < mostPods/(i+1) && err == nil; n++ {
			err = f.Hub.Client.Create(ctx, newPod(name, 1, 1))
		}
		return err
	})
	const watch, share = 5, 1
	for i, name := range names {
		weights[shard.NamespaceKey(name).Partition()] += int32(watch + share + 1 + mostPods/(i+1))
		weights[keyof.Quota(team(i)).Partition()] += share
	}

	mean := func(a fleet.Assignment) float64 {
		return float64(weights.Sum(partition.Full())) / float64(len(a.Owned))
	}
	busiest := func(a fleet.Assignment) (most float64) {
		for _, owned := range a.Owned {
			most = max(most, float64(weights.Sum(owned))/mean(a))
		}
		return most
	}
	balanced := func() (a fleet.Assignment) {
		t.Helper()
		fleettest.Eventually(t, "the load to be even", func(ctx context.Context) (err error) {
			if a, err = f.Settled(ctx, f.Running()); err != nil {
				return err
			}
			for _, r := range f.Running() {
				if got, want := int(f.Scrape(r).Named("shardfleet_owned_weight").Sum()), weights.Sum(a.Owned[r.Name]); got != want {
					return fmt.Errorf("%s reports a weight of %d, want %d", r.Name, got, want)
				}
			}
			if busiest(a) > 1.1 {
				return fmt.Errorf("the busiest replica carries %.2f times the mean", busiest(a))
			}
			return nil
		})
		fleettest.Consistently(t, 2*patience, "a steady load to move nothing", f.unchanged(a, f.Running()...))
		return a
	}

	if busiest(first) < 1.15 {
		t.Fatalf("the ring alone gives %.2f times the mean, which needs no balancing", busiest(first))
	}
	even, joined := balanced(), time.Now()
	f.launch(replicas)
	grown := balanced()
	f.awaitTotals()

	moves, err := f.judge().Moves(joined, time.Now())
	must(t, err)
	moved := 0.0
	for p, n := range moves {
		moved += float64(n*int(weights[p])) / mean(grown)
	}
	t.Logf("the busiest replica over the mean: %.3f by the ring, %.3f balanced, %.3f after a join, which moved %.3f times the ideal weight",
		busiest(first), busiest(even), busiest(grown), moved)
	if moved > 1.3 {
		t.Error("the join moved too much")
	}
}

func TestASmallFleetSpreadsItsWorkersAndClearsAHotNamespace(t *testing.T) {
	t.Parallel()
	f := start(t, 0, append([]string{"--lease-renew-interval=300ms"}, endlessLease...)...)
	crowded := f.LaunchN(2)[0].Name
	first := f.Settle()
	// onCrowded returns names whose keys the ring gives to one replica, each in a partition of its own.
	var taken partition.Set
	onCrowded := func(n int, keyOf func(string) shard.Key) (names []string) {
		for i := 0; len(names) < n; i++ {
			if name := fmt.Sprint("name-", i); first.Owner(keyOf(name)) == crowded && !taken.Has(keyOf(name).Partition()) {
				taken.Add(keyOf(name).Partition())
				names = append(names, name)
			}
		}
		return names
	}

	workers := onCrowded(2, keyof.Cluster)
	for _, name := range workers {
		cluster := &v1alpha1.RemoteCluster{Spec: v1alpha1.RemoteClusterSpec{KubeConfig: &v1alpha1.KubeConfigSource{SecretName: "none"}}}
		cluster.Name = name
		f.Create(f.Hub, cluster)
	}
	var spread fleet.Assignment
	fleettest.Eventually(t, "each replica to have a worker", func(ctx context.Context) (err error) {
		if spread, err = f.Settled(ctx, f.Running()); err == nil && spread.Owner(keyof.Cluster(workers[0])) == spread.Owner(keyof.Cluster(workers[1])) {
			return errors.New("one has both")
		}
		return err
	})

	// One pod that keeps changing outweighs the worker beside it.
	hot := onCrowded(1, shard.NamespaceKey)
	f.addTenants(hot)
	pod := newPod(hot[0], 1, 1)
	f.Create(f.Hub, pod)
	heat, cool := context.WithCancel(t.Context())
	var heating sync.WaitGroup
	defer heating.Wait()
	defer cool()
	for range 4 {
		heating.Go(func() {
			for notify.Sleep(heat.Done(), 50*time.Millisecond) {
				_ = f.Hub.Client.Patch(heat, pod.DeepCopy(), controlplane.MergePatch(`{"metadata": {"annotations": {"heat": %q}}}`, rand.Text()))
			}
		})
	}
	fleettest.Eventually(t, "the hot namespace to have a replica without a worker", func(ctx context.Context) error {
		a, err := f.Settled(ctx, f.Running())
		for _, name := range workers {
			if err == nil && a.Owner(keyof.Cluster(name)) == a.Owner(shard.NamespaceKey(hot[0])) {
				return fmt.Errorf("worker %s is beside it", name)
			}
		}
		return err
	})
}
