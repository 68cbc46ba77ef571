package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

var cohortsPart = flag.Int("cohorts-part", 5, "divide the counts of Kueue's scheduler benchmark by this")

// A jobClass is one of the three kinds of Job that each queue gets in Kueue's scheduler benchmark.
type jobClass struct {
	name                  string
	count, cpus, priority int
	gap, length           time.Duration
}

var jobClasses = []jobClass{
	{"small", 350, 1, 50, 100 * time.Millisecond, 200 * time.Millisecond},
	{"medium", 100, 5, 100, 500 * time.Millisecond, 500 * time.Millisecond},
	{"large", 50, 20, 200, 1200 * time.Millisecond, time.Second},
}

type cohortQueue struct {
	Name, Cohort          string
	Quota, BorrowingLimit int
}

func cohortQueues() (queues []cohortQueue) {
	const cohorts, queuesEach = 5, 6
	for i := range cohorts * queuesEach {
		queues = append(queues, cohortQueue{fmt.Sprint("team-", i), fmt.Sprint("cohort-", i/queuesEach), 20, 100})
	}
	return queues
}

// BenchmarkCohorts runs Kueue's scheduler benchmark as real Jobs on one cluster, with one process of each system.
func BenchmarkCohorts(b *testing.B) {
	opts := fleet.Options{Hub: controlplane.Options{
		Controllers: []string{"job-controller"}, ControllerManagerFlags: []string{"--concurrent-job-syncs=16"}, Nodes: 1, NodeSize: ampleNode,
	}}
	queues := cohortQueues()
	var floor, peer map[string]float64
	b.Run("floor", func(b *testing.B) {
		s := newSite(b, startBare(b, opts))
		s.enqueue = func(*batchv1.Job) {}
		s.addNamespaces(b, len(queues))
		floor = s.runClasses(b)
	})
	b.Run("kueue", func(b *testing.B) {
		s := newSite(b, startBare(b, opts))
		s.enqueue = func(job *batchv1.Job) {
			job.Spec.Suspend, job.Labels = new(true), map[string]string{v1alpha1.KueueQueueLabel: queue} // Its webhook would suspend it.
		}
		s.addNamespaces(b, len(queues))
		crds, err := binaries.KueueCRDs(b.Context())
		must(b, err)
		must(b, s.Hub.ApplyDir(b.Context(), crds))
		must(b, s.Hub.ApplyFile(b.Context(), render(b, "cohorts.yaml", queues)))
		s.launchKueue(b, s.Hub, "kueue", 0)
		peer = s.runClasses(b)
	})
	b.Run("shardfleet", func(b *testing.B) {
		s := newFleetSite(b, start(b, opts), 1)
		s.addNamespaces(b, len(queues))
		for _, q := range queues {
			cpu := func(n int) corev1.ResourceList { return corev1.ResourceList{corev1.ResourceCPU: amount(n)} }
			s.Create(s.Hub, &v1alpha1.ClusterQueue{ObjectMeta: named("", q.Name), Spec: v1alpha1.ClusterQueueSpec{
				RunOn: v1alpha1.RunOnHub, Cohort: q.Cohort, NamespaceSelector: &metav1.LabelSelector{},
				Preemption: v1alpha1.Preemption{WithinQueue: v1alpha1.PreemptLowerPriority, Reclaim: v1alpha1.ReclaimAny},
				Flavors:    []v1alpha1.Flavor{{Name: "default", Quota: cpu(q.Quota), BorrowingLimit: cpu(q.BorrowingLimit)}},
			}}, &v1alpha1.LocalQueue{ObjectMeta: named(q.Name, queue), Spec: v1alpha1.LocalQueueSpec{ClusterQueue: q.Name}})
		}
		s.awaitWebhook(b)
		ours := s.runClasses(b)
		compare(b, ours["jobs/s"], peer["jobs/s"], "x-peer")
		compare(b, ours["jobs/s"], floor["jobs/s"], "of-floor")
		compare(b, ours["cpu-s"], peer["cpu-s"], "cpu-of-peer")
		compare(b, ours["peak-MiB"], peer["peak-MiB"], "memory-of-peer")
		for _, class := range jobClasses {
			compare(b, ours[class.name+"-wait-s"], peer[class.name+"-wait-s"], class.name+"-wait-of-peer")
		}
	})
}

// runClasses returns what it reports, by unit. A wait is from when a Job is due until it first starts, and the rate
// is over the time until the last is complete.
func (s *site) runClasses(b *testing.B) map[string]float64 {
	for _, class := range jobClasses {
		// Only queues evict, and not the scheduler.
		s.Create(s.Hub, &schedulingv1.PriorityClass{ObjectMeta: named("", class.name), Value: int32(class.priority), PreemptionPolicy: new(corev1.PreemptNever)})
	}
	completed := watchFor(b, &batchv1.Job{}, isComplete, s.Hub)
	awaitQuiet(b, s.Env, afterthought)
	written, _ := writes(b, s.Env)
	profileCPU(b, s.Env, 30*time.Second)
	cpu, serverCPU, began := cpuSeconds(b, s.controllers...), cpuSeconds(b, s.Hub.APIServer), time.Now()

	count := func(class jobClass) int { return sized(class.count / *cohortsPart) }
	nth := func(class jobClass, namespace, i int) (*batchv1.Job, time.Time) {
		job := s.job(class.name, i*len(s.namespaces)+namespace)
		pod := &job.Spec.Template
		pod.Annotations, pod.Spec.PriorityClassName = map[string]string{controlplane.RunFor: class.length.String()}, class.name
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: amount(class.cpus)}
		return job, began.Add(time.Duration(i) * class.gap)
	}
	creators, ctx := errgroup.WithContext(b.Context())
	jobs := 0
	for _, class := range jobClasses {
		for namespace := range s.namespaces {
			jobs += count(class)
			creators.Go(func() (err error) {
				for i := 0; i < count(class) && err == nil; i++ {
					job, due := nth(class, namespace, i)
					notify.Sleep(ctx.Done(), time.Until(due))
					err = s.Hub.Client.Create(ctx, job)
				}
				return err
			})
		}
	}
	must(b, creators.Wait())
	var last time.Time
	for i := range jobs {
		_, at, err := completed.nth(b.Context(), i)
		must(b, err)
		last = at
	}

	all, _ := writes(b, s.Env)
	figures := map[string]float64{
		"jobs/s": float64(jobs) / last.Sub(began).Seconds(), "writes/job": (all - written) / float64(jobs),
		"cpu-s": cpuSeconds(b, s.controllers...) - cpu, "server-cpu-s": cpuSeconds(b, s.Hub.APIServer) - serverCPU,
		"peak-MiB": peakResident(b, s.controllers...) / mebibyte,
	}
	for _, class := range jobClasses {
		for i := range count(class) * len(s.namespaces) {
			job, due := nth(class, i%len(s.namespaces), i/len(s.namespaces))
			at, err := s.started.of(b.Context(), client.ObjectKeyFromObject(job))
			must(b, err)
			figures[class.name+"-wait-s"] += at.Sub(due).Seconds() / float64(count(class)*len(s.namespaces))
		}
	}
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
	return figures
}
