package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// NamespacePartitionLabel holds the partition of an object's namespace, by which its owner watches it.
	NamespacePartitionLabel = "shardfleet.dev/namespace-partition"
	// QuotaPartitionLabel holds the partition of a share's quota.
	QuotaPartitionLabel = "shardfleet.dev/quota-partition"
	// UsageFinalizer keeps a share until its namespace uses nothing or is no longer selected.
	UsageFinalizer = "shardfleet.dev/usage"
	// ResourceQuotaPrefix and a ClusterQuota's name make the name of the ResourceQuota that the fleet
	// manages for it in each namespace.
	ResourceQuotaPrefix = "shardfleet-"
)

// QuotaShare is one namespace's part in the ClusterQuota of the same name, and the tenant's view of
// that quota. Only the fleet writes it. Status is no subresource, so one resourceVersion orders
// grants and their use.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=shardfleet,shortName=qshare
// +kubebuilder:printcolumn:name="Used",type=string,JSONPath=`.status.used`
// +kubebuilder:printcolumn:name="Total",type=string,JSONPath=`.status.total`
// +kubebuilder:printcolumn:name="Limit",type=string,JSONPath=`.status.hard`
// +kubebuilder:printcolumn:name="Waiting",type=integer,JSONPath=`.status.waitingPods`
// +kubebuilder:printcolumn:name="Granted",type=string,priority=1,JSONPath=`.spec.granted`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type QuotaShare struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the namespace may use.
	Spec QuotaShareSpec `json:"spec"`
	// Status is what it uses and wants.
	// +optional
	Status QuotaShareStatus `json:"status,omitzero"`
}

// QuotaShareSpec is a namespace's allowance.
type QuotaShareSpec struct {
	// QuotaUID tells the quota from an earlier one of the same name.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="quotaUID is immutable"
	QuotaUID types.UID `json:"quotaUID"`

	// Granted is what the namespace may use and reserve in all. Only the quota's owner raises it.
	// +optional
	Granted corev1.ResourceList `json:"granted,omitempty"`

	// NativeRevision rises when the part of Granted that the managed ResourceQuota enforces changes.
	// +optional
	NativeRevision int64 `json:"nativeRevision,omitempty"`
}

// ShareState says how far a namespace has come in applying a quota.
//
// +kubebuilder:validation:Enum=Counted;Gated;Bypassed
type ShareState string

const (
	// ShareCounted means that usage is reported, and pods may start without asking.
	ShareCounted ShareState = "Counted"
	// ShareGated means that usage was counted with the gate in place, and grows only within the grant.
	ShareGated ShareState = "Gated"
	// ShareBypassed means that an administrator has suspended enforcement in the namespace.
	ShareBypassed ShareState = "Bypassed"
)

// QuotaShareStatus is written by the namespace's owner.
type QuotaShareStatus struct {
	// Used is what this namespace uses.
	// +optional
	Used corev1.ResourceList `json:"used,omitempty"`

	// Hard is the quota's limits.
	// +optional
	Hard corev1.ResourceList `json:"hard,omitempty"`

	// Total is what all the quota's namespaces use. It lags the more, the more namespaces there are.
	// +optional
	Total corev1.ResourceList `json:"total,omitempty"`

	// WaitingPods is how many pods here that the quota would charge are at the gate, or in Jobs that wait for it.
	// +optional
	WaitingPods int32 `json:"waitingPods"`

	// State says how far the namespace has come with QuotaGeneration.
	// +optional
	State ShareState `json:"state,omitempty"`

	// QuotaGeneration is the generation of the quota by which Used was counted.
	// +optional
	QuotaGeneration int64 `json:"quotaGeneration,omitempty"`

	// PodsVersion is the newest resourceVersion of any pod counted so far. No older view may count again.
	// +optional
	PodsVersion string `json:"podsVersion,omitempty"`

	// WorkloadsVersion is the same for QueuedWorkloads.
	// +optional
	WorkloadsVersion string `json:"workloadsVersion,omitempty"`

	// ClaimsVersion is the same for ResourceClaims, under a quota that charges them.
	// +optional
	ClaimsVersion string `json:"claimsVersion,omitempty"`

	// Reservations is the objects that are being admitted and are not yet in Used.
	// +listType=map
	// +listMapKey=uid
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Reservations []Reservation `json:"reservations,omitempty"`

	// Wanted is the front of the namespace's queue, in order.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Wanted []Want `json:"wanted,omitempty"`

	// NativeHard is the most that the managed ResourceQuota may be allowing. It follows Granted up at
	// once, and down when the lower limit has taken effect.
	// +optional
	NativeHard corev1.ResourceList `json:"nativeHard,omitempty"`
}

// Reservation is room kept for one version of one object.
type Reservation struct {
	// UID identifies the object.
	UID types.UID `json:"uid"`
	// ResourceVersion is the version that was priced, and the only one that may be admitted.
	ResourceVersion string `json:"resourceVersion"`
	// Cost is the room.
	Cost corev1.ResourceList `json:"cost"`
}

// Want asks for room.
type Want struct {
	// Priority comes first in the order, highest first.
	// +optional
	Priority int32 `json:"priority,omitempty"`
	// Created comes second, oldest first.
	Created metav1.Time `json:"created"`
	// Cost is the room.
	Cost corev1.ResourceList `json:"cost"`
	// Rest marks the sum of many pods, ordered as the first of them.
	// +optional
	Rest bool `json:"rest,omitempty"`
}

// QuotaShareList is a list of QuotaShares.
//
// +kubebuilder:object:root=true
type QuotaShareList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []QuotaShare `json:"items"`
}

func init() { kinds = append(kinds, &QuotaShare{}, &QuotaShareList{}) }
