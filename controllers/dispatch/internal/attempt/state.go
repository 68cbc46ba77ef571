// Package attempt decides what the owner of a worker does next for one Workload.
//
// Its rules hold with a stale Workload and with a second owner, provided that each step is written
// as its [Action] says:
//
//   - Only a copy whose UID is recorded is started, and only at its first generation. Deleting a copy
//     changes its generation, so a late start fails.
//   - An attempt with a recorded copy ends only when that copy is gone or given up.
//   - A copy is taken back only for a reason that cannot be withdrawn, at a version seen undecided.
//   - A Job's end reaches the hub before its copy is deleted, and frees its room once its pods have ended.
//   - A copy that names another Workload is never deleted. It is adopted, in the order of a start:
//     first recorded, and then changed.
package attempt

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// State is all that a decision depends on.
type State struct {
	// Workload has an assignment to Worker.
	Workload *v1alpha1.QueuedWorkload
	// Job is nil if the hub's Job is gone, replaced or being deleted.
	Job *Job
	// Restored means that the Job is nil because it was made again from a backup while nobody looked,
	// and that the new one can adopt the copy.
	Restored bool
	// Copy is whatever the worker has under the Job's name, or nil. It is not read while the worker is
	// lost or abandoned.
	Copy *Copy
	// Pods is what is left of the attempt's pods. It matters once the copy has finished, overrun or gone.
	Pods Pods
	// Unscheduled is of the recorded copy's pods. If PodsUnwatched, it is known at most before the start.
	Unscheduled   Unscheduled
	PodsUnwatched bool
	// Disabled means that the Job's kind is not enabled. Job and Copy then tell only that they exist.
	Disabled bool
	Worker   Worker
	Policy   Policy
	// Now is by the hub's clock.
	Now time.Time
}

// Progress is how near a Job or a copy is to its end.
type Progress struct {
	// Result is set as soon as it cannot change, which may be before the pods have stopped.
	Result   v1alpha1.Result
	Finished bool
}

// Job is the hub's Job.
type Job struct {
	Progress
	Suspended bool
	// Edited means that its spec is not the one that was priced.
	Edited bool
	// Behind means that it does not show the copy's status.
	Behind bool
	// OutlivedByPods means that its kind can finish while pods still run.
	OutlivedByPods bool
	// Deadline is how long its own controller lets it run, or zero if for ever.
	Deadline time.Duration
	// Ended is when it finished, by its worker's clock.
	Ended time.Time
	// RanHere means that it comes from a backup, which was taken after it had started on this worker.
	RanHere bool
}

// Claim says whose a copy is.
type Claim int

const (
	// Foreign objects are not this hub's to touch.
	Foreign Claim = iota
	// Leftover copies were made for another attempt or an earlier Job, and will be collected.
	Leftover
	// Current copies were made for this attempt.
	Current
)

// Copy is an object on the worker.
type Copy struct {
	Progress
	UID   types.UID
	Claim Claim
	// Untouched means that it is suspended, and has never been started.
	Untouched bool
	Deleting  bool
	// Strange means that it names another Workload, or an attempt that this one has not come to.
	Strange bool
	// Adoptable means that the brake holds it, and that it does the Job's work.
	Adoptable bool
	// Ready means that all its pods are, or have succeeded.
	Ready bool
	// Suspended means that it is, whether by the fleet or by someone on the worker.
	Suspended bool
	// Stopped means that its controller has obeyed that.
	Stopped bool
	// Outdated means that it lacks an edit of the hub's Job, or that someone has changed it.
	Outdated bool
	// Unapplied says why it goes on without an edit, if it does.
	Unapplied string
	// Unsaved means that it has completions which the Workload lacks.
	Unsaved bool
	// Needs is by pod set, and nil if they cannot be read.
	Needs map[string]jobkind.Need
}

// Pods says whether an attempt has pods that take room.
type Pods int

const (
	// PodsGone means that it has none.
	PodsGone Pods = iota
	// PodsUnread means that the worker has not been asked.
	PodsUnread
	// PodsHidden means that it may have some, and that the worker forbids listing them.
	PodsHidden
	// PodsStopping means that all it has have been told to stop.
	PodsStopping
	// PodsStuck means that some of those should have gone long ago.
	PodsStuck
	// PodsStaying means that some have not been told.
	PodsStaying
)

// Worker is the RemoteCluster that a Workload is assigned to.
type Worker struct {
	UID       types.UID
	ClusterID types.UID
	// Protected means that its finalizer is in place.
	Protected bool
	// Autoscaling means that it adds nodes for pods that do not fit.
	Autoscaling bool
	// Cordoned means that it is to get no more Jobs, and Draining that it is to lose those it has.
	Cordoned, Draining bool
	// Leaving is its deletion policy, once it is deleted. A RemoteCluster that is gone counts as Orphan.
	Leaving v1alpha1.DeletionPolicy
	// LostSince is zero unless it is reported unreachable.
	LostSince time.Time
}

// Abandoned reports whether the worker's copies are to be left as they are.
func (w Worker) Abandoned() bool { return w.Leaving == v1alpha1.DeletionOrphan }

// Lost reports whether the worker is reported unreachable.
func (w Worker) Lost() bool { return !w.LostSince.IsZero() }

// Action is one write, or none.
type Action string

// The actions. Every write to the hub is conditional on the resourceVersion that was read.
const (
	// Wait does nothing until something changes, or Step.After has passed.
	Wait Action = "Wait"
	// Diagnose is Wait, after asking the worker why the pods are not ready.
	Diagnose Action = "Diagnose"

	// FindPods lists the attempt's pods.
	FindPods Action = "FindPods"
	// StopPods ends those that were found.
	StopPods Action = "StopPods"

	// Create makes a suspended copy, if the arbiter finds room for it.
	Create Action = "Create"
	// Start gives the copy the saved progress and resumes it, if it still has its UID and first generation.
	Start Action = "Start"
	// Revise brings a started copy up to date with the hub's Job, if it has not changed.
	Revise Action = "Revise"
	// Resume undoes a suspension on the worker, if the copy has not changed, and restarts the start timeout.
	Resume Action = "Resume"
	// Suspend stops a copy for good, if it has not changed. One that the worker will not suspend is taken back.
	Suspend Action = "Suspend"
	// Delete removes the copy and then its pods, if it has not changed.
	Delete Action = "Delete"
	// TakeBack removes the pods and then the copy, if it has not changed.
	TakeBack Action = "TakeBack"

	// Adopt has the copy name this Workload and its Job, if it has not changed.
	Adopt Action = "Adopt"
	// Disown has the copy name no Workload, if it has not changed.
	Disown Action = "Disown"

	// Report writes the copy's status to the hub's Job.
	Report Action = "Report"
	// Conclude writes the Workload's outcome to the hub's Job.
	Conclude Action = "Conclude"

	// Record writes the copy's UID to the Workload.
	Record Action = "Record"
	// MarkStarted ends the start timeout.
	MarkStarted Action = "MarkStarted"
	// SaveProgress writes the copy's completions to the Workload.
	SaveProgress Action = "SaveProgress"
	// Hold has the assignment hold room for Step.Counts pods.
	Hold Action = "Hold"
	// Tell sets the assignment's problem to Step.Message.
	Tell Action = "Tell"
	// Evict sets the assignment's eviction.
	Evict Action = "Evict"
	// Finish sets the Workload's outcome.
	Finish Action = "Finish"
	// Release ends the assignment.
	Release Action = "Release"
	// Retry is Release with a failed start counted, and a backoff of Step.After.
	Retry Action = "Retry"
	// Decline is Release with the worker avoided, and a backoff of Step.After.
	Decline Action = "Decline"
)

// Step is an Action with its arguments.
type Step struct {
	Action Action
	// Reason and Message are for the Job's user.
	Reason, Message string
	Result          v1alpha1.Result
	After           time.Duration
	Counts          workload.Counts
	// NoRoom means that a Decline is only for want of room just now.
	NoRoom bool
}
