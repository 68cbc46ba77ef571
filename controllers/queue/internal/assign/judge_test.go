package assign

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// The judges do their own sums, from what the hub really holds.

// taken returns the cpu that a queue's Jobs have in a flavor, or may yet be given by an entry, whatever their labels.
func (w *world) taken(queue, flavor string) (cpu int64) {
	for _, job := range w.workloads.now() {
		sets := w.promised[[2]string{job.Name, job.ResourceVersion}].PodSets
		if job.Reserving() {
			sets = job.Status.Assignment.PodSets
		}
		if job.Spec.ClusterQueue == queue && len(sets) > 0 && sets[0].Flavor == flavor {
			cpu += costOf(job)
		}
	}
	return cpu
}

// limits returns a queue's quota in a flavor, the part that it never lends, and the most that it may use.
func limits(q *v1alpha1.ClusterQueue, flavor string) (quota, kept, most int64) {
	f := q.Spec.Flavors[slices.Index(flavorNames, flavor)]
	quota, most = cpuOf(f.Quota), 1000
	if _, limited := f.LendingLimit[corev1.ResourceCPU]; limited {
		kept = max(0, quota-cpuOf(f.LendingLimit))
	}
	if _, limited := f.BorrowingLimit[corev1.ResourceCPU]; limited {
		most = quota + cpuOf(f.BorrowingLimit)
	}
	return quota, kept, most
}

// spare returns how much more a queue may take in a flavor, in a pool of the given queues. It is negative past a limit.
func (w *world) spare(q *v1alpha1.ClusterQueue, pool []*v1alpha1.ClusterQueue, flavor string) int64 {
	var shared int64
	for _, member := range pool {
		quota, kept, _ := limits(member, flavor)
		if shared += quota - kept; member.Name != q.Name {
			shared -= max(0, w.taken(member.Name, flavor)-kept)
		}
	}
	_, kept, most := limits(q, flavor)
	return min(most, kept+max(0, shared)) - w.taken(q.Name, flavor)
}

// judgeEntries checks each new entry of a ledger, which is where room is promised. cohort is nil for a lone queue's.
func (w *world) judgeEntries(entries []v1alpha1.AssignmentSetAside, cohort *v1alpha1.Cohort) {
	for _, entry := range entries {
		key, job := [2]string{entry.Name, entry.ResourceVersion}, w.workloads.now()[entry.Name]
		if _, known := w.promised[key]; known || job == nil || job.ResourceVersion != entry.ResourceVersion {
			continue
		}
		w.promised[key] = entry
		q := w.queues.now()[job.Spec.ClusterQueue]
		if q == nil || len(q.Finalizers) == 0 || q.Status.Cohort != job.Spec.Cohort {
			w.fail("%s got room from the pool %s, which its queue is not in", job.Name, poolOf(job))
			return
		}
		pool := []*v1alpha1.ClusterQueue{q}
		if cohort != nil {
			pool = w.membersOf(cohort)
			q = w.generation(q.Name, cohort)
		}
		if flavor := entry.PodSets[0].Flavor; q == nil || w.spare(q, pool, flavor) < 0 {
			w.fail("%s passes a limit of the pool %s in flavor %s", job.Name, poolOf(job), flavor)
		}
	}
}

func (w *world) membersOf(cohort *v1alpha1.Cohort) (pool []*v1alpha1.ClusterQueue) {
	for _, m := range cohort.Status.Queues {
		if q := w.generation(m.Name, cohort); q != nil {
			pool = append(pool, q)
		}
	}
	return pool
}

// generation returns a queue as a cohort's ledger has it, or nil if that is closed to it.
func (w *world) generation(name string, cohort *v1alpha1.Cohort) *v1alpha1.ClusterQueue {
	for _, m := range cohort.Status.Queues {
		for _, state := range slices.Backward(w.queues) {
			if q := state[name]; m.Name == name && !m.Leaving && q != nil && q.Generation == m.Generation {
				return q
			}
		}
	}
	return nil
}

func (w *world) judgeWrite(stored, sent *wl) {
	switch before, after := stored.Status.Assignment, sent.Status.Assignment; {
	case before == nil && after != nil:
		w.assigned++
		if _, promised := w.promised[[2]string{stored.Name, stored.ResourceVersion}]; !promised || !stored.Pending() || sent.Status.Attempt != stored.Status.Attempt+1 {
			w.fail("%s was assigned out of turn: %+v", sent.Name, sent.Status)
		}
	case before != nil && before.Eviction == nil && after.Eviction != nil:
		w.evicted++
		q := w.queues.now()[stored.Spec.ClusterQueue]
		// With two owners, either may judge by a view that has just become false.
		if quota, _, _ := limits(q, before.PodSets[0].Flavor); !w.faulty && after.Eviction.Reason == v1alpha1.EvictionReclaimed && w.taken(q.Name, before.PodSets[0].Flavor) <= quota {
			w.fail("%s was reclaimed from a queue that is within its quota", sent.Name)
		}
	}
}

// judgeRest checks a world in which nothing more happens: no Job waits that fits, or that is within its queue's quota.
func (w *world) judgeRest() {
	for _, q := range w.queues.now() {
		pool := []*v1alpha1.ClusterQueue{q}
		if q.Spec.Cohort != "" {
			pool = w.membersOf(w.cohorts.now()[q.Spec.Cohort])
		}
		var reserving int32
		for _, job := range w.workloads.now() {
			if job.Spec.ClusterQueue == q.Name && job.Reserving() {
				reserving++
			}
			for _, flavor := range flavorNames {
				quota, _, _ := limits(q, flavor)
				if job.Spec.ClusterQueue == q.Name && job.Pending() && q.DeletionTimestamp == nil &&
					costOf(job) <= max(w.spare(q, pool, flavor), quota-w.taken(q.Name, flavor)) {
					w.fail("%s waits for cpu %d, with %d of %d taken in flavor %s", job.Name, costOf(job), w.taken(q.Name, flavor), quota, flavor)
				}
			}
		}
		moved := q.Status.Cohort == q.Spec.Cohort || q.DeletionTimestamp != nil
		if !moved || q.Status.Move != nil || len(q.Status.SetAside) > 0 || q.Status.ReservingWorkloads != reserving {
			w.fail("%d Workloads of %s reserve, and it wants the cohort %q, but its status is %+v", reserving, q.Name, q.Spec.Cohort, q.Status)
		}
	}
}
