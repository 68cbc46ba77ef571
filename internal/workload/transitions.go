package workload

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

// Each transition changes a Workload in memory. Its caller writes that at the resourceVersion it read.

// ReasonBackoff is the reason of a Workload that waits after a failed start.
const ReasonBackoff = "Backoff"

// settle ends each transition. It stores the phase, and the reason: that of an end, an eviction, an
// obstacle or a full quota if there is one, and otherwise the one given.
func settle(w *v1alpha1.QueuedWorkload, reason string) {
	status := &w.Status
	switch status.Phase = PhaseOf(w); {
	case status.Outcome != nil:
		reason = status.Outcome.Reason
	case status.Assignment != nil && status.Assignment.Eviction != nil:
		reason = status.Assignment.Eviction.Reason
	case status.Phase == v1alpha1.WorkloadSuspended:
		reason = ""
	case status.Assignment != nil:
	case w.Spec.Obstacle != nil:
		reason = w.Spec.Obstacle.Reason
	case WaitsForQuota(w):
		reason = cmp.Or(status.QuotaWait.Reason, events.ReasonWaitingForQuota)
	}
	status.Reason = reason
}

// Respecify brings w up to date with its Job. Under an assignment, only what spec's type allows may differ.
func Respecify(w *v1alpha1.QueuedWorkload, spec v1alpha1.QueuedWorkloadSpec) {
	reason := w.Status.Reason
	if w.Status.Assignment == nil && (spec.SpecHash != w.Spec.SpecHash || spec.Obstacle != nil || spec.Suspended) {
		w.Status.QuotaWait, w.Status.Refusals, reason = nil, nil, ""
	}
	if spec.ClusterQueue != w.Spec.ClusterQueue {
		reason = ""
	}
	if spec.SpecHash != w.Spec.SpecHash || spec.ClusterQueue != w.Spec.ClusterQueue || spec.Cohort != w.Spec.Cohort || spec.Priority != w.Spec.Priority || spec.Suspended {
		DropHold(w)
	}
	w.Spec = spec
	settle(w, reason)
}

// Wait records why w does not go on, and brings its phase up to date.
func Wait(w *v1alpha1.QueuedWorkload, reason string) { settle(w, reason) }

// WaitForQuota gives any room in the queue back, and has w wait for its quotas. With nil, it stops waiting.
func WaitForQuota(w *v1alpha1.QueuedWorkload, wait *v1alpha1.QuotaWait) {
	w.Unassign()
	w.Status.QuotaWait = wait
	settle(w, "")
}

// Assign begins an attempt. Nodes that are held on its worker stay so until that accepts the Job.
func Assign(w *v1alpha1.QueuedWorkload, a *v1alpha1.Assignment) {
	if a.Cluster == nil || a.Cluster.Name != HeldCluster(w) {
		DropHold(w)
	}
	if a.Cluster == nil {
		a.UsedSince = microTime(a.Time.Time)
	}
	w.Status.Attempt++
	w.Status.Assignment = a
	settle(w, "")
}

// Charge records that the tenant's quotas have admitted the attempt.
func Charge(w *v1alpha1.QueuedWorkload) {
	w.Status.Assignment.Charged, w.Status.QuotaWait = true, nil
	settle(w, "")
}

// RecordCopy names the one copy that the attempt may start, and begins the start timeout.
func RecordCopy(w *v1alpha1.QueuedWorkload, copyUID, clusterID types.UID, accepted int64, now time.Time) {
	a := w.Status.Assignment
	a.CopyUID, a.ClusterID, a.Accepted = copyUID, clusterID, accepted
	a.UsedSince = cmp.Or(a.UsedSince, microTime(now))
	w.Status.Refusals = nil
	DropHold(w)
	RestartTimeout(w, now)
}

// RecordNodes notes where the copy's pods are planned.
func RecordNodes(w *v1alpha1.QueuedWorkload, nodes []v1alpha1.PlannedPods) {
	w.Status.Assignment.Nodes = nodes
}

// RestartTimeout gives the attempt the whole start timeout from now, in which its pods must all be ready.
func RestartTimeout(w *v1alpha1.QueuedWorkload, now time.Time) {
	w.Status.Assignment.Started, w.Status.Assignment.Dispatched = false, new(metav1.NewTime(now))
	settle(w, w.Status.Reason)
}

// MarkStarted ends the start timeout.
func MarkStarted(w *v1alpha1.QueuedWorkload) {
	w.Status.Assignment.Started, w.Status.QuotaWait = true, nil
	Report(w, "", "")
}

// Report records a problem with the attempt. An empty one is over.
func Report(w *v1alpha1.QueuedWorkload, reason, problem string) {
	if w.Status.Assignment.Problem = problem; problem == "" {
		reason = ""
	}
	settle(w, reason)
}

// SaveProgress keeps a copy's completions for later attempts.
func SaveProgress(w *v1alpha1.QueuedWorkload, progress *v1alpha1.Progress) {
	w.Status.Progress = progress
}

// CarryProgress records how many of those the attempt's copy began with.
func CarryProgress(w *v1alpha1.QueuedWorkload, completions int32) {
	w.Status.Assignment.Carried = completions
}

// Evict asks for the attempt to be ended. The first eviction stands.
func Evict(w *v1alpha1.QueuedWorkload, reason, message string) {
	a := w.Status.Assignment
	a.Eviction = cmp.Or(a.Eviction, &v1alpha1.Eviction{Reason: reason, Message: message})
	settle(w, "")
}

// Preempt is [Evict] for the sake of a Job of the given ClusterQueue.
func Preempt(w *v1alpha1.QueuedWorkload, reason, message, queue string) {
	a := w.Status.Assignment
	a.Eviction = cmp.Or(a.Eviction, &v1alpha1.Eviction{Reason: reason, Message: message, Queue: queue})
	settle(w, "")
}

// Release ends the attempt, if there is one, at no cost to the Job.
func Release(w *v1alpha1.QueuedWorkload) {
	reason := w.Status.Reason
	if w.Status.Assignment != nil {
		reason = ""
	}
	w.Unassign()
	settle(w, reason)
}

// FailStart ends the attempt as one of those that the Job is allowed, and has the next prefer another worker.
func FailStart(w *v1alpha1.QueuedWorkload, now time.Time, backoff time.Duration) {
	w.Status.FailedStarts++
	if backoff > 0 {
		w.Status.NotBefore = new(metav1.NewTime(now.Add(backoff)))
	}
	if cluster := Cluster(w); cluster != "" {
		avoid := append(slices.DeleteFunc(w.Status.AvoidClusters, func(name string) bool { return name == cluster }), cluster)
		w.Status.AvoidClusters = avoid[max(0, len(avoid)-v1alpha1.MaxAvoidClusters):]
	}
	DropHold(w)
	w.Unassign()
	settle(w, ReasonBackoff)
}

// Decline ends an attempt that its worker cannot take, or a hold that it cannot serve, at no cost to the
// Job. Nodes that are held stay so if the Job was only too early for them.
func Decline(w *v1alpha1.QueuedWorkload, cause v1alpha1.RefusalCause, why string, until time.Time) {
	refusal := v1alpha1.Refusal{Cluster: cmp.Or(Cluster(w), HeldCluster(w)), Cause: cause, Message: why, Until: metav1.NewTime(until)}
	refusal.Preempting = cause == v1alpha1.RefusedNoHold && w.Status.Hold != nil && w.Status.Hold.Preempting
	refusals := append(slices.DeleteFunc(w.Status.Refusals, func(r v1alpha1.Refusal) bool {
		return r.Cluster == refusal.Cluster && r.Cause == cause && r.Preempting == refusal.Preempting
	}), refusal)
	w.Status.Refusals = refusals[max(0, len(refusals)-v1alpha1.MaxRefusals):]
	if cause != v1alpha1.RefusedNoRoom {
		DropHold(w)
	}
	reason := w.Status.Reason
	if w.Status.Assignment != nil {
		reason = v1alpha1.ReasonDeclined
	}
	w.Unassign()
	settle(w, reason)
}

// HoldRoom has room cleared for a waiting Workload. The caller labels it for the worker's owner.
func HoldRoom(w *v1alpha1.QueuedWorkload, hold *v1alpha1.Hold) {
	DropHold(w)
	w.Status.Hold = hold
}

// MoveToCohort follows the move of an assigned Workload's queue. The caller labels it for the next owner.
func MoveToCohort(w *v1alpha1.QueuedWorkload, cohort string) {
	w.Spec.Cohort = cohort
	DropHold(w)
}

// FreeQuota records that Jobs are stopping to make room in w's ClusterQuotas, which then hold it for longer.
func FreeQuota(w *v1alpha1.QueuedWorkload, now time.Time) {
	w.Status.Hold.QuotaFreed, w.Status.QuotaWait.Preempting = new(metav1.NewTime(now)), true
}

// PlanHold records the worker owner's answer, which withdraws its word that the Job could not run there.
func PlanHold(w *v1alpha1.QueuedWorkload, plan *v1alpha1.HoldPlan) {
	w.Status.Hold.Plan = plan
	w.Status.Refusals = slices.DeleteFunc(w.Status.Refusals, func(r v1alpha1.Refusal) bool {
		return r.Cluster == HeldCluster(w) && r.Cause != v1alpha1.RefusedNoRoom && !r.Preempting
	})
}

// DropHold gives up any room that is being cleared for w.
func DropHold(w *v1alpha1.QueuedWorkload) {
	if w.Status.Hold = nil; w.Status.Assignment == nil {
		w.Unassign()
	}
}

// Finish records the Job's end, which frees all its room. The first outcome stands.
func Finish(w *v1alpha1.QueuedWorkload, outcome v1alpha1.Outcome) {
	w.Status.Outcome = cmp.Or(w.Status.Outcome, &outcome)
	DropHold(w)
	settle(w, "")
}
