package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Bounds of what a QueuedWorkload holds.
const (
	MaxCandidates = 1024
	MaxOutranked  = 32
	MaxRefusals   = 100
)

// Hold asks for room to be cleared for a waiting Job, by preemption or by waiting for Jobs to end.
// The queue's owner writes all but Plan.
type Hold struct {
	// Time is when it was asked for, by the hub's clock.
	Time metav1.Time `json:"time"`
	// PodSets gives each pod set's flavor.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	PodSets []PodSetAssignment `json:"podSets"`
	// Cluster is the worker on which to hold nodes, or absent if the Job runs on the hub.
	// +optional
	Cluster *ClusterReference `json:"cluster,omitempty"`
	// Outranks is the Workloads whose held nodes this one may take, as it comes before them.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Outranks []types.UID `json:"outranks,omitempty"`

	// Preempting means that the Job waits only for Jobs that are stopping, or are among Candidates.
	// Otherwise it waits for any of the fleet's Jobs to end, and evicts none.
	// +optional
	Preempting bool `json:"preempting,omitempty"`
	// Candidates is the Workloads on that worker that may be evicted, those that should go first first.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1024
	// +optional
	Candidates []Candidate `json:"candidates,omitempty"`
	// Borrowed is, by ClusterQueue, how much of its candidates' Size it borrows. It loses no Job after that is back.
	// +optional
	Borrowed map[string]int64 `json:"borrowed,omitempty"`
	// QuotaFreed is the last time that Jobs were stopping to make room in the Job's ClusterQuotas.
	// +optional
	QuotaFreed *metav1.Time `json:"quotaFreed,omitempty"`

	// Plan is set by the worker's owner once it holds nodes, and changes if they do.
	// +optional
	Plan *HoldPlan `json:"plan,omitempty"`
}

// Candidate is a Workload that may be evicted. It is not named, since it may be another tenant's.
type Candidate struct {
	// UID is the Workload's.
	UID types.UID `json:"uid"`
	// Tier is what evicting it costs. Any number from lower tiers go before one from a higher.
	// +optional
	Tier int32 `json:"tier,omitempty"`
	// Queue is set for a borrower, to its key in Borrowed.
	// +optional
	Queue string `json:"queue,omitempty"`
	// Size is how much of the borrowed resource it holds.
	// +optional
	Size int64 `json:"size,omitempty"`
}

// HoldPlan says what stands between a Job and the nodes that are held for it.
type HoldPlan struct {
	// WaitsFor is the Workloads that must end first.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1024
	// +optional
	WaitsFor []types.UID `json:"waitsFor,omitempty"`
	// Until is when the last of their run times is up. It is absent if one has none, or the Job is preempting.
	// +optional
	Until *metav1.Time `json:"until,omitempty"`
}

// RefusalCause is why a worker has turned a Job down.
//
// +kubebuilder:validation:Enum=NoRoom;NoHold;Lacking
type RefusalCause string

const (
	// RefusedNoRoom means that the Job does not fit there now. Room may still be held for it.
	RefusedNoRoom RefusalCause = "NoRoom"
	// RefusedNoHold means that the room which was asked for cannot be cleared. The Job may still take free room.
	RefusedNoHold RefusalCause = "NoHold"
	// RefusedLacking means that the worker lacks something else, such as a volume claim or a right.
	RefusedLacking RefusalCause = "Lacking"
)

// Refusal is a worker's no to an assignment or a hold.
type Refusal struct {
	// Cluster names the RemoteCluster.
	Cluster string `json:"cluster"`
	// Cause is NoRoom, NoHold or Lacking.
	Cause RefusalCause `json:"cause"`
	// Preempting means that it answers a hold that was.
	// +optional
	Preempting bool `json:"preempting,omitempty"`
	// Message is for the Job's user.
	// +optional
	Message string `json:"message,omitempty"`
	// Until is when the worker may be asked again, by the hub's clock.
	Until metav1.Time `json:"until"`
}
