package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Bounds of an [Offer].
const (
	MaxOfferGroups   = 32
	MaxOfferLevels   = 128
	MaxOfferRefusals = 64
)

// WorkerOffer is a hint of what fits on the worker whose RemoteCluster has the same name. Only the worker's
// owner writes it, and only replicas that have Jobs to place watch it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
type WorkerOffer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Offer is the worker's room.
	Offer Offer `json:"offer"`
}

// Offer is a worker's room, in a size that does not grow with the worker's. Where it is not exact it shows
// too much room and never too little, so that it hides no place from a Job.
type Offer struct {
	// Cluster is the UID of the RemoteCluster.
	Cluster types.UID `json:"cluster"`
	// Blind means that the worker forbids listing its Nodes, so there are no groups and anything may fit.
	// +optional
	Blind bool `json:"blind,omitempty"`
	// MissingKinds is the kinds of job that the fleet queues and the worker does not serve to it, as Kind.group.
	// +listType=atomic
	// +optional
	MissingKinds []string `json:"missingKinds,omitempty"`

	// Labels is those that all the nodes have.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// HiddenLabels is the keys that are left out, as a host name's is. Any node may have any value for them.
	// +listType=atomic
	// +optional
	HiddenLabels []string `json:"hiddenLabels,omitempty"`
	// MoreHidden means that there are too many to list, so that every key which the offer does not show is hidden.
	// +optional
	MoreHidden bool `json:"moreHidden,omitempty"`
	// Groups is the nodes that can take pods.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Groups []NodeGroup `json:"groups,omitempty"`

	// Accepted is the highest such number among the assignments whose pods are counted.
	// +optional
	Accepted int64 `json:"accepted,omitempty"`
	// Unfit is the shapes of Job that the worker has declined, and that still do not fit, whatever Groups suggests.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Unfit []UnfitShape `json:"unfit,omitempty"`
}

// NodeGroup is nodes that are alike but for what runs on them.
type NodeGroup struct {
	// Labels is those that the offer's lack.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Taints is those that keep pods off.
	// +listType=atomic
	// +optional
	Taints []corev1.Taint `json:"taints,omitempty"`
	// Allocatable is what each node has when it is empty.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// Levels is how full the nodes are. An offer has at most 128 in all.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	Levels []NodeLevel `json:"levels"`
}

// NodeLevel is nodes of one group that are equally full.
type NodeLevel struct {
	// Nodes is how many.
	Nodes int32 `json:"nodes"`
	// Usable is what each would have free if all the fleet's Jobs ended.
	// +optional
	Usable corev1.ResourceList `json:"usable,omitempty"`
	// Free is what each has free, held room included.
	// +optional
	Free corev1.ResourceList `json:"free,omitempty"`
	// Held is the room on each that is held for waiting Jobs, whether it is free yet or not.
	// +listType=atomic
	// +optional
	Held []HeldRoom `json:"held,omitempty"`
}

// HeldRoom is room on a node that is held for one Workload.
type HeldRoom struct {
	// For is the Workload's UID.
	For types.UID `json:"for"`
	// Amounts is how much.
	// +optional
	Amounts corev1.ResourceList `json:"amounts,omitempty"`
	// Until, if set, lets a Job that will have ended by then use the room.
	// +optional
	Until *metav1.Time `json:"until,omitempty"`
}

// UnfitShape is Jobs that are alike to placement, and do not fit.
type UnfitShape struct {
	// Shape is a hash of what such a Job needs.
	Shape string `json:"shape"`
	// Message is for their users.
	Message string `json:"message"`
}

// WorkerOfferList is a list of WorkerOffers.
//
// +kubebuilder:object:root=true
type WorkerOfferList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WorkerOffer `json:"items"`
}

func init() { kinds = append(kinds, &WorkerOffer{}, &WorkerOfferList{}) }
