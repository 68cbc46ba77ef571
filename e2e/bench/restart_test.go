package bench

import (
	"context"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/shard"
)

const (
	podInterval  = 200 * time.Millisecond
	steadyPeriod = 40 * time.Second
	// afterRestart is how long pods go on counting against a replica's restart, once it has its shard.
	afterRestart = 5 * time.Second
)

// BenchmarkRestart replaces three replicas one at a time, while pods come steadily to half of the tenants.
func BenchmarkRestart(b *testing.B) {
	env := start(b, fleet.Options{})
	g := &gate{env, addTenants(b, env, sized(5000), namespacesOfTenant), watchFor(b, &corev1.Pod{}, isUngated, env.Hub)}
	g.addQuotas(b, ample)
	replicas := g.LaunchN(3)
	g.awaitCounted(b, 0)
	g.AwaitBalance()
	awaitQuiet(b, env, afterthought)
	idleShares := g.shareVersions(b, g.namespaces/2)

	pods := &trickle{gate: g}
	steady := pods.during(b, func() { time.Sleep(steadyPeriod / time.Duration(*shrink)) })
	var moved, stayed []podWait
	_, written := writes(b, env)
	began := time.Now()
	for _, r := range replicas {
		var before, between, after fleet.Assignment
		waits := pods.during(b, func() {
			before = g.Settle()
			profileCPU(b, env, 10*time.Second)
			g.Stop(r)
			between = g.Settle()
			g.Launch(fleet.ReplicaSpec{Name: r.Name})
			after = g.Settle()
			time.Sleep(afterRestart)
		})
		for _, w := range waits {
			if key := shard.NamespaceKey(w.namespace); before.Owner(key) == between.Owner(key) && between.Owner(key) == after.Owner(key) {
				stayed = append(stayed, w)
			} else {
				moved = append(moved, w)
			}
		}
	}
	b.ReportMetric(time.Since(began).Seconds(), "restart-s")
	_, writtenAfter := writes(b, env)
	b.ReportMetric(writtenAfter-written, "writes")
	g.awaitCounted(b, pods.made)

	rewritten := 0
	for name, version := range g.shareVersions(b, g.namespaces/2) {
		if idleShares[name] != version {
			rewritten++
		}
	}
	all := slices.Concat(moved, stayed)
	b.ReportMetric(float64(rewritten), "idle-shares-written")
	b.ReportMetric(percentile(steady, 99), "steady-p99-s")
	b.ReportMetric(percentile(all, 50), "median-s")
	b.ReportMetric(percentile(all, 100), "longest-s")
	b.ReportMetric(percentile(stayed, 99), "unmoved-p99-s")
	compare(b, percentile(stayed, 99), percentile(steady, 99), "x-steady")
}

// shareVersions returns, by namespace, those of the shares from the given namespace on.
func (g *gate) shareVersions(b *testing.B, from int) map[string]string {
	var shares v1alpha1.QuotaShareList
	must(b, g.hub.List(b.Context(), &shares))
	versions := map[string]string{}
	for _, s := range shares.Items {
		versions[s.Namespace] = s.ResourceVersion
	}
	for i := range from {
		delete(versions, g.namespace(i))
	}
	return versions
}

// A trickle makes pods at a steady pace, in the first half of the namespaces.
type trickle struct {
	*gate
	made int
}

// A podWait is from the first try to create a pod until it is seen without its gate.
type podWait struct {
	namespace string
	seconds   float64
}

func (t *trickle) during(b *testing.B, work func()) (waits []podWait) {
	var mu sync.Mutex // guards waits
	var waiting sync.WaitGroup
	stop := control.Go(b.Context(), func(ctx context.Context) {
		for ; notify.Sleep(ctx.Done(), podInterval); t.made++ {
			// A prime stride visits a tenant's namespaces at different times.
			pod := t.pod(t.made*t.namespaces + t.made*1237%(t.namespaces/2))
			waiting.Go(func() {
				wait, err := t.admit(b.Context(), pod)
				if err != nil {
					b.Error(err)
				}
				mu.Lock()
				defer mu.Unlock()
				waits = append(waits, podWait{pod.Namespace, wait.Seconds()})
			})
		}
	})
	work()
	stop()
	waiting.Wait()
	return waits
}

func (t *trickle) admit(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	began := time.Now()
	if err := createPersistently(ctx, t.hub, pod); err != nil {
		return 0, err
	}
	at, err := t.admitted.of(ctx, client.ObjectKeyFromObject(pod))
	return at.Sub(began), err
}

// percentile is by nearest rank.
func percentile(waits []podWait, p float64) float64 {
	seconds := make([]float64, len(waits))
	for i, w := range waits {
		seconds[i] = w.seconds
	}
	slices.Sort(seconds)
	return seconds[int(math.Ceil(p/100*float64(len(seconds))))-1]
}
