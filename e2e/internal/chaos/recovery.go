package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// judgeRecovery takes a fleet whose faults and load have stopped through what it must do in the end.
// Each stage builds on the last, so the first to fail is the last to run.
func (r *rig) judgeRecovery(ctx context.Context) {
	shows := func(check func(snapshot) error) func(context.Context, string) error {
		return func(ctx context.Context, what string) error { return r.await(ctx, what, check) }
	}
	for _, stage := range []struct {
		promise Promise
		what    string
		reach   func(ctx context.Context, what string) error
	}{
		{Harness, "late writes to land", shows(r.writesLanded)},
		{OneOwner, "every partition to have a live owner", shows(r.everyPartitionOwned)},
		// These come before any new write, which would wake a controller that had missed its cue.
		{Recovery, "workers to be active and have the last config", shows(r.workersCurrent)},
		{GuaranteesHold, "a queue to be back in its cohort", shows(roamerIsHome)},
		{NoIdleCapacity, "waiting work to take the room that is free", shows(noIdleRoom)},
		{Recovery, "totals to equal a recount", shows(totalsAreRight)},
		{Recovery, "every Job to end", r.drain},
		{Recovery, "workers to hold nothing past its retention", shows(r.workersEmpty)},
		{Recovery, "workers to hold no dependency", shows(r.noDependencyLeft)},
		{Recovery, "totals to fall to zero", shows(totalsAreRight)},
		{NoIdleCapacity, "new work to fill every limit", r.fill},
		{RealRoom, "new Jobs to take every usable GPU", r.fillGPUs},
		{GuaranteesHold, "a lender's gang to get its room back", r.reclaim},
		{GuaranteesHold, "a gang to start despite later Jobs", r.outlastSmallJobs},
		{Recovery, "totals at the limits to equal a recount", shows(totalsAreRight)},
		{FaultsStayLocal, "a Job to pass a hung worker and a bad Job on its replica", r.passHungWorker},
	} {
		if err := stage.reach(ctx, stage.what); err != nil {
			r.report.fail(stage.promise, err)
			return
		}
		r.report.reached(stage.promise, stage.what)
	}
}

func (r *rig) writesLanded(snapshot) error {
	if slices.ContainsFunc(r.fronts(), func(f *proxy.Front) bool { return f.UnfinishedWrites() > 0 }) {
		return errors.New("some are still held")
	}
	return nil
}

// everyPartitionOwned does not ask that every replica own some, since one that kept dying is held back.
func (r *rig) everyPartitionOwned(s snapshot) error {
	var all partition.Set
	for _, entry := range s.shardMap().Shards {
		owned, err := partition.Parse(string(entry.Owned))
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(r.Running(), func(replica *fleet.Replica) bool { return replica.Name == entry.Name }) {
			return fmt.Errorf("the ShardMap lists %s, which does not run", entry.Name)
		}
		all = all.Union(owned)
	}
	if all.Len() != partition.Count {
		return fmt.Errorf("%d of %d are owned", all.Len(), partition.Count)
	}
	return nil
}

func active(c *v1alpha1.RemoteCluster) bool {
	return meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.RemoteClusterActive)
}

func (r *rig) workersCurrent(s snapshot) error {
	if n := len(on(s, hub, active)); n != workers {
		return fmt.Errorf("%d of %d are active", n, workers)
	}
	want := on[*v1alpha1.ClusterTuning](s, hub)[0].Spec.Config
	for _, worker := range r.Workers {
		var got v1alpha1.ClusterTuningConfig
		for _, delivered := range on(s, worker.Name, func(m *corev1.ConfigMap) bool { return m.Name == v1alpha1.ClusterTuningType }) {
			if err := json.Unmarshal([]byte(delivered.Data["config.json"]), &got); err != nil {
				return err
			}
		}
		if !equality.Semantic.DeepEqual(got, want) {
			return fmt.Errorf("%s has %+v, want %+v", worker.Name, got, want)
		}
	}
	return nil
}

func noIdleRoom(s snapshot) error {
	for _, t := range tenants {
		u := s.usage(t.has, nil)
		if roomInQuota := t.quota == 0 || u.pods+u.running < t.quota; roomInQuota && (u.gatedPods > 0 || u.jobs > u.running && u.running < t.queue) {
			return fmt.Errorf("%s has a quota of %d, a queue of %d, and %+v", t.name, t.quota, t.queue, u)
		}
	}
	return nil
}

// totalsAreRight holds each status against the pods, Jobs and copies themselves.
func totalsAreRight(s snapshot) error {
	var errs []error
	quota := func(obj client.Object, selected func(string) bool, used corev1.ResourceList, waiting int32) {
		u, cpu := s.usage(selected, nil), used[corev1.ResourceRequestsCPU]
		// A Job that waits for the quota counts as its one pod.
		parked := len(on(s, hub, func(w *v1alpha1.QueuedWorkload) bool {
			return selected(w.Namespace) && w.Pending() && w.Status.QuotaWait != nil
		}))
		if cpu.MilliValue() != int64(u.pods+u.running)*1000 || int(waiting) != u.gatedPods+parked {
			errs = append(errs, fmt.Errorf("%T %s has %s CPUs used and %d pods waiting, and a recount %+v with %d Jobs waiting for it",
				obj, nameOf(obj), &cpu, waiting, u, parked))
		}
	}
	queue := func(obj client.Object, selected func(string) bool, got v1alpha1.QueueTotals) {
		if u := s.usage(selected, nil); int(got.ReservingWorkloads) != u.running || int(got.AdmittedWorkloads) != u.running || int(got.PendingWorkloads) != u.jobs-u.running {
			errs = append(errs, fmt.Errorf("%T %s has %+v, and a recount %+v", obj, nameOf(obj), got, u))
		}
	}
	only := func(name string) func(string) bool { return func(namespace string) bool { return namespace == name } }
	for _, q := range on[*v1alpha1.ClusterQuota](s, hub) {
		quota(q, tenant{name: q.Name}.has, q.Status.Used, q.Status.WaitingPods)
	}
	for _, share := range on[*v1alpha1.QuotaShare](s, hub) {
		quota(share, only(share.Namespace), share.Status.Used, share.Status.WaitingPods)
	}
	for _, q := range on[*v1alpha1.ClusterQueue](s, hub) {
		queue(q, tenant{name: q.Name}.has, q.Status.QueueTotals)
	}
	for _, q := range on[*v1alpha1.LocalQueue](s, hub) {
		queue(q, only(q.Namespace), q.Status.QueueTotals)
	}
	return errors.Join(errs...)
}

// drain takes away whatever would run or wait for ever.
func (r *rig) drain(ctx context.Context, what string) error {
	return r.await(ctx, what, func(s snapshot) error {
		var errs []error
		for _, pod := range on[*corev1.Pod](s, hub) {
			errs = append(errs, r.remove(ctx, pod), fmt.Errorf("the pod %s is left", nameOf(pod)))
		}
		for _, job := range on(s, hub, unfinished) {
			switch {
			case endless(job):
				errs = append(errs, r.remove(ctx, job))
			case suspended(job):
				errs = append(errs, r.setSuspended(ctx, job, false))
			}
			errs = append(errs, fmt.Errorf("the Job %s has not ended", nameOf(job)))
		}
		return errors.Join(errs...)
	})
}

func (r *rig) workersEmpty(s snapshot) error {
	for _, worker := range r.Workers {
		for _, job := range on(s, worker.Name, func(job *batchv1.Job) bool { return job.Labels[v1alpha1.OriginLabel] == r.origin }) {
			return fmt.Errorf("%s has the Job %s", worker.Name, nameOf(job))
		}
		for _, pod := range on(s, worker.Name, func(pod *corev1.Pod) bool { return pod.Namespace != bystanders }) {
			return fmt.Errorf("%s has the pod %s", worker.Name, nameOf(pod))
		}
	}
	for _, w := range on[*v1alpha1.QueuedWorkload](s, hub) {
		if _, hasJob := s[w.Spec.Job.UID]; !hasJob || w.Status.Assignment != nil {
			return fmt.Errorf("the Workload %s is left, with the assignment %+v", nameOf(w), w.Status.Assignment)
		}
	}
	return nil
}

// submit tries until the hub takes an object, since a webhook call fails if its replica has just gone.
func (r *rig) submit(ctx context.Context, obj client.Object) error {
	return fleettest.Patiently(ctx, "the hub to take "+nameOf(obj), func(ctx context.Context) error {
		return client.IgnoreAlreadyExists(r.Hub.Client.Create(ctx, obj))
	})
}

// fill shows that no room has leaked, by asking for one more than fits. All the pods go in one
// namespace, so that whatever the others were granted has to come back.
func (r *rig) fill(ctx context.Context, what string) error {
	limited := slices.DeleteFunc(slices.Clone(tenants), func(t tenant) bool { return t.quota == 0 })
	reach := func(want func(tenant) usage, object func(t tenant, i int) client.Object, count func(tenant) int) error {
		for _, t := range limited {
			for i := range count(t) + 1 {
				if err := r.submit(ctx, object(t, i)); err != nil {
					return err
				}
			}
		}
		return r.await(ctx, what, func(s snapshot) error {
			for _, t := range limited {
				if got := s.usage(t.has, nil); got != want(t) {
					return fmt.Errorf("%s has %+v, want %+v", t.name, got, want(t))
				}
			}
			return nil
		})
	}
	fullQueue := func(t tenant) usage {
		return usage{jobs: t.queue + 1, reserving: t.queue, admitted: t.queue, running: t.queue}
	}
	fullQuota := func(t tenant) usage {
		u := fullQueue(t)
		u.pods, u.gatedPods = t.quota-t.queue, 1
		return u
	}
	job := func(t tenant, i int) client.Object { return newJob(t.namespace(i), fmt.Sprint("filler-", i), 0) }
	pod := func(t tenant, i int) client.Object { return newPod(t.namespace(0), fmt.Sprint("filler-", i), 0) }
	if err := reach(fullQueue, job, func(t tenant) int { return t.queue }); err != nil {
		return err
	}
	return reach(fullQuota, pod, func(t tenant) int { return t.quota - t.queue })
}

// passHungWorker leaves one replica to own everything, and stops its probes so that it goes on waiting
// for a worker that hangs. A Job for the other worker must finish meanwhile.
func (r *rig) passHungWorker(ctx context.Context, what string) error {
	var stopping sync.WaitGroup
	for _, s := range r.seats[1:] {
		stopping.Go(func() { r.replicas.stop(ctx, s.replica) })
	}
	stopping.Wait()
	rarely := tuning()
	if err := r.Hub.Client.Patch(ctx, rarely, controlplane.MergePatch(`{"spec": {"config": {"probeInterval": "1h"}}}`)); err != nil {
		return err
	}
	if err := r.await(ctx, "one replica to own and tune both workers", func(s snapshot) error {
		if on[*v1alpha1.ClusterTuning](s, hub)[0].Generation != rarely.Generation {
			return errors.New("the watch is behind")
		}
		return errors.Join(r.everyPartitionOwned(s), r.workersCurrent(s))
	}); err != nil {
		return err
	}

	defer r.workerFronts[0].Inject(proxy.Fault{Hang: true})()
	namespace := recycler.namespace(0)
	bad, stuck := newJob(namespace, "bad", priorities), pinned(fleet.WorkerName(0), newJob(namespace, "stuck", 0))
	free := pinned(fleet.WorkerName(1), lasting(time.Millisecond, newJob(namespace, "free", 0)))
	if err := errors.Join(r.submit(ctx, bad), r.submit(ctx, stuck)); err != nil {
		return err
	}
	waitsForWorker := func(s snapshot) error {
		if len(on(s, hub, func(w *v1alpha1.QueuedWorkload) bool { return w.Spec.Job.Name == stuck.Name && w.Admitted() })) == 0 {
			return errors.New("no Job is waiting for the hung worker")
		}
		return nil
	}
	if err := r.await(ctx, "a Job to be placed on the hung worker", waitsForWorker); err != nil {
		return err
	}
	if err := r.submit(ctx, free); err != nil {
		return err
	}
	return r.await(ctx, what, func(s snapshot) error {
		if len(on(s, hub, finished, func(job *batchv1.Job) bool { return job.Name == free.Name })) == 0 {
			return errors.New("it has not finished")
		}
		return waitsForWorker(s)
	})
}
