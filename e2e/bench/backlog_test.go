package bench

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const (
	backlogQueues, backlogSlots = 100, 20
	shortJob, backlogPeriod     = 5 * time.Second, time.Minute
)

// BenchmarkBacklog keeps one cohort full from a short backlog, and then from a long one. A lone replica does all the work.
func BenchmarkBacklog(b *testing.B) {
	s := newFleetSite(b, start(b, siteOptions{runJobs: true}.clusters()), 1)
	for _, worker := range s.Workers {
		s.join(b, worker.Name, worker)
	}
	s.addNamespaces(b, backlogQueues)
	// No queue has room for a Job of its own, so each start is decided by fair share.
	for _, name := range s.namespaces {
		s.Create(s.Hub, &v1alpha1.ClusterQueue{ObjectMeta: named("", name), Spec: v1alpha1.ClusterQueueSpec{
			Cohort: queue, NamespaceSelector: &metav1.LabelSelector{},
			Flavors: []v1alpha1.Flavor{{Name: "default", Quota: corev1.ResourceList{
				corev1.ResourceCPU: *resource.NewMilliQuantity(1000*backlogSlots/backlogQueues, resource.DecimalSI),
			}}},
		}}, &v1alpha1.LocalQueue{ObjectMeta: named(name, queue), Spec: v1alpha1.LocalQueueSpec{ClusterQueue: name}})
	}
	s.awaitWebhook(b)
	awaitQuiet(b, s.Env, afterthought)
	replica, completed := s.Running()[0], watchFor(b, &batchv1.Job{}, isComplete, s.Workers...)
	submit := func(ctx context.Context, prefix string, i int) error {
		job := s.job(prefix, i)
		job.Spec.Template.Annotations = map[string]string{controlplane.RunFor: shortJob.String()}
		return s.Hub.Client.Create(ctx, job)
	}
	// Each Job that starts is replaced, so the backlog keeps its size.
	background(b, func(ctx context.Context) {
		for i := 0; ctx.Err() == nil; i++ {
			_, _, err := s.started.nth(ctx, i)
			if errors.Is(err, context.DeadlineExceeded) {
				i-- // Nothing starts while the backlog is filled.
				continue
			} else if err == nil {
				err = submit(ctx, "next", i)
			}
			if err != nil && ctx.Err() == nil {
				b.Error(err)
			}
		}
	})

	var short struct{ waiting, cpu, heap, jobs float64 }
	for _, waiting := range []int{sized(1000), sized(50_000)} {
		b.Run(fmt.Sprint("waiting=", waiting), func(b *testing.B) {
			b.ReportMetric(0, "ns/op")
			first := int(short.waiting)
			s.whileNoJobEnds(func() {
				each(b, waiting-first, func(ctx context.Context, i int) error { return submit(ctx, "job", first+i) })
				s.awaitTold(b, max(first, waiting-backlogQueues), waiting)
			})
			time.Sleep(3 * shortJob) // The Jobs that were held up all end at once.

			profileCPU(b, s.Env, backlogPeriod/2)
			from, starts, cpu := time.Now(), s.started.count(), cpuSeconds(b, replica.Process)
			time.Sleep(backlogPeriod)
			cpu = (cpuSeconds(b, replica.Process) - cpu) / float64(s.started.count()-starts)
			b.ReportMetric(1000*cpu, "cpu-ms/start")
			b.ReportMetric(meanRunning(s.started, completed, from, backlogPeriod)/backlogSlots, "of-quota")
			heap, jobs := liveHeap(b, replica), float64(waiting+s.started.count())
			if b.ReportMetric(heap/mebibyte, "heap-MiB"); first > 0 {
				compare(b, cpu, short.cpu, "x-cost")
				b.ReportMetric((heap-short.heap)/(jobs-short.jobs)/1024, "heap-KiB/job")
			}
			short.waiting, short.cpu, short.heap, short.jobs = float64(waiting), cpu, heap, jobs
		})
	}
}

// whileNoJobEnds pauses the workers' Job controllers, which leaves the cores to fill.
func (s *site) whileNoJobEnds(fill func()) {
	for _, worker := range s.Workers {
		worker.ControllerManager.Pause()
		defer worker.ControllerManager.Resume()
	}
	fill()
}

// awaitTold waits until some Jobs have started, or show that they wait and why. The last to come are told last.
func (s *site) awaitTold(b *testing.B, from, to int) {
	eventually(b, "the Jobs to be told why they wait", func(ctx context.Context) error {
		for ; from < to; from++ {
			job, w := s.job("job", from), &v1alpha1.QueuedWorkload{}
			if err := s.Hub.Client.Get(ctx, client.ObjectKeyFromObject(job), job); err != nil {
				return err
			}
			name := workload.Name(v1alpha1.JobReference{Kind: "Job", Name: job.Name, UID: job.UID})
			if err := s.Hub.Client.Get(ctx, client.ObjectKey{Namespace: job.Namespace, Name: name}, w); err != nil {
				return err
			}
			if w.Pending() && (w.Status.Reason == "" || len(job.Status.Conditions) == 0) {
				return fmt.Errorf("%s has not been", job.Name)
			}
		}
		return nil
	})
}
