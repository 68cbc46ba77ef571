package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LocalQueue is a namespace's way into a ClusterQueue. A Job names it in the label shardfleet.dev/queue.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=shardfleet,shortName=lqueue
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="ClusterQueue",type=string,JSONPath=`.spec.clusterQueue`
// +kubebuilder:printcolumn:name="Active",type=string,JSONPath=`.status.conditions[?(@.type=="Active")].status`
// +kubebuilder:printcolumn:name="Pending",type=integer,JSONPath=`.status.pendingWorkloads`
// +kubebuilder:printcolumn:name="Admitted",type=integer,JSONPath=`.status.admittedWorkloads`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Reason",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Active")].reason`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name must fit in a label value: at most 63 characters"
type LocalQueue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the ClusterQueue.
	Spec LocalQueueSpec `json:"spec"`
	// Status is the totals of this queue's Jobs.
	// +optional
	Status LocalQueueStatus `json:"status,omitzero"`
}

// LocalQueueSpec names a ClusterQueue.
type LocalQueueSpec struct {
	// ClusterQueue is where the Jobs wait. It cannot be changed.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="clusterQueue cannot be changed: make another LocalQueue"
	ClusterQueue string `json:"clusterQueue"`

	// Weight is the queue's share, relative to other LocalQueues', where the ClusterQueue has fairSharing.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +optional
	Weight int32 `json:"weight,omitempty"`

	// Default has the queue take the Jobs that are created in its namespace without naming one. Of several
	// defaults, the oldest does.
	// +optional
	Default bool `json:"default,omitempty"`

	// StopPolicy is None, Hold to admit nothing more, or HoldAndDrain to take admitted Jobs back too.
	// +kubebuilder:default=None
	// +optional
	StopPolicy StopPolicy `json:"stopPolicy,omitempty"`
}

// LocalQueueStatus is written by the namespace's owner.
type LocalQueueStatus struct {
	QueueTotals `json:",inline"`

	// Conditions holds Active, whose reason is Ready, Stopped, ClusterQueueDoesNotExist or
	// ClusterQueueIsInactive.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// LocalQueueList is a list of LocalQueues.
//
// +kubebuilder:object:root=true
type LocalQueueList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []LocalQueue `json:"items"`
}

func init() { kinds = append(kinds, &LocalQueue{}, &LocalQueueList{}) }
