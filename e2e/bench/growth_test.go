package bench

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// BenchmarkGrowth gives a lone replica some work, and another ten times as much. Costs are net of what
// the same replica took just before, with nothing to do.
func BenchmarkGrowth(b *testing.B) {
	for _, work := range []struct {
		name  string
		small int
		run   func(b *testing.B, n int) cost
	}{{"namespaces", 1000, countNamespaces}, {"jobs", 500, queueJobs}, {"workers", realWorkers, serveWorkers}} {
		var small cost
		for _, n := range []int{sized(work.small), 10 * sized(work.small)} {
			b.Run(fmt.Sprint(work.name, "=", n), func(b *testing.B) {
				c := work.run(b, n)
				b.ReportMetric(c.cpu, "cpu-s")
				b.ReportMetric(c.heap/mebibyte, "heap-MiB")
				if n == sized(work.small) {
					small = c
				} else if small != (cost{}) {
					compare(b, c.cpu, small.cpu, "x-cpu")
					compare(b, c.heap, small.heap, "x-heap")
					b.ReportMetric(max(c.cpu/small.cpu, c.heap/small.heap), "x-cost")
				}
			})
		}
	}
}

// netCost returns CPU seconds in all, and not in each second.
func netCost(b *testing.B, env *fleettest.Env, work func()) cost {
	r := env.Running()[0]
	awaitQuiet(b, env, 2*time.Second)
	heap := liveHeap(b, r)
	resting := cpuSeconds(b, r.Process)
	time.Sleep(idlePeriod / 2)
	cpu, began := cpuSeconds(b, r.Process), time.Now()
	idle := (cpu - resting) / (idlePeriod / 2).Seconds()

	profileCPU(b, env, 20*time.Second)
	work()
	awaitQuiet(b, env, afterthought)
	return cost{cpu: cpuSeconds(b, r.Process) - cpu - idle*time.Since(began).Seconds(), heap: liveHeap(b, r) - heap}
}

// countNamespaces puts namespaces of one pod each under quotas.
func countNamespaces(b *testing.B, n int) cost {
	env := start(b, fleet.Options{})
	env.LaunchN(1)
	return netCost(b, env, func() {
		t := addTenants(b, env, n, namespacesOfTenant)
		t.addPods(b, n)
		t.addQuotas(b, ample)
		t.awaitCounted(b, n)
	})
}

// queueJobs submits Jobs to a queue that is full, until each has been told why it waits and its status shows that.
func queueJobs(b *testing.B, n int) cost {
	const slots = 10
	s := newFleetSite(b, start(b, fleet.Options{Workers: 1}), 1)
	s.join(b, s.Workers[0].Name, s.Workers[0])
	s.addNamespaces(b, slots)
	s.addQueue(b, queue, slots, s.namespaces...)
	s.awaitWebhook(b)
	s.warmUp(b)
	shown := watchFor(b, &batchv1.Job{}, func(job *batchv1.Job) bool {
		return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Reason == "Queued" })
	}, s.Hub)
	return netCost(b, s.Env, func() {
		each(b, n, func(ctx context.Context, i int) error { return s.Hub.Client.Create(ctx, s.job("job", i)) })
		_, _, err := shown.nth(b.Context(), n-1)
		must(b, err)
		eventually(b, "the Jobs to wait", func(ctx context.Context) error {
			var q v1alpha1.ClusterQueue
			if err := s.Hub.Client.Get(ctx, client.ObjectKey{Name: queue}, &q); err != nil || int(q.Status.PendingWorkloads) == n {
				return err
			}
			return fmt.Errorf("%d do", q.Status.PendingWorkloads)
		})
	})
}

const (
	// realWorkers take about 6 GiB. Any more are simulated.
	realWorkers = 20
	servePeriod = 30 * time.Second
)

// serveWorkers connects to workers, summarizes their nodes, and probes them for a while.
func serveWorkers(b *testing.B, n int) cost {
	env := start(b, fleet.Options{Workers: sized(realWorkers)})
	kubeconfigs := multiplyWorkers(b, env, n)
	env.LaunchN(1)
	return netCost(b, env, func() {
		joinAll(b, env, kubeconfigs)
		awaitSummarized(b, env)
		time.Sleep(servePeriod / time.Duration(*shrink))
	})
}
