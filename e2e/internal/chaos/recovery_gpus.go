package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// holdAfter is short enough for room to be held during the faults too.
const holdAfter = 2 * time.Second

// placed counts the GPUs that a team's pods have on all workers, for Jobs whose names have a prefix.
func (s snapshot) placed(t team, prefix string) (total int) {
	for _, c := range s {
		if pod, ok := c.Object.(*corev1.Pod); ok && pod.Namespace == t.namespace() && strings.HasPrefix(pod.Name, prefix) && holdsRoom(pod) {
			total += gpusOf(pod)
		}
	}
	return total
}

func (s snapshot) expectPlaced(t team, prefix string, want int) error {
	if got := s.placed(t, prefix); got != want {
		return fmt.Errorf("%s has %d GPUs for the Jobs %s*, want %d", t.name, got, prefix, want)
	}
	return nil
}

func roamerIsHome(s snapshot) error {
	if !s.roamerSettled() {
		return errors.New("its status, or a cohort's, is behind its spec")
	}
	return nil
}

// fillGPUs has two teams ask for more than their limits, which together are exactly what the workers have.
func (r *rig) fillGPUs(ctx context.Context, what string) error {
	const each = usableGPUs / 2
	for i := range each + 1 {
		for _, t := range []team{borrower, loner} {
			if err := r.submit(ctx, t.job(fmt.Sprint("filler-", i), shape{1, 1})); err != nil {
				return err
			}
		}
	}
	return r.await(ctx, what, func(s snapshot) error {
		return errors.Join(s.expectPlaced(borrower, "filler", each), s.expectPlaced(loner, "filler", each))
	})
}

// reclaim needs three GPUs on one worker. The borrower's five are on two, and never end by themselves.
func (r *rig) reclaim(ctx context.Context, what string) error {
	if err := r.submit(ctx, lender.job("owed", shape{3, 1})); err != nil {
		return err
	}
	if err := r.await(ctx, what, func(s snapshot) error {
		return errors.Join(s.expectPlaced(lender, "owed", 3), s.expectPlaced(borrower, "filler", usableGPUs/2-3))
	}); err != nil {
		return err
	}
	var errs []error
	for _, job := range on(r.now(), hub, unfinished, func(job *batchv1.Job) bool { return lender.ownsJob(job) || borrower.ownsJob(job) }) {
		errs = append(errs, r.remove(ctx, job))
	}
	return errors.Join(errs...)
}

// outlastSmallJobs puts a gang in the loner's full queue, and then ends one small Job at a time, while a later
// one is always ready to take its room.
func (r *rig) outlastSmallJobs(ctx context.Context, what string) error {
	if err := r.submit(ctx, loner.job("gang", shape{2, gpusPerNode})); err != nil {
		return err
	}
	small := func(w *v1alpha1.QueuedWorkload) bool {
		return w.Namespace == loner.namespace() && w.Spec.Job.Name != "gang"
	}
	arrivals, next := 0, time.Now().Add(holdAfter)
	return r.await(ctx, what, func(s snapshot) error {
		running := on(s, hub, small, (*v1alpha1.QueuedWorkload).Reserving)
		waits := s.expectPlaced(loner, "gang", 2*gpusPerNode)
		switch {
		case waits == nil:
		case len(on(s, hub, small, (*v1alpha1.QueuedWorkload).Pending)) < 2:
			arrivals++
			return errors.Join(waits, r.Hub.Client.Create(ctx, loner.job(fmt.Sprint("later-", arrivals), shape{1, 1})))
		case len(running) > 0 && time.Now().After(next):
			if job, exists := s[running[0].Spec.Job.UID]; exists {
				next = time.Now().Add(holdAfter / 4)
				return errors.Join(waits, r.remove(ctx, job.Object))
			}
		}
		return waits
	})
}
