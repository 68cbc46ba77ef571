package chaos

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// shares is what a replay keeps to judge P9.
type shares struct {
	// held is the GPUs of each team's assigned Workloads.
	held map[string]int
	// specs is what the roamer's spec has been, the latest last.
	specs []spec
	// setAside has, by the resourceVersion of a Workload, the version at which room was first set aside for it.
	setAside map[string]int64
	// borrowedUntil is the last version at which each team held more than its quota.
	borrowedUntil map[string]int64

	gpuAdmissions, borrowings, atGPULimit, reclaims int
}

// A spec may be acted on until the fleet has acknowledged a later one.
type spec struct {
	team
	until int64
}

func (r *replay) queueChanged(c change, q *v1alpha1.ClusterQueue) {
	if q.Name == roamer.name {
		t := roamer
		if t.cohort, t.quota = q.Spec.Cohort, gpusIn(q.Spec.Flavors[0].Quota); t != r.specs[len(r.specs)-1].team {
			r.specs = append(r.specs, spec{t, math.MaxInt64})
		}
	}
	r.poolChanged(c, q.Status.SetAside)
}

func (r *replay) poolChanged(c change, entries []v1alpha1.AssignmentSetAside) {
	for _, entry := range entries {
		if _, known := r.setAside[entry.ResourceVersion]; !known {
			r.setAside[entry.ResourceVersion] = c.Version
		}
	}
	if r.now.roamerSettled() {
		for i := range r.specs[:len(r.specs)-1] {
			r.specs[i].until = min(r.specs[i].until, c.Version)
		}
	}
}

// roamerSettled reports whether the roamer's status, and every cohort's, has caught up with its spec.
func (s snapshot) roamerSettled() bool {
	return slices.ContainsFunc(on(s, hub, func(q *v1alpha1.ClusterQueue) bool { return q.Name == roamer.name }), func(q *v1alpha1.ClusterQueue) bool {
		for _, c := range on[*v1alpha1.Cohort](s, hub) {
			i := slices.IndexFunc(c.Status.Queues, func(m v1alpha1.CohortMember) bool { return m.Name == q.Name })
			if (i >= 0) != (c.Name == q.Spec.Cohort) || i >= 0 && c.Status.Queues[i].Generation != q.Generation {
				return false
			}
		}
		active := meta.FindStatusCondition(q.Status.Conditions, v1alpha1.QueueActive)
		return active != nil && active.ObservedGeneration == q.Generation && q.Status.Cohort == q.Spec.Cohort && q.Status.Move == nil
	})
}

// readings returns each way in which a decision at some version may have seen the teams. A new quota can
// take effect before a change of cohort that preceded it.
func (r *replay) readings(decided int64) (all [][]team) {
	inForce := slices.DeleteFunc(slices.Clone(r.specs), func(s spec) bool { return s.until < decided })
	for _, amounts := range inForce {
		for _, place := range inForce {
			t, reading := amounts.team, slices.Clone(teams)
			t.cohort = place.cohort
			reading[slices.Index(teams, roamer)] = t
			all = append(all, reading)
		}
	}
	return all
}

// spare returns how many more GPUs a team could hold under its own limit, and under its cohort's.
func (r *replay) spare(name string, reading []team) (own, shared int) {
	t := reading[slices.IndexFunc(reading, func(t team) bool { return t.name == name })]
	if t.cohort == "" {
		return t.quota - r.held[name], noLimit
	}
	if t.cohort == cohort {
		shared = cohortRoom
	}
	kept := func(t team) int { return max(0, t.quota-t.lending) }
	for _, member := range reading {
		if member.cohort == t.cohort {
			shared += member.quota - max(kept(member), r.held[member.name])
		}
	}
	if r.held[name] <= kept(t) {
		shared = noLimit
	}
	return t.quota + t.borrowing - r.held[name], shared
}

func heldBy(w *v1alpha1.QueuedWorkload) (total int) {
	if w.Reserving() {
		for _, set := range w.HeldPodSets() {
			total += int(set.Count) * gpusIn(set.Requests)
		}
	}
	return total
}

func (r *replay) teamsWorkloadChanged(c change, t team, before, w *v1alpha1.QueuedWorkload) {
	was, is := heldBy(before), heldBy(w)
	if c.Gone {
		is = 0
	}
	r.noteBorrowing(c)
	switch r.held[t.name] += is - was; {
	case is > was:
		r.checkAdmission(c, t, before)
	case is < was:
		r.checkRelease(c, before.Status.Assignment, is)
	}
	r.checkHold(c, t, w)

	a := w.Status.Assignment
	if !before.Reserving() || before.Status.Assignment.Eviction != nil || a == nil || a.Eviction == nil {
		return
	}
	switch a.Eviction.Reason {
	case v1alpha1.EvictionReclaimed:
		if r.reclaims++; r.borrowedUntil[t.name] < r.assigned[w.UID] {
			r.fail(GuaranteesHold, c, "it is reclaimed from a queue that has been within its quota ever since its admission")
		}
		r.checkEviction(c, w, a.Eviction)
	case v1alpha1.EvictionPreempted:
		r.checkEviction(c, w, a.Eviction)
	}
}

func (r *replay) noteBorrowing(c change) {
	for _, t := range slices.Concat(r.readings(c.Version)...) {
		if r.held[t.name] > t.quota {
			r.borrowedUntil[t.name] = c.Version
		}
	}
}

// checkAdmission goes by the limits of the time when the room was set aside.
func (r *replay) checkAdmission(c change, t team, before *v1alpha1.QueuedWorkload) {
	decided, found := r.setAside[before.ResourceVersion]
	if !found {
		decided = c.Version
	}
	own, shared := math.MinInt, math.MinInt
	for _, reading := range r.readings(decided) {
		o, s := r.spare(t.name, reading)
		own, shared = max(own, o), max(shared, s)
	}
	if r.gpuAdmissions++; r.held[t.name] > t.quota {
		r.borrowings++
	}
	switch {
	case own < 0:
		r.fail(GuaranteesHold, c, "%w: that makes %d GPUs in its queue, which is %d too many", errPastLimit, r.held[t.name], -own)
	case shared < 0:
		r.fail(GuaranteesHold, c, "%w: that takes %d more GPUs than its cohort has to lend: the queues hold %v", errPastLimit, -shared, r.held)
	case min(own, shared) == 0:
		r.atGPULimit++
	}
}

// checkRelease makes the fleet's own count stand for what really runs.
func (r *replay) checkRelease(c change, a *v1alpha1.Assignment, left int) {
	running := 0
	for _, pod := range on(r.now, a.Cluster.Name, holdsRoom, func(pod *corev1.Pod) bool { return a.CopyUID != "" && copyOf(pod) == a.CopyUID }) {
		running += gpusOf(pod)
	}
	if running > left {
		r.fail(GuaranteesHold, c, "it holds %d GPUs in its queue, and its pods still have %d", left, running)
	}
}
