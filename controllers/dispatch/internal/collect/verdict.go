package collect

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// verdict is keep, or why a copy is garbage.
type verdict string

const (
	keep       verdict = ""
	gone       verdict = "gone"
	deleting   verdict = "deleting"
	replaced   verdict = "replaced"
	superseded verdict = "superseded"
	// unclaimed copies may be garbage, or work that the hub has forgotten. The brake decides.
	unclaimed verdict = "unclaimed"
)

// judge decides on a copy, given the hub's Job of the same name or nil if there is none.
func judge(c worker.Copy, hubJob *metav1.PartialObjectMetadata) verdict {
	switch {
	case c.Exempt:
		return keep
	case hubJob == nil:
		return gone
	case hubJob.UID == c.UID:
		// The worker is the hub, or was restored from its backup.
		return keep
	case c.JobUID != "" && c.JobUID != hubJob.UID:
		return replaced
	case hubJob.DeletionTimestamp != nil:
		// Even without a JobUID: it stands for this Job or for an earlier one.
		return deleting
	default:
		return keep
	}
}

// judgeAttempt decides on a copy whose hub Job lives, given the Workload that it names or nil if there is none.
func judgeAttempt(c worker.Copy, w *v1alpha1.QueuedWorkload) verdict {
	switch {
	case w == nil:
		return superseded
	case workload.Wants(w, c.Stamp, c.UID):
		return keep
	case w.Status.Outcome != nil && w.Status.Outcome.Reason == v1alpha1.ReasonOrphaned && c.Stamp == workload.StampFor(w):
		return keep
	default:
		return superseded
	}
}

// judgeStamped decides on a copy that names a Workload, given its hub Job and that Workload. Either is
// nil if there is none.
//
// A Workload outlasts its copy, unless the copy is given up. So a started copy without one is no
// ordinary garbage, however many Jobs are deleted at once.
func judgeStamped(c worker.Copy, hubJob *metav1.PartialObjectMetadata, w *v1alpha1.QueuedWorkload) verdict {
	switch cause := judge(c, hubJob); {
	case w != nil && workload.Wants(w, c.Stamp, c.UID), hubJob != nil && hubJob.UID == c.UID:
		return keep
	case c.Started && cause != deleting && (w == nil || !workload.Remembers(w, c.Stamp)):
		return unclaimed
	case cause != keep || hubJob.UID != c.JobUID:
		return cause
	default:
		return judgeAttempt(c, w)
	}
}
