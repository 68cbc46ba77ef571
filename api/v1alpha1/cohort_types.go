package v1alpha1

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// DefaultHalfLife is that of recent use, in a Cohort that sets none and in a queue that has no cohort.
const DefaultHalfLife = 24 * time.Hour

// ImpliedLabel is "true" on a Cohort that the fleet made because a ClusterQueue named it. Unless its
// spec has been edited, it goes with its last queue.
const ImpliedLabel = "shardfleet.dev/implied"

// Cohort is ClusterQueues that lend each other their idle room. The fleet makes one that a queue names.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=shardfleet
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Pending",type=integer,JSONPath=`.status.pendingWorkloads`
// +kubebuilder:printcolumn:name="Admitted",type=integer,JSONPath=`.status.admittedWorkloads`
// +kubebuilder:printcolumn:name="Shard",type=string,JSONPath=`.status.shard`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Cohort struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the cohort's own room, and how long it remembers use.
	// +kubebuilder:default={}
	// +optional
	Spec CohortSpec `json:"spec,omitzero"`
	// Status is its queues and their totals.
	// +optional
	Status CohortStatus `json:"status,omitzero"`
}

// CohortSpec is what an administrator writes.
type CohortSpec struct {
	// HalfLife is the time after which past use counts half as much in fair sharing.
	// +kubebuilder:default="24h"
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration, such as 24h"
	// +optional
	HalfLife *metav1.Duration `json:"halfLife,omitempty"`

	// Flavors, at most 64, is room that belongs to no queue. Those that list the flavor and resource may borrow it.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Flavors []CohortFlavor `json:"flavors,omitempty"`
}

// CohortFlavor is a cohort's own room in one flavor.
type CohortFlavor struct {
	// Name is that of its queues' flavor.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Quota is at most 64 resources, named as in a queue's. None may be negative.
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(k, type(self[k]) == int ? self[k] >= 0 : !self[k].startsWith('-'))",message="no amount may be negative"
	// +optional
	Quota map[corev1.ResourceName]resource.Quantity `json:"quota,omitempty"`
}

// CohortStatus is written by the cohort's owner.
type CohortStatus struct {
	QueueTotals `json:",inline"`

	// Queues is the ClusterQueues that are in the cohort now.
	// +listType=atomic
	// +optional
	Queues []CohortMember `json:"queues,omitempty"`

	// Shard is the replica that owns the cohort and its queues.
	// +optional
	Shard string `json:"shard,omitempty"`

	// SetAside is the assignments that are being written. Their room is taken until their Workloads change.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +optional
	SetAside []AssignmentSetAside `json:"setAside,omitempty"`
}

// CohortMember is a ClusterQueue as its cohort last counted it.
type CohortMember struct {
	// Name is the queue's.
	Name string `json:"name"`
	// UID tells it from another of that name.
	UID types.UID `json:"uid"`
	// Generation is that of the queue's spec. No earlier one is used again.
	Generation int64 `json:"generation"`
	// Leaving means that nothing more is set aside for the queue.
	// +optional
	Leaving bool `json:"leaving,omitempty"`
}

// QueueMove is a change of cohort that has begun, and so will be completed whatever the spec says by then.
type QueueMove struct {
	// To is the next cohort, or empty for none.
	// +optional
	To string `json:"to,omitempty"`
}

// FairSharing says among whom a ClusterQueue shares its room by recent use.
//
// +kubebuilder:validation:Enum=None;LocalQueues
type FairSharing string

const (
	// FairSharingNone orders Jobs of one priority by age.
	FairSharingNone FairSharing = "None"
	// FairSharingLocalQueues orders them first by their LocalQueues' recent use.
	FairSharingLocalQueues FairSharing = "LocalQueues"
)

// ReclaimPolicy says which borrowers may be evicted for a Job within its queue's quota.
//
// +kubebuilder:validation:Enum=Any;LowerPriority;Never
type ReclaimPolicy string

const (
	// ReclaimAny evicts borrowers of any priority.
	ReclaimAny ReclaimPolicy = "Any"
	// ReclaimLowerPriority evicts only those of lower priority.
	ReclaimLowerPriority ReclaimPolicy = "LowerPriority"
	// ReclaimNever waits for them to end.
	ReclaimNever ReclaimPolicy = "Never"
)

// Bounds of [Sharing].
const (
	MaxReclaims      = 16
	MaxLocalQueueUse = 512
)

// Sharing is what a ClusterQueue has from others, and others from it.
type Sharing struct {
	// FlavorsBorrowed is what the queue holds beyond its quota.
	// +listType=map
	// +listMapKey=name
	// +optional
	FlavorsBorrowed []FlavorUsage `json:"flavorsBorrowed,omitempty"`

	// FlavorsLent is what other queues hold of its quota.
	// +listType=map
	// +listMapKey=name
	// +optional
	FlavorsLent []FlavorUsage `json:"flavorsLent,omitempty"`

	// Reclaims is the last 16 queues that have evicted this one's Jobs to get their room back, the latest last.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Reclaims []Reclaim `json:"reclaims,omitempty"`

	// RecentUse is of what the queue borrows, as a share of its cohort's room.
	// +optional
	RecentUse *RecentUse `json:"recentUse,omitempty"`

	// LocalQueues is, with fairSharing, the 512 LocalQueues that have lately used the most of the queue's room.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=512
	// +optional
	LocalQueues []LocalQueueUse `json:"localQueues,omitempty"`
}

// Reclaim counts the Jobs that one queue has evicted from another.
type Reclaim struct {
	// By is the queue that needed its room.
	By string `json:"by"`
	// Jobs is how many it has evicted.
	Jobs int64 `json:"jobs"`
	// Last is when it last did.
	Last metav1.Time `json:"last"`
}

// RecentUse is a moving average of the share of the resource that is used the most. It gives the average at
// any later time, and so is written only when the share changes.
type RecentUse struct {
	// Share is in billionths, and has held since Time.
	Share int64 `json:"share"`
	// Average is in billionths, as it was at Time.
	Average int64 `json:"average"`
	// Time is by the hub's clock.
	Time metav1.MicroTime `json:"time"`
}

// LocalQueueUse is one LocalQueue's recent use.
type LocalQueueUse struct {
	// Namespace holds the LocalQueue.
	Namespace string `json:"namespace"`
	// Name is the LocalQueue's.
	Name      string `json:"name"`
	RecentUse `json:",inline"`
}

// CohortList is a list of Cohorts.
//
// +kubebuilder:object:root=true
type CohortList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Cohort `json:"items"`
}

func init() { kinds = append(kinds, &Cohort{}, &CohortList{}) }
