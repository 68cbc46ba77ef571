package workload

import "github.com/shardfleet/shardfleet/api/v1alpha1"

// PhaseOf works out the phase that the transitions store. Decide by this, and not by the stored one: a
// deletion comes by no transition, and a replica of an earlier release drops the field.
func PhaseOf(w *v1alpha1.QueuedWorkload) v1alpha1.WorkloadPhase {
	switch a := w.Status.Assignment; {
	case w.Status.Outcome != nil:
		return v1alpha1.WorkloadPhase(w.Status.Outcome.Result)
	case w.DeletionTimestamp != nil, a != nil && (a.Eviction != nil || w.Spec.Suspended):
		return v1alpha1.WorkloadStopping
	case w.Spec.Suspended:
		return v1alpha1.WorkloadSuspended
	case a == nil:
		return v1alpha1.WorkloadWaiting
	case !a.Charged:
		return v1alpha1.WorkloadReserved
	case !a.Started:
		return v1alpha1.WorkloadStarting
	}
	return v1alpha1.WorkloadRunning
}

// Cluster returns the name of the worker that w is assigned to, if any.
func Cluster(w *v1alpha1.QueuedWorkload) string {
	if a := w.Status.Assignment; a != nil && a.Cluster != nil {
		return a.Cluster.Name
	}
	return ""
}

// HeldCluster returns the name of the worker on which nodes are held for w, if any.
func HeldCluster(w *v1alpha1.QueuedWorkload) string {
	if hold := w.Status.Hold; hold != nil && hold.Cluster != nil {
		return hold.Cluster.Name
	}
	return ""
}

// WaitsForQuota reports whether a ClusterQuota keeps w out of its queue.
func WaitsForQuota(w *v1alpha1.QueuedWorkload) bool {
	return w.Status.QuotaWait != nil && w.Status.QuotaWait.RoomSince == nil
}
