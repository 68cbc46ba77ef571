package bench

import (
	"context"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// BenchmarkDispatch times Jobs from their creation on the hub until a worker has them unsuspended.
func BenchmarkDispatch(b *testing.B) {
	opts, jobs := siteOptions{namespaces: 3, slots: ample}, sized(300)
	var floor, peer, peersLone float64
	b.Run("floor", func(b *testing.B) {
		s := newSite(b, startBare(b, opts.clusters()))
		s.enqueue = func(job *batchv1.Job) { job.Spec.ManagedBy = new(v1alpha1.Dispatcher) }
		s.addNamespaces(b, opts.namespaces)
		each(b, loneJobs, func(ctx context.Context, i int) error { return s.dispatchByHand(ctx, s.job("first", i), i) })
		floor = s.burst(b, jobs, s.dispatchByHand)
	})
	b.Run("multikueue", func(b *testing.B) {
		s := startKueue(b, opts, 0)
		peersLone, peer = s.lone(b), s.burst(b, jobs, s.create)
	})
	b.Run("shardfleet", func(b *testing.B) {
		s := startShardfleet(b, opts)
		compare(b, s.lone(b), peersLone, "lone-of-peer")
		rate := s.burst(b, jobs, s.create)
		compare(b, rate, peer, "x-peer")
		compare(b, rate, floor, "of-floor")
	})
}

const (
	loneJobs = 11
	// loneGap lets all that a Job has caused come to rest, and the peer's rate limit recover.
	loneGap = 1500 * time.Millisecond
)

// lone returns the median milliseconds of a Job that has the system to itself.
func (s *site) lone(b *testing.B) float64 {
	s.warmUp(b)
	var took []time.Duration
	for i := range loneJobs {
		time.Sleep(loneGap)
		d, err := s.run(b.Context(), s.job("lone", i))
		must(b, err)
		took = append(took, d)
	}
	slices.Sort(took)
	median := 1000 * took[loneJobs/2].Seconds()
	b.ReportMetric(median, "lone-ms")
	return median
}

func (s *site) create(ctx context.Context, job *batchv1.Job, _ int) error {
	return s.Hub.Client.Create(ctx, job)
}

// burst returns Jobs a second. The costs that it reports run on until the system has come to rest.
func (s *site) burst(b *testing.B, jobs int, submit func(context.Context, *batchv1.Job, int) error) float64 {
	var servers []*process.Process
	for _, cluster := range s.Clusters() {
		servers = append(servers, cluster.APIServer)
	}
	awaitQuiet(b, s.Env, afterthought)
	written, _ := writes(b, s.Env)
	profileCPU(b, s.Env, 5*time.Second)
	cpu, serverCPU, began := cpuSeconds(b, s.controllers...), cpuSeconds(b, servers...), time.Now()

	each(b, jobs, func(ctx context.Context, i int) error { return submit(ctx, s.job("burst", i), i) })
	var last time.Duration
	for i := range jobs {
		at, err := s.started.of(b.Context(), client.ObjectKeyFromObject(s.job("burst", i)))
		must(b, err)
		last = max(last, at.Sub(began))
	}
	awaitQuiet(b, s.Env, afterthought)

	all, _ := writes(b, s.Env)
	n := float64(jobs)
	b.ReportMetric(n/last.Seconds(), "jobs/s")
	b.ReportMetric((all-written)/n, "writes/job")
	b.ReportMetric(1000*(cpuSeconds(b, s.controllers...)-cpu)/n, "cpu-ms/job")
	b.ReportMetric(1000*(cpuSeconds(b, servers...)-serverCPU)/n, "server-cpu-ms/job")
	return n / last.Seconds()
}

// dispatchByHand makes the seven writes of a Job's path, with objects that are no larger than the fleet's.
func (s *site) dispatchByHand(ctx context.Context, job *batchv1.Job, i int) error {
	hub, worker := s.Hub.Client, s.Workers[i%workers]
	remote := &batchv1.Job{ObjectMeta: job.ObjectMeta, Spec: batchv1.JobSpec{Suspend: new(true), Template: *job.Spec.Template.DeepCopy()}}
	w, usage := &v1alpha1.QueuedWorkload{ObjectMeta: job.ObjectMeta}, podSpec().Containers[0].Resources.Requests
	for _, write := range []func() error{
		func() error { return hub.Create(ctx, job) },
		func() error {
			w.Spec = v1alpha1.QueuedWorkloadSpec{
				Job:        v1alpha1.JobReference{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.UID},
				LocalQueue: queue, ClusterQueue: queue, Created: job.CreationTimestamp, SpecHash: "0",
				PodSets: []v1alpha1.PodSet{{Name: "main", Count: 1, Requests: usage, Template: corev1.PodTemplateSpec{Spec: podSpec()}}},
			}
			return hub.Create(ctx, w)
		},
		func() error {
			w.Status.Attempt, w.Status.Assignment = 1, &v1alpha1.Assignment{
				Time: job.CreationTimestamp, Cluster: &v1alpha1.ClusterReference{Name: worker.Name, UID: job.UID},
				PodSets: []v1alpha1.PodSetAssignment{{Name: "main", Flavor: "default", Usage: usage}},
			}
			control.Untrack(w)
			return hub.Update(ctx, w)
		},
		func() error { w.Status.Assignment.Charged = true; return hub.Update(ctx, w) },
		func() error { return worker.Client.Create(ctx, remote) },
		func() error { w.Status.Assignment.CopyUID = remote.UID; return hub.Update(ctx, w) },
		func() error {
			return worker.Client.Patch(ctx, remote, controlplane.MergePatch(`{"spec": {"suspend": false}}`))
		},
	} {
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}
