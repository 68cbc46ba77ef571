package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Assignment is one attempt's room in a queue, and its place.
type Assignment struct {
	// Time is when it was made, by the hub's clock.
	Time metav1.Time `json:"time"`
	// PodSets gives each pod set's flavor.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	PodSets []PodSetAssignment `json:"podSets"`
	// Cluster is the worker, or absent if the Job runs on the hub.
	// +optional
	Cluster *ClusterReference `json:"cluster,omitempty"`

	// Outranks is the Workloads of the same cohort or queue whose held nodes the Job may take, as it comes before them.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Outranks []types.UID `json:"outranks,omitempty"`

	// Charged is set once the tenant's ClusterQuotas have admitted the Job, or at once for the hub,
	// where they charge its pods. Nothing starts before.
	// +optional
	Charged bool `json:"charged,omitempty"`

	// CopyUID is set by the worker's owner before it starts the copy, which is then never created again.
	// +optional
	CopyUID types.UID `json:"copyUID,omitempty"`
	// Accepted is set with CopyUID, to a number that rises with each Job that the worker accepts. It tells
	// whether an offer counts the Job yet.
	// +optional
	Accepted int64 `json:"accepted,omitempty"`
	// Nodes is set with CopyUID, to where the worker's owner planned the pods, unless that takes more than 64 entries.
	// It is only for forecasts, and does not follow pods that move.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Nodes []PlannedPods `json:"nodes,omitempty"`
	// ClusterID is set with CopyUID, to the ID of the cluster that holds the copy.
	// +optional
	ClusterID types.UID `json:"clusterID,omitempty"`
	// Dispatched is when the start timeout began, by the hub's clock: when CopyUID was set, a suspended
	// copy was resumed, or pods on the hub stopped waiting for a quota. Absent, it began at Time.
	// +optional
	Dispatched *metav1.Time `json:"dispatched,omitempty"`
	// UsedSince, by the hub's clock, is when the attempt began to use the room that it holds now.
	// +optional
	UsedSince *metav1.MicroTime `json:"usedSince,omitempty"`
	// Carried is how many completions the copy began with.
	// +optional
	Carried int32 `json:"carried,omitempty"`
	// Started is set once all the Job's pods have been ready.
	// +optional
	Started bool `json:"started,omitempty"`
	// Problem is what the user was last told about the attempt, such as why its pods do not start.
	// +optional
	Problem string `json:"problem,omitempty"`

	// Eviction asks for the assignment to be ended. Any of the three owners may set it.
	// +optional
	Eviction *Eviction `json:"eviction,omitempty"`
}

// MaxPlannedPods is the most entries that an [Assignment] holds in Nodes.
const MaxPlannedPods = 64

// PlannedPods is pods of one set on one node.
type PlannedPods struct {
	// Node is its name on the worker.
	Node string `json:"node"`
	// PodSet is the set's name.
	PodSet string `json:"podSet"`
	// Count is how many.
	Count int32 `json:"count"`
}

// PodSetAssignment is the flavor of one pod set, as it was when assigned.
type PodSetAssignment struct {
	// Name is the pod set's.
	Name string `json:"name"`
	// Flavor may be empty for a pod set that needs nothing which the queue limits.
	// +optional
	Flavor string `json:"flavor,omitempty"`
	// Count is how many pods it holds room for, once that is fewer than were priced.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Count *int32 `json:"count,omitempty"`
	// Usage is what the whole pod set takes from that flavor.
	// +optional
	Usage corev1.ResourceList `json:"usage,omitempty"`
	// NodeLabels is added to the pods' node selector.
	// +optional
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`
	// Tolerations is added to the pods'.
	// +listType=atomic
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// ClusterReference names a RemoteCluster.
type ClusterReference struct {
	// Name is its name.
	Name string `json:"name"`
	// UID tells it from another of that name.
	UID types.UID `json:"uid"`
}

// Eviction is why an assignment must end.
type Eviction struct {
	// Reason is one word, such as Preempted.
	Reason string `json:"reason"`
	// Message is for the Job's user.
	// +optional
	Message string `json:"message,omitempty"`
	// Queue is the ClusterQueue that has preempted the Job, or reclaimed its room.
	// +optional
	Queue string `json:"queue,omitempty"`
}
