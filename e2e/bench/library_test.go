package bench

import (
	"context"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/operator"
	"github.com/shardfleet/shardfleet/shard"
)

// A leader that falls behind merges the events of one JobSet, and so does less work than the replicas, which keep up.
var submitters = flag.Int("submitters", 6, "how many JobSets the library scenario has under way at a time, 32 at most")

// operatorCost is that of the busiest process, net of its own before there was any tenant, and the API server's.
type operatorCost struct{ cpu, heap, serverCPU, serverHeap, watches, pause float64 }

// BenchmarkLibrary runs the JobSet operator with stock leader election, and then as four shards.
func BenchmarkLibrary(b *testing.B) {
	var leader operatorCost
	b.Run("leader", func(b *testing.B) { leader = runOperator(b, operator.Unsharded, 2) })
	b.Run("replicas=4", func(b *testing.B) {
		sharded := runOperator(b, operator.Sharded, 4)
		compare(b, leader.cpu, sharded.cpu, "x-cpu")
		compare(b, leader.heap, sharded.heap, "x-heap")
		compare(b, sharded.serverCPU, leader.serverCPU, "server-cpu-of-leader")
		compare(b, sharded.pause, leader.pause, "pause-of-leader")
	})
}

func runOperator(b *testing.B, command string, processes int) (cost operatorCost) {
	const jobSetsEach, idlePeriod = 30, 5 * time.Second
	namespaces, sharded := sized(40), command == operator.Sharded
	b.ReportMetric(0, "ns/op")
	binary, site := operator.Build(b, command), operator.Start(b, controlplane.Options{})
	for range processes {
		site.Launch(binary)
	}
	replicas := site.Replicas
	const home = "default"
	if sharded {
		site.Settle(replicas...)
	}
	// One JobSet shows that the operator is at work.
	timeToFirstJob(b, site, client.ObjectKey{Namespace: home, Name: "first"})

	heaps, cpus, idleRates := make([]float64, processes), make([]float64, processes), make([]float64, processes)
	for i, r := range replicas {
		heaps[i] = liveHeap(b, r)
	}
	serverHeap, watches := serverState(b, site.Hub)
	for i, r := range replicas {
		cpus[i] = cpuSeconds(b, r.Process)
	}
	time.Sleep(idlePeriod)
	for i, r := range replicas {
		idleRates[i] = (cpuSeconds(b, r.Process) - cpus[i]) / idlePeriod.Seconds()
	}

	each(b, namespaces, func(ctx context.Context, i int) error {
		return site.Hub.Client.Create(ctx, &corev1.Namespace{ObjectMeta: named("", operator.Tenant(i))})
	})
	if sharded {
		awaitEvenWeights(b, site, namespaces)
	}

	for i, r := range replicas {
		cpus[i] = cpuSeconds(b, r.Process)
	}
	profileProcesses(b, site.Hub, replicas, 25*time.Second)
	began, serverCPU := time.Now(), cpuSeconds(b, site.Hub.APIServer)
	each(b, *submitters, func(ctx context.Context, first int) error {
		for i := first; i < namespaces*jobSetsEach; i += *submitters {
			name := client.ObjectKey{Namespace: operator.Tenant(i % namespaces), Name: fmt.Sprint("train-", i)}
			for _, step := range []func(context.Context, client.ObjectKey) error{site.Submit, site.FinishJobs, site.AwaitCompleted} {
				if err := step(ctx, name); err != nil {
					return err
				}
			}
		}
		return nil
	})

	cost.serverCPU = cpuSeconds(b, site.Hub.APIServer) - serverCPU
	for i, r := range replicas {
		cpus[i] = cpuSeconds(b, r.Process) - cpus[i] - idleRates[i]*time.Since(began).Seconds()
	}
	reconciles := 0.0
	for i, r := range replicas {
		heaps[i] = liveHeap(b, r) - heaps[i]
		metrics, err := r.Metrics(b.Context())
		must(b, err)
		reconciles += metrics.Named("controller_runtime_reconcile_total").Sum()
	}
	b.ReportMetric(reconciles/float64(namespaces*jobSetsEach), "reconciles/jobset")
	b.Logf("in %s, each process's CPU seconds: %.2f; bytes of heap: %.0f", time.Since(began).Round(time.Second), cpus, heaps)
	cost.cpu, cost.heap = slices.Max(cpus), slices.Max(heaps)
	cost.serverHeap, cost.watches = serverState(b, site.Hub)

	victim := replicas[slices.Index(cpus, cost.cpu)]
	if sharded {
		owner := site.Settle(replicas...).Owner(shard.NamespaceKey(home))
		victim = replicas[slices.IndexFunc(replicas, func(r *fleet.Replica) bool { return r.Name == owner })]
	}
	victim.Kill()
	cost.pause = timeToFirstJob(b, site, client.ObjectKey{Namespace: home, Name: "after-the-kill"}).Seconds()

	b.ReportMetric(cost.cpu, "cpu-s")
	b.ReportMetric(cost.heap/mebibyte, "heap-MiB")
	b.ReportMetric(cost.serverCPU, "server-cpu-s")
	b.ReportMetric((cost.serverHeap-serverHeap)/mebibyte, "server-heap-MiB")
	b.ReportMetric(cost.watches-watches, "added-watches")
	b.ReportMetric(cost.pause, "pause-s")
	return cost
}

// awaitEvenWeights waits for the coordinator to correct the ring, which it does half a minute after an overload.
func awaitEvenWeights(b *testing.B, site *operator.Site, namespaces int) {
	const watchesEach, watchWeight, slack = 4, 5, 25
	eventually(b, "the load to be even", func(ctx context.Context) error {
		var total, most float64
		for _, r := range site.Replicas {
			metrics, err := r.Metrics(ctx)
			if err != nil {
				return err
			}
			weight := metrics.Named("shardfleet_owned_weight").Sum()
			total, most = total+weight, max(most, weight)
		}
		if mean := total / float64(len(site.Replicas)); total < float64(namespaces*watchesEach*watchWeight) || most > max(1.1*mean, mean+slack) {
			return fmt.Errorf("the busiest replica has %.0f of %.0f", most, total)
		}
		return nil
	})
}

func timeToFirstJob(b *testing.B, site *operator.Site, name client.ObjectKey) time.Duration {
	began := time.Now()
	jobs, err := site.Hub.Client.Watch(b.Context(), &batchv1.JobList{}, client.InNamespace(name.Namespace), client.MatchingFields{"metadata.name": operator.Child(name, 0).Name})
	must(b, err)
	defer jobs.Stop()
	must(b, site.Submit(b.Context(), name))
	select {
	case e := <-jobs.ResultChan():
		if _, made := e.Object.(*batchv1.Job); !made {
			b.Fatalf("the watch of Jobs ended with %v", e.Object)
		}
	case <-time.After(fleettest.Patience):
		b.Fatalf("%s got no Job", name)
	}
	return time.Since(began)
}

// serverState returns the API server's live heap, and how many watches it serves.
func serverState(b *testing.B, hub *controlplane.Cluster) (heap, watches float64) {
	get := func(path string) []byte {
		body, err := hub.Clientset.Discovery().RESTClient().Get().RequestURI(path).DoRaw(b.Context())
		must(b, err)
		return body
	}
	get("/debug/pprof/heap?gc=1")
	get("/debug/pprof/heap?gc=1")
	metrics := get("/metrics")
	sum := func(series string) (total float64) {
		matches := regexp.MustCompile(`(?m)^`+series+` (\S+)$`).FindAllSubmatch(metrics, -1)
		if len(matches) == 0 {
			b.Fatalf("the API server has no %s", series)
		}
		for _, match := range matches {
			value, err := strconv.ParseFloat(string(match[1]), 64)
			must(b, err)
			total += value
		}
		return total
	}
	return sum("go_gc_heap_live_bytes"), sum(`apiserver_longrunning_requests\{.*verb="WATCH".*\}`)
}
