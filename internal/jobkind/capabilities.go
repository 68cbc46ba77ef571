package jobkind

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// A [Job] has any of these, or none. The fleet asks by type assertion.

// SelfLabelling Jobs may have their controller put their UID on their pods. The fleet does it for the others.
type SelfLabelling interface {
	// LabelsPods reports whether the fleet must leave [Kind.PodLabel] alone.
	LabelsPods() bool
}

// Selecting Jobs know a selector for their pods and child Jobs, by which `shardfleet logs` finds them.
type Selecting interface {
	PodSelector() (labels.Selector, error)
}

// Shrinking Jobs give room back as their pods finish.
type Shrinking interface {
	// Need returns what is left to run of one of the Job's pod sets.
	Need(set PodSet) Need
}

// Limited Jobs can have a deadline of their own.
type Limited interface {
	// ActiveDeadlineSeconds returns how long the Job's controller lets it run, or nil.
	ActiveDeadlineSeconds() *int64
}

// Resumable Jobs keep their progress in their status, from which another copy can go on.
type Resumable interface {
	// Progress returns the completions of a copy on a worker, or nil if there are none to go on from.
	Progress(worker string) *v1alpha1.Progress
	// Resume returns as much of earlier progress as holds for this new copy on a worker, or nil, and the
	// status that gives it that.
	Resume(worker string, earlier *v1alpha1.Progress) (kept *v1alpha1.Progress, status any)
	// ReadyBeyond is PodsReady for a copy that began with some completions, which do not count as its own.
	ReadyBeyond(carried int32) bool
}

// Restartable Jobs have something in their status that keeps their template from changing once they have run.
type Restartable interface {
	// ForgetStart clears that in a stopped Job, and reports whether there was any.
	ForgetStart() bool
}

// Parent Jobs make batch/v1 Jobs that outlast a suspension, and keep what was added to their templates.
type Parent interface {
	// ChildLabels returns labels that all such children have.
	ChildLabels() map[string]string
	// PodSetOf returns the pod set that a Job with those labels runs, or nothing if it is another's child.
	PodSetOf(child Job) string
}

// Lingering Jobs can finish before their pods.
type Lingering interface {
	// Ended returns when a finished Job says that it ended, or the zero time.
	Ended() time.Time
	// MayHavePods reports whether its status leaves it open that some of its pods still run.
	MayHavePods() bool
}

// Expiring Jobs have a time to live that only their own controller would honour.
type Expiring interface {
	// Expiry returns when a finished Job has outlived it, or the zero time.
	Expiry() time.Time
}

// Explaining Jobs say why they have failed.
type Explaining interface {
	Failure() (reason, message string)
}

// Adjusting Jobs have settings under which their pods would hold their room after the end.
type Adjusting interface {
	// Adjust changes those, and returns a warning for each.
	Adjust() (warnings []string)
}

// Templated Jobs take their pod templates from another object. They keep what they took in
// [v1alpha1.TemplatesAnnotation], without which they have no pod sets.
type Templated interface {
	// Source returns that object with its kind and name alone, for a client to fill.
	Source() (*unstructured.Unstructured, error)
	UseSource(source *unstructured.Unstructured) error
	// KeepSource takes the templates of the Job's earlier version, and the fleet's edits to them.
	KeepSource(earlier Job)
}
