package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MaxHistory is the most attempts that [QueuedWorkloadStatus] holds in History.
const MaxHistory = 8

// PastAttempt is an attempt that used room, and has ended. It outlasts the Events about it.
type PastAttempt struct {
	// Attempt is its number.
	Attempt int32 `json:"attempt"`
	// Worker is where it ran, or empty for the hub.
	// +optional
	Worker string `json:"worker,omitempty"`
	// Admitted is when its queue gave it room, by the hub's clock.
	Admitted metav1.Time `json:"admitted"`
	// Placed is when its worker accepted it, or last resumed it.
	// +optional
	Placed *metav1.Time `json:"placed,omitempty"`
	// Ended is when it gave the room back.
	Ended metav1.Time `json:"ended"`
	// Reason is its eviction's, if it had one.
	// +optional
	Reason string `json:"reason,omitempty"`
	// By is the ClusterQueue that preempted it, or reclaimed its room.
	// +optional
	By string `json:"by,omitempty"`
}
