package bench

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// BenchmarkGate times bursts of pods under one quota. They come a namespace at a time, as controllers make
// them, unless they are scattered.
func BenchmarkGate(b *testing.B) {
	namespaces, pods := sized(500), sized(5000)
	grouped := func(i int) int { return i%podsOfNamespace*namespaces + i/podsOfNamespace }
	var floor float64

	b.Run("ample/floor", func(b *testing.B) { floor = newBareGate(b, namespaces).byHand(b, pods, false) })
	b.Run("ample", func(b *testing.B) {
		g := newGate(b, namespaces, ample)
		for round, burst := range []struct {
			name  string
			order func(int) int
		}{{"no-grants-yet", grouped}, {"shardfleet", grouped}, {"scattered", func(i int) int { return i }}} {
			b.Run(burst.name, func(b *testing.B) {
				g.measure(b, (round+1)*pods, pods, floor, func() { g.create(b, pods, func(i int) int { return round*pods + burst.order(i) }) })
			})
		}
	})

	// A tenth of the pods fit. All are created, and then each is deleted as soon as it has been admitted.
	b.Run("full/floor", func(b *testing.B) { floor = newBareGate(b, namespaces).byHand(b, pods, true) })
	b.Run("full/shardfleet", func(b *testing.B) {
		g := newGate(b, namespaces, pods/10)
		g.measure(b, pods, pods, floor, func() {
			g.create(b, pods, grouped)
			g.deleteOnArrival(b, pods)
		})
	})
}

// A gate is a hub with one tenant.
type gate struct {
	*fleettest.Env
	tenants
	// admitted has the pods that have been seen without their gate.
	admitted *arrivals
}

func gateOn(b *testing.B, env *fleettest.Env, namespaces int) *gate {
	return &gate{env, addTenants(b, env, namespaces, namespaces), watchFor(b, &corev1.Pod{}, isUngated, env.Hub)}
}

func isUngated(pod *corev1.Pod) bool { return len(pod.Spec.SchedulingGates) == 0 }

func newBareGate(b *testing.B, namespaces int) *gate {
	return gateOn(b, startBare(b, fleet.Options{}), namespaces)
}

func newGate(b *testing.B, namespaces, limit int) *gate {
	g := gateOn(b, start(b, fleet.Options{}), namespaces)
	g.addQuotas(b, limit)
	g.LaunchN(2)
	g.awaitCounted(b, 0)
	awaitQuiet(b, g.Env, 2*time.Second)
	return g
}

// measure runs a burst of pods, after which total will have been admitted.
func (g *gate) measure(b *testing.B, total, pods int, floor float64, burst func()) {
	replicas := g.Running()
	_, before := writes(b, g.Env)
	cpu := cpuSeconds(b, replicas[0].Process, replicas[1].Process)
	profileCPU(b, g.Env, 10*time.Second)
	compare(b, g.podsASecond(b, total, pods, burst), floor, "of-floor")

	awaitQuiet(b, g.Env, afterthought)
	_, after := writes(b, g.Env)
	b.ReportMetric((after-before)/float64(pods), "writes/pod")
	b.ReportMetric(1000*(cpuSeconds(b, replicas[0].Process, replicas[1].Process)-cpu)/float64(pods), "cpu-ms/pod")
}

func (g *gate) podsASecond(b *testing.B, total, pods int, burst func()) float64 {
	began := time.Now()
	burst()
	_, _, err := g.admitted.nth(b.Context(), total-1)
	must(b, err)
	rate := float64(pods) / time.Since(began).Seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rate, "pods/s")
	return rate
}

func (g *gate) create(b *testing.B, pods int, order func(int) int) {
	each(b, pods, func(ctx context.Context, i int) error { return g.hub.Create(ctx, g.pod(order(i))) })
}

func (g *gate) deleteOnArrival(b *testing.B, pods int) {
	each(b, pods, func(ctx context.Context, i int) error {
		name, _, err := g.admitted.nth(ctx, i)
		if err != nil {
			return err
		}
		return g.hub.Delete(ctx, &corev1.Pod{ObjectMeta: named(name.Namespace, name.Name)})
	})
}

// byHand makes only the writes to the pods themselves.
func (g *gate) byHand(b *testing.B, pods int, remove bool) float64 {
	profileCPU(b, g.Env, 5*time.Second)
	return g.podsASecond(b, pods, pods, func() {
		each(b, pods, func(ctx context.Context, i int) error {
			pod := g.pod(i)
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.QuotaGate}}
			if err := g.hub.Create(ctx, pod); err != nil {
				return err
			}
			err := g.hub.Patch(ctx, pod, controlplane.MergePatch(`{"spec": {"schedulingGates": null}}`))
			if err != nil || !remove {
				return err
			}
			return g.hub.Delete(ctx, pod)
		})
	})
}
