package v1alpha1

import corev1 "k8s.io/api/core/v1"

const (
	// VirtualNodePrefix and a RemoteCluster's name make the name of its virtual node.
	VirtualNodePrefix = "shardfleet-"

	// PlaceholderPrefix and a RemoteCluster's name make the name of the pod, in the fleet's namespace, that
	// stands for the worker's Jobs on its virtual node.
	PlaceholderPrefix = "jobs-on-"

	// VirtualNodeLabel holds, on a virtual node, the name of its RemoteCluster. It is also the key of
	// the taints that keep pods off the node.
	VirtualNodeLabel = "shardfleet.dev/virtual-node"

	// WorkerLabelDomain ends the domain of each label that a virtual node gets from the worker. There,
	// "region" is "worker.shardfleet.dev/region", and "example.com/gpu" is "example.com.worker.shardfleet.dev/gpu".
	WorkerLabelDomain = "worker.shardfleet.dev"

	// WorkerLabelsAnnotation lists, as key=value, the labels that a virtual node got from the worker.
	// The fleet changes or removes no other label but its own and kubernetes.io/hostname.
	WorkerLabelsAnnotation = "shardfleet.dev/worker-labels"
)

// Bounds of a NodeSummary.
const (
	MaxSummaryResources = 64
	MaxSummaryLabels    = 256
	MaxSummaryShapes    = 16
)

// RemoteClusterSummarized is the condition that is true if the last attempt to read the worker's
// Nodes succeeded. Otherwise its reason is one of Active's, such as PermissionDenied.
const RemoteClusterSummarized = "Summarized"

// ReasonNodesListed is the reason of a true Summarized condition.
const ReasonNodesListed = "NodesListed"

// RemoteClusterNodePublished is the condition that is true while the hub has the virtual node that
// the spec asks for. It is absent if the spec asks for none.
const RemoteClusterNodePublished = "NodePublished"

// Reasons of a RemoteCluster's NodePublished condition.
const (
	// ReasonPublished means that the Node is as the spec asks.
	ReasonPublished = "Published"

	// ReasonInvalidRegexp means that excludedLabelsRegexp does not compile. The Node has none of the
	// worker's labels.
	ReasonInvalidRegexp = "InvalidRegexp"

	// ReasonNameTaken means that the hub has a Node of that name which the fleet did not make.
	ReasonNameTaken = "NameTaken"

	// ReasonNodeDeleted means that the Node was deleted while the worker is not Active, as cloud
	// controllers do. It is made again when the worker is.
	ReasonNodeDeleted = "NodeDeleted"

	// ReasonNodeRejected means that the hub refused a write to the Node, or to its placeholder pod.
	ReasonNodeRejected = "NodeRejected"
)

// VirtualNode asks for a Node on the hub that shows a worker. No pod runs on it.
type VirtualNode struct {
	// ExcludedLabelsRegexp keeps off the Node each of the worker's labels whose "key=value", as the
	// worker spells it, it matches anywhere, in RE2 syntax. If it does not compile, all are kept off.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	ExcludedLabelsRegexp string `json:"excludedLabelsRegexp,omitempty"`
}

// VirtualNodeStatus is the state of a worker's Node on the hub.
type VirtualNodeStatus struct {
	// Name is the Node's.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Cordoned is set while the Node is. No Job is then placed on the worker. A Node that is
	// deleted and made again keeps its cordon.
	// +optional
	Cordoned bool `json:"cordoned,omitempty"`

	// Draining is set while the Node is cordoned and its placeholder pod is being evicted. The worker's Jobs are
	// then taken back into their queues.
	// +optional
	Draining bool `json:"draining,omitempty"`
}

// NodeSummary describes a worker's Nodes, whatever runs on them. Its size does not grow with their number.
type NodeSummary struct {
	// Nodes counts them all.
	Nodes int32 `json:"nodes"`

	// SchedulableNodes counts those that are Ready and not cordoned.
	SchedulableNodes int32 `json:"schedulableNodes"`

	// Capacity is the sum over all nodes. Of more than 64 resources, Kubernetes' own come first, and
	// then the others by name.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`

	// Allocatable is the sum over the schedulable nodes.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`

	// Labels is those that every node has with the same value: the first 256 by key.
	// +kubebuilder:validation:MaxProperties=256
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// LargestNodes is the shapes of the schedulable nodes that no other node exceeds. A pod that fits
	// some node fits one of these. Of more than 16, the most alike are merged into one that covers both.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +optional
	LargestNodes []NodeShape `json:"largestNodes,omitempty"`
}

// NodeShape is the size of one node.
type NodeShape struct {
	// Allocatable is what the node offers when it is empty.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
}
