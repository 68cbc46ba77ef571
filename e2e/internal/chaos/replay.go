package chaos

import (
	"fmt"
	"math"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// A replay goes through every change in order, and so judges P3, P5, P6, P8 and P9 at each instant of a run.
type replay struct {
	origin string
	report *Report
	now    snapshot

	usage map[string]usage // by tenant
	// runs has, for a hub Job, the copies that have started.
	runs map[types.UID][]*run
	// assigned has the version at which each Workload's latest attempt began, and lostUntil the last at
	// which each worker was lost.
	assigned  map[types.UID]int64
	lostUntil map[string]int64
	// givenUp is the copies that fall under P5's exception: their worker was lost, and the user chose Requeue.
	givenUp sets.Set[types.UID]

	admissions, atLimit, starts, ends, deletions int

	room
	shares
}

type run struct {
	copy   types.UID
	worker string
	result v1alpha1.Result
}

func judgeChanges(changes []change, origin string, report *Report) {
	r := &replay{
		origin: origin, report: report, now: snapshot{}, usage: map[string]usage{}, runs: map[types.UID][]*run{},
		assigned: map[types.UID]int64{}, lostUntil: map[string]int64{}, givenUp: sets.New[types.UID](),
		room: room{
			shrunk: map[string]time.Time{}, began: map[types.UID]time.Time{}, roomless: sets.New[types.UID](), clearedUntil: map[string]map[types.UID]int64{},
		},
		shares: shares{held: map[string]int{}, specs: []spec{{roamer, math.MaxInt64}}, setAside: map[string]int64{}, borrowedUntil: map[string]int64{}},
	}
	for _, c := range changes {
		r.step(c)
	}
	report.judged(NeverOverLimit, r.atLimit, "admissions that filled a limit, of %d", r.admissions)
	report.judged(OneRun, r.starts, "starts of %d Jobs", len(r.runs))
	report.judged(OnlyOurGarbage, r.deletions, "deletions")
	report.judged(RealRoom, r.gangStarts, "starts of gangs, among %d on undisturbed workers", r.gpuStarts)
	report.judged(RealRoom, r.evictions, "evictions")
	report.judged(GuaranteesHold, r.atGPULimit, "admissions that filled a limit, of %d, of which %d borrowed", r.gpuAdmissions, r.borrowings)
	report.judged(GuaranteesHold, r.reclaims, "reclaims")
	report.judged(Recovery, r.ends, "ends of Jobs")
}

func (r *replay) fail(promise Promise, c change, format string, args ...any) {
	r.report.fail(promise, fmt.Errorf("%s (version %d) %s on %s: %w",
		c.Seen.Format(clock), c.Version, nameOf(c.Object), c.Cluster, fmt.Errorf(format, args...)))
}

func (r *replay) step(c change) {
	before := r.now[c.Object.GetUID()].Object
	r.now.apply(c)
	switch obj := c.Object.(type) {
	case *v1alpha1.RemoteCluster:
		if meta.IsStatusConditionFalse(obj.Status.Conditions, v1alpha1.RemoteClusterActive) {
			r.lostUntil[obj.Name] = math.MaxInt64
		} else {
			r.lostUntil[obj.Name] = min(r.lostUntil[obj.Name], c.Version)
		}
	case *v1alpha1.QueuedWorkload:
		if before, ok := before.(*v1alpha1.QueuedWorkload); ok {
			r.workloadChanged(c, before, obj)
		}
	case *v1alpha1.ClusterQueue:
		r.queueChanged(c, obj)
	case *v1alpha1.Cohort:
		r.poolChanged(c, obj.Status.SetAside)
	case *corev1.Node:
		r.nodeChanged(c, obj)
	case *corev1.Pod:
		if c.Cluster != hub {
			r.workersPodChanged(c, obj)
			return
		}
	case *corev1.ConfigMap:
		if c.Gone && !isDependency(c) {
			r.fail(OnlyOurGarbage, c, "the ConfigMap was deleted, although a config applies throughout")
		}
	case *batchv1.Job:
		before, _ := before.(*batchv1.Job)
		switch {
		case c.Cluster == hub:
			r.hubJobChanged(c, before, obj)
		case obj.Labels[v1alpha1.OriginLabel] == r.origin:
			r.copyChanged(c, before, obj)
		case c.Gone || obj.Generation > 1:
			r.fail(OnlyOurGarbage, c, "a Job that this hub did not make was changed or deleted")
		}
	}
	if t, ok := tenantOf(c.Object.GetNamespace()); ok {
		r.checkLimits(c, t)
	}
}

// checkLimits counts twice: by the fleet's own records, and by what really runs.
func (r *replay) checkLimits(c change, t tenant) {
	was, is := r.usage[t.name], r.now.usage(t.has, r.givenUp)
	r.usage[t.name] = is
	admitted, filled := false, false
	for _, m := range []struct {
		what           string
		was, is, limit int
	}{
		{"pods and admitted Workloads in its quota", was.pods + was.admitted, is.pods + is.admitted, t.quota},
		{"pods and running copies in its quota", was.pods + was.running, is.pods + is.running, t.quota},
		{"assigned Workloads in its queue", was.reserving, is.reserving, t.queue},
		{"running copies in its queue", was.running, is.running, t.queue},
	} {
		if m.limit == 0 || m.is <= m.was {
			continue
		}
		if admitted, filled = true, filled || m.is >= m.limit; m.is > m.limit {
			r.fail(NeverOverLimit, c, "that makes %d %s, whose limit is %d", m.is, m.what, m.limit)
		}
	}
	if admitted {
		r.admissions++
	}
	if filled {
		r.atLimit++
	}
}

func (r *replay) workloadChanged(c change, before, w *v1alpha1.QueuedWorkload) {
	if w.Status.Attempt != before.Status.Attempt {
		r.assigned[w.UID] = c.Version
		if a := w.Status.Assignment; a != nil {
			r.began[w.Spec.Job.UID] = a.Time.Time
		}
	}
	if t, ok := teamOf(w.Namespace); ok {
		r.teamsWorkloadChanged(c, t, before, w)
	}
	t, _ := tenantOf(w.Namespace)
	ended := before.Reserving() && (c.Gone || !w.Reserving())
	if a := before.Status.Assignment; ended && t.impatient && r.lostUntil[a.Cluster.Name] > r.assigned[w.UID] {
		r.givenUp.Insert(a.CopyUID)
	}
}

func (r *replay) hubJobChanged(c change, before, job *batchv1.Job) {
	if before == nil || finished(before) || !finished(job) {
		return
	}
	r.ends++
	for _, run := range r.runs[job.UID] {
		if run.result == result(job) {
			return
		}
	}
	if result(job) == v1alpha1.ResultFailed && r.overran(c, job) {
		return
	}
	promise, last := Recovery, job.Status.Conditions[len(job.Status.Conditions)-1]
	if _, waitsForGPUs := teamOf(job.Namespace); waitsForGPUs {
		promise = RealRoom
	}
	r.fail(promise, c, "the Job has %s (%s: %s), as no run of it did", result(job), last.Reason, last.Message)
}

func (r *replay) copyChanged(c change, before, job *batchv1.Job) {
	hubUID := types.UID(job.Labels[v1alpha1.JobUIDLabel])
	if !suspended(job) && (before == nil || suspended(before)) {
		r.checkStart(c, hubUID)
		r.countStart(c, job, hubUID)
		r.starts++
		r.runs[hubUID] = append(r.runs[hubUID], &run{copy: job.UID, worker: c.Cluster})
	}
	deleted := c.Gone || job.DeletionTimestamp != nil
	if deleted && (before == nil || before.DeletionTimestamp == nil) {
		r.deletions++
		if r.wanted(job, hubUID) {
			r.fail(OnlyOurGarbage, c, "the copy was deleted while the hub wanted it")
		}
	}
	// The status of a deleted copy tells of the deletion.
	for _, run := range r.runs[hubUID] {
		if run.copy == job.UID && run.result == "" && !deleted {
			run.result = result(job)
		}
	}
}

func (r *replay) checkStart(c change, hubUID types.UID) {
	if r.givenUp.Has(c.Object.GetUID()) {
		return
	}
	if job, ok := r.now[hubUID].Object.(*batchv1.Job); ok && finished(job) {
		r.fail(OneRun, c, "it started after the hub's Job had finished")
	}
	for _, earlier := range r.runs[hubUID] {
		switch _, exists := r.now[earlier.copy]; {
		case r.givenUp.Has(earlier.copy):
		case earlier.result != "":
			r.fail(OneRun, c, "it started after a run on %s had %s", earlier.worker, earlier.result)
		case exists:
			r.fail(OneRun, c, "it started while the Job still ran on %s", earlier.worker)
		}
	}
}

// wanted reports whether a copy is that of a live Job's present attempt, which nobody has asked to end.
func (r *replay) wanted(job *batchv1.Job, hubUID types.UID) bool {
	onHub, exists := r.now[hubUID].Object.(*batchv1.Job)
	w, queued := r.now[types.UID(job.Labels[v1alpha1.WorkloadUIDLabel])].Object.(*v1alpha1.QueuedWorkload)
	if !exists || !queued || onHub.DeletionTimestamp != nil || !w.Reserving() {
		return false
	}
	a := w.Status.Assignment
	return job.Labels[v1alpha1.AttemptLabel] == strconv.Itoa(int(w.Status.Attempt)) && a.Eviction == nil && (a.CopyUID == "" || a.CopyUID == job.UID)
}
