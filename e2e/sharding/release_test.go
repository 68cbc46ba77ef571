package sharding

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
	"github.com/shardfleet/shardfleet/lease"
	"github.com/shardfleet/shardfleet/shard"
)

// footprint is what a replica spends on a set of keys.
type footprint struct {
	series, cached, connections, heapKiB int
	// Of all goroutines, those that run the product's own code can be compared exactly. The others
	// include the HTTP servers' and clients', which come and go.
	goroutines, ownGoroutines int
	// listing means that some cache has yet to start its watch, and that watch's goroutines.
	listing bool
}

// The keys are chosen to belong to one replica. Its peer holds them while it is away, and must then
// return to what it spent before they existed.
func TestMovedKeysLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	const namespaces, podsEach = 40, 20
	f := start(t, 1, endlessLease...)
	replicas := f.LaunchN(2)
	first := f.Settle()
	worker := f.Workers[0]
	keeper, peer := replicas[0], replicas[1]
	if first.Owner(keyof.Cluster(worker.Name)) != keeper.Name {
		keeper, peer = peer, keeper
	}
	names := slices.DeleteFunc(tenantNames(200), func(name string) bool { return first.Owner(shard.NamespaceKey(name)) != keeper.Name })
	names = names[:namespaces]
	keys := append([]string{worker.Name}, names...)
	for i := range teams {
		if first.Owner(keyof.Quota(team(i))) == keeper.Name {
			keys = append(keys, team(i))
		}
	}

	link := proxy.NewTCP(t, worker.Addr)
	measure := func(ctx context.Context) (footprint, error) {
		spent, err := measureReplica(ctx, peer, keys)
		spent.connections = link.Open()
		return spent, err
	}
	// A replica that has just become ready may still be starting goroutines.
	var idle footprint
	steady := 0
	fleettest.Eventually(t, peer.Name+" to come to rest", func(ctx context.Context) error {
		now, err := measure(ctx)
		if err != nil || now.ownGoroutines != idle.ownGoroutines {
			steady = 0
		}
		idle = now
		if steady++; steady < 5 || now.listing {
			return errors.Join(err, fmt.Errorf("it spends %+v", now))
		}
		return nil
	})

	f.Stop(keeper)
	f.addTenants(names)
	for i := range podsEach - 1 {
		f.inEachNamespace(func(ctx context.Context, _ int, name string) error {
			// Pods that were all alike would share most of their memory.
			pod := newPod(name, 10, 1)
			pod.Annotations = map[string]string{"example.com/ballast": fmt.Sprintf("%2000d", i)}
			return f.Hub.Client.Create(ctx, pod)
		})
	}
	must(t, f.Join(t.Context(), worker.Name, f.Kubeconfig(worker, link.Addr)))
	f.Settle()
	f.awaitTotals()
	f.awaitActive()
	busy, err := measure(t.Context())
	must(t, err)
	if busy.series == 0 || busy.cached != namespaces*podsEach || busy.connections == 0 ||
		busy.ownGoroutines < idle.ownGoroutines+namespaces || busy.heapKiB < idle.heapKiB+4096 {
		t.Fatalf("the keys cost too little to tell a leak from noise: %+v without them, %+v with", idle, busy)
	}

	// Only a light fleet gives a returning replica all of its keys. The burst of pods makes it heavy if a
	// weighing falls in it, and those are five renewals apart.
	heavyAt := time.Now()
	fleettest.Eventually(t, "the burst to weigh nothing", func(ctx context.Context) error {
		metrics, err := peer.Metrics(ctx)
		weight := metrics.Named("shardfleet_owned_weight").Sum()
		if err != nil || weight >= 2000 {
			heavyAt = time.Now()
		}
		if time.Since(heavyAt) < 6*lease.DefaultRenewInterval {
			return errors.Join(err, fmt.Errorf("it weighs %v", weight))
		}
		return nil
	})

	// With no route for new connections, any that is still open is the old owner's.
	link.Refuse()
	f.Launch(fleet.ReplicaSpec{Name: keeper.Name})
	f.Settle()
	var left footprint
	fleettest.Eventually(t, peer.Name+" to let go", func(ctx context.Context) (err error) {
		if left, err = measure(ctx); err != nil {
			return err
		}
		// Shared caches, buffers and pools grow a little, and stay so.
		if left.series > 0 || left.cached > 0 || left.connections > 0 ||
			left.ownGoroutines > idle.ownGoroutines || left.goroutines >= idle.goroutines+namespaces ||
			left.heapKiB-idle.heapKiB > (busy.heapKiB-idle.heapKiB)/3 {
			return fmt.Errorf("it spends %+v; before the keys it spent %+v, and with them %+v", left, idle, busy)
		}
		return nil
	})
	t.Logf("before %+v, with the keys %+v, after %+v", idle, busy, left)
	f.judge()
}

func measureReplica(ctx context.Context, r *fleet.Replica, keys []string) (footprint, error) {
	metrics, err := r.Metrics(ctx)
	if err != nil {
		return footprint{}, err
	}
	spent := footprint{
		cached:     int(metrics.Named("shardfleet_cache_objects").With("kind", "Pod").Sum()),
		goroutines: int(metrics.Named("go_goroutines").Sum()),
	}
	for _, sample := range metrics {
		for _, value := range sample.Metric {
			if slices.Contains(keys, string(value)) {
				spent.series++
				break
			}
		}
	}

	stacks, err := controlplane.Get(ctx, http.DefaultClient, r.PprofURL+"/debug/pprof/goroutine?debug=2")
	if err != nil {
		return spent, err
	}
	spent.listing = strings.Contains(string(stacks), "listwatch.listPages")
	for stack := range strings.SplitSeq(string(stacks), "\n\n") {
		if strings.Contains(stack, "\ngithub.com/shardfleet/shardfleet/") {
			spent.ownGoroutines++
		}
	}

	// It takes two collections to empty a sync.Pool.
	var heap float64
	for range 2 {
		if heap, err = r.LiveHeap(ctx); err != nil {
			return spent, err
		}
	}
	spent.heapKiB = int(heap) >> 10
	return spent, nil
}
