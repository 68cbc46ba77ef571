package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

const (
	// keptJobs is how many finished Jobs a tenant leaves on the hub, so that retention has work to do.
	keptJobs = 12
	// firstBurst is the setting from which config changes count up.
	firstBurst = 200
)

// A user makes at most one write a step. It goes by what the watches show, so the next step makes up
// for one that a fault refused, and the number of objects stays bounded however long a run is.
type user struct {
	*rig
	random *rand.Rand
	step   int
}

// startLoad has users act once a tick, and waits until every tenant has had a Job run.
func (r *rig) startLoad(ctx context.Context, seed uint64, tick time.Duration) (stop func(), err error) {
	var running sync.WaitGroup
	var refusal atomic.Pointer[error]
	stopped, streams := make(chan struct{}), uint64(0)
	start := func(every time.Duration, act func(u *user, s snapshot) error) {
		streams++
		u := &user{rig: r, random: rand.New(rand.NewPCG(seed, streams))}
		running.Go(func() {
			for ; notify.Sleep(stopped, every); u.step++ {
				if err := r.onHub(func() error { return act(u, r.now()) }); err != nil {
					refusal.Store(&err)
				}
			}
		})
	}
	for _, t := range tenants {
		if t == recycler {
			start(tick, func(u *user, s snapshot) error { return u.recycle(ctx, s) })
			continue
		}
		start(tick, func(u *user, s snapshot) error { return u.churnPods(ctx, s, t) })
		start(tick, func(u *user, s snapshot) error { return u.submitJobs(ctx, s, t) })
	}
	for _, t := range teams {
		start(2*tick, func(u *user, s snapshot) error { return u.submitGPUJobs(ctx, s, t) })
	}
	start(8*tick, func(u *user, _ snapshot) error {
		return r.Hub.Client.Patch(ctx, tuning(), controlplane.MergePatch(`{"spec": {"config": {"burst": %d}}}`, firstBurst+1+u.step%1000))
	})
	start(8*tick, func(u *user, _ snapshot) error {
		orphan := newBystander(orphanName, map[string]string{v1alpha1.OriginLabel: r.origin})
		return client.IgnoreAlreadyExists(r.Workers[u.step%workers].Client.Create(ctx, orphan))
	})

	stop = sync.OnceFunc(func() { close(stopped); running.Wait() })
	return stop, r.await(ctx, "work to start", func(s snapshot) error {
		for _, t := range tenants {
			// Jobs are so short that those of all tenants may never be seen running at once.
			if s.usage(t.has, nil).running+len(on(s, hub, t.ownsJob, succeeded)) == 0 {
				return fmt.Errorf("no Job of %s has run; the last error of a user was %v", t.name, ptr.Deref(refusal.Load(), nil)) //nolint:errorlint // It may be nil.
			}
		}
		return nil
	})
}

func (u *user) oneIn(n int) bool { return u.random.IntN(n) == 0 }

func (r *rig) remove(ctx context.Context, obj client.Object) error {
	return client.IgnoreNotFound(r.Hub.Client.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

func (r *rig) setSuspended(ctx context.Context, job *batchv1.Job, suspend bool) error {
	return r.Hub.Client.Patch(ctx, job.DeepCopy(), controlplane.MergePatch(`{"spec": {"suspend": %t}}`, suspend))
}

// churnPods replaces a pod, which is mostly the one that has run longest, with one somewhere else.
func (u *user) churnPods(ctx context.Context, s snapshot, t tenant) error {
	pods := on(s, hub, t.ownsPod)
	oldest := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return !gated(pod) })
	switch {
	case len(pods) < t.pods:
		return u.Hub.Client.Create(ctx, newPod(t.namespace(u.random.IntN(t.namespaces)), fmt.Sprint("pod-", u.step), u.random.IntN(priorities)))
	case u.oneIn(6):
		return u.remove(ctx, pods[u.random.IntN(len(pods))])
	case oldest >= 0:
		return u.remove(ctx, pods[oldest])
	}
	return nil
}

// submitJobs keeps a backlog whose order changes with most arrivals, and now and then changes its mind.
func (u *user) submitJobs(ctx context.Context, s snapshot, t tenant) error {
	open, done, held := on(s, hub, t.ownsJob, unfinished), on(s, hub, t.ownsJob, finished), on(s, hub, t.ownsJob, unfinished, suspended)
	switch {
	case len(done) > keptJobs:
		return u.remove(ctx, done[0])
	case len(open) < t.jobs:
		job := newJob(t.namespace(u.random.IntN(t.namespaces)), fmt.Sprint("job-", u.step), u.random.IntN(priorities))
		if u.step%2 == 0 {
			dependent(job)
		}
		if u.oneIn(8) {
			job.Spec.ActiveDeadlineSeconds = new(int64(1))
		} else {
			lasting(time.Duration(200+u.random.IntN(1500))*time.Millisecond, job)
		}
		return u.Hub.Client.Create(ctx, job)
	case len(held) > 0 && u.oneIn(4):
		return u.setSuspended(ctx, held[0], false)
	case u.oneIn(16):
		return u.setSuspended(ctx, open[u.random.IntN(len(open))], true)
	case u.oneIn(15):
		return u.remove(ctx, open[u.random.IntN(len(open))])
	}
	return nil
}

// submitGPUJobs keeps a few Jobs open, of which some are gangs, some urgent, and some may backfill. The lender
// now and then has none, so that its room is lent.
func (u *user) submitGPUJobs(ctx context.Context, s snapshot, t team) error {
	open, done := on(s, hub, t.ownsJob, unfinished), on(s, hub, t.ownsJob, finished)
	switch {
	case len(done) > 2:
		return u.remove(ctx, done[0])
	case len(open) >= 3, t == lender && u.step/12%2 == 0:
		return nil
	}
	shapes := []shape{{1, 1}, {1, 1}, {1, 2}, {2, 1}, {2, 2}}
	job := lasting(time.Duration(1000+u.random.IntN(3000))*time.Millisecond, t.job(fmt.Sprint("job-", u.step), shapes[u.random.IntN(len(shapes))]))
	if u.oneIn(4) {
		job.Labels[v1alpha1.PriorityLabel] = urgent
	}
	if u.oneIn(2) {
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, v1alpha1.MaxRunTimeAnnotation, fmt.Sprint(6+u.random.IntN(20), "s"))
	}
	return u.Hub.Client.Create(ctx, job)
}

// recycle keeps each name on one worker, where a late deletion will find it again.
func (u *user) recycle(ctx context.Context, s snapshot) error {
	i := u.step % recycler.jobs
	name := fmt.Sprint("job-", i)
	switch jobs := on(s, hub, recycler.ownsJob, func(job *batchv1.Job) bool { return job.Name == name }); {
	case len(jobs) == 0:
		return u.Hub.Client.Create(ctx, pinned(fleet.WorkerName(i%workers), dependent(newJob(recycler.namespace(0), name, 0))))
	case finished(jobs[0]), jobs[0].Status.Active > 0 && u.oneIn(3):
		return u.remove(ctx, jobs[0])
	}
	return nil
}
