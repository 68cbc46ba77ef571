package bench

import (
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
)

// BenchmarkLarge has 8 replicas take a large fleet from nothing, and then kills one. The totals must be exact each time.
func BenchmarkLarge(b *testing.B) {
	const replicas, podsEach, restPeriod = 8, 5, 30 * time.Second
	env := start(b, fleet.Options{Workers: 2})
	kubeconfigs := multiplyWorkers(b, env, sized(500))
	t := addTenants(b, env, sized(20_000), namespacesOfTenant)
	pods := t.namespaces * podsEach
	t.addPods(b, pods)

	env.LaunchN(replicas)
	began := time.Now()
	t.addQuotas(b, ample)
	t.awaitCounted(b, pods)
	joinAll(b, env, kubeconfigs)
	awaitSummarized(b, env)
	b.ReportMetric(time.Since(began).Seconds(), "start-s")
	// The hub is not awaited until it is quiet, as shares' copies of the totals can trickle on for a long time.
	time.Sleep(afterthought)

	running, server := env.Running(), cpuSeconds(b, env.Hub.APIServer)
	cpus := make([]float64, len(running))
	for i, r := range running {
		cpus[i] = cpuSeconds(b, r.Process)
	}
	time.Sleep(restPeriod)
	b.ReportMetric(1000*(cpuSeconds(b, env.Hub.APIServer)-server)/restPeriod.Seconds(), "server-millicores")
	var most cost
	for i, r := range running {
		most.cpu = max(most.cpu, (cpuSeconds(b, r.Process)-cpus[i])/restPeriod.Seconds())
	}
	for _, r := range running {
		most.heap = max(most.heap, liveHeap(b, r))
	}
	b.ReportMetric(1000*most.cpu, "resting-millicores")
	b.ReportMetric(most.heap/mebibyte, "heap-MiB")

	// A pod goes from every tenant while some namespaces have no owner, so each total must be summed afresh.
	began = time.Now()
	running[0].Kill()
	t.removePods(b, t.count(), func(i int) int { return i * namespacesOfTenant })
	t.awaitCounted(b, pods-t.count())
	env.Settle()
	awaitSummarized(b, env)
	b.ReportMetric(time.Since(began).Seconds(), "recovery-s")

	var resident float64
	for _, r := range running[1:] {
		must(b, r.Alive())
		resident = max(resident, peakResident(b, r.Process))
	}
	b.ReportMetric(resident/mebibyte, "peak-MiB")
	b.ReportMetric(peakResident(b, env.Hub.APIServer)/mebibyte, "server-peak-MiB")
}
