package bench

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

const (
	namespacesOfTenant = 10
	podsOfNamespace    = 10
	// churnInterval is the time between one pod's replacement and the next.
	churnInterval = 30 * time.Millisecond
	idlePeriod    = 10 * time.Second
)

// A cost is a replica's CPU seconds and bytes from the hub in each second, and its heap in bytes.
type cost struct{ cpu, bytes, heap float64 }

func (c cost) less(o cost) cost { return cost{c.cpu - o.cpu, c.bytes - o.bytes, c.heap - o.heap} }

// BenchmarkScaleout takes a fleet from 1 replica to 8 on an empty hub, and back to 1 under load. So no replica
// has had a larger shard than it is measured with.
func BenchmarkScaleout(b *testing.B) {
	env := start(b, fleet.Options{})
	sizes := []int{1, 2, 4, 8}

	idle, gross, f := map[int]cost{}, map[int]cost{}, &meteredFleet{Env: env, b: b}
	for _, n := range sizes {
		f.resize(n)
		_, idle[n] = f.measure(func() { time.Sleep(idlePeriod / time.Duration(*shrink)) })
	}

	t := addTenants(b, env, sized(2000), namespacesOfTenant)
	pods := t.namespaces * podsOfNamespace
	t.addPods(b, pods)
	t.addQuotas(b, ample)
	// A namespace's first admission needs a grant, which would count against one size alone.
	t.awaitCounted(b, pods)
	t.churn(b, 0, pods, churnInterval/3)

	for round, n := range slices.Backward(sizes) {
		f.resize(n)
		t.awaitCounted(b, pods)
		f.AwaitBalance()
		profileCPU(b, env, time.Duration(t.namespaces)*churnInterval)
		gross[n], _ = f.measure(func() { t.churn(b, len(sizes)-round, pods, churnInterval) })
	}
	t.awaitCounted(b, pods)

	for _, n := range sizes {
		b.Run(fmt.Sprint("replicas=", n), func(b *testing.B) {
			one, net := gross[1].less(idle[1]), gross[n].less(idle[n])
			b.ReportMetric(0, "ns/op")
			for prefix, c := range map[string]cost{"gross-": gross[n], "net-": net} {
				b.ReportMetric(1000*c.cpu, prefix+"millicores")
				b.ReportMetric(c.bytes/1024, prefix+"KiB/s")
				b.ReportMetric(c.heap/mebibyte, prefix+"heap-MiB")
			}
			compare(b, one.cpu, net.cpu, "x-cpu")
			compare(b, one.bytes, net.bytes, "x-bytes")
			compare(b, one.heap, net.heap, "x-heap")
		})
	}
}

// churn replaces one pod in each namespace, at a steady pace.
func (t tenants) churn(b *testing.B, round, pods int, interval time.Duration) {
	pace := time.NewTicker(interval)
	defer pace.Stop()
	replacing, ctx := errgroup.WithContext(b.Context())
	replacing.SetLimit(clients)
	for step := range t.namespaces {
		// A prime stride visits every namespace once, and a tenant's at different times.
		i := round*t.namespaces + step*1237%t.namespaces
		<-pace.C
		replacing.Go(func() error { return errors.Join(t.hub.Delete(ctx, t.pod(i)), t.hub.Create(ctx, t.pod(pods+i))) })
	}
	must(b, replacing.Wait())
}

// A meteredFleet's replicas each reach the hub through a proxy that counts bytes.
type meteredFleet struct {
	*fleettest.Env
	b        *testing.B
	replicas []*fleet.Replica
	links    []*proxy.TCP
}

func (f *meteredFleet) resize(n int) {
	for len(f.replicas) > n {
		last := len(f.replicas) - 1
		f.Stop(f.replicas[last])
		f.replicas, f.links = f.replicas[:last], f.links[:last]
	}
	for i := len(f.replicas); i < n; i++ {
		link := proxy.NewTCP(f.b, f.Hub.Addr)
		f.links, f.replicas = append(f.links, link), append(f.replicas, f.Launch(fleet.ReplicaSpec{Name: fleet.ReplicaName(i), HubAddr: link.Addr}))
	}
	f.Settle()
	awaitQuiet(f.b, f.Env, 2*time.Second)
}

// measure returns the highest and the lowest of each cost over the replicas.
func (f *meteredFleet) measure(during func()) (most, least cost) {
	read := func() (all []cost) {
		for i, r := range f.replicas {
			all = append(all, cost{cpu: cpuSeconds(f.b, r.Process), bytes: float64(f.links[i].Answered())})
		}
		return all
	}
	before, began := read(), time.Now()
	during()
	after, seconds := read(), time.Since(began).Seconds()
	for i, r := range f.replicas {
		spent := after[i].less(before[i])
		c := cost{spent.cpu / seconds, spent.bytes / seconds, liveHeap(f.b, r)}
		if i == 0 {
			least = c
		}
		most = cost{max(most.cpu, c.cpu), max(most.bytes, c.bytes), max(most.heap, c.heap)}
		least = cost{min(least.cpu, c.cpu), min(least.bytes, c.bytes), min(least.heap, c.heap)}
	}
	return most, least
}
