package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Labels on a copy: the Job on a worker that stands for the hub's Job of the same namespace and name.
const (
	// OriginLabel names the hub that made the copy. A hub neither sees nor touches a Job on a worker
	// that lacks its origin.
	OriginLabel = "shardfleet.dev/origin"

	// JobUIDLabel holds the UID of the hub's Job, which tells it from a later Job of the same name.
	JobUIDLabel = "shardfleet.dev/job-uid"

	// RemoteClusterUIDLabel holds the UID of the RemoteCluster through which the copy was made.
	// Collection does not depend on it, so a worker that leaves and joins again is still cleaned up.
	RemoteClusterUIDLabel = "shardfleet.dev/remotecluster-uid"
)

// KubeConfigSecretKey is the key under which a Secret holds a worker's kubeconfig.
const KubeConfigSecretKey = "kubeconfig"

// RemoteClusterActive is the condition that is true while a RemoteCluster's owner is connected to the worker.
const RemoteClusterActive = "Active"

// Reasons of a RemoteCluster's Active condition.
const (
	// ReasonConnected means that the worker answers and its Jobs are watched.
	ReasonConnected = "Connected"

	// ReasonConnecting means that the first attempt to connect has not ended. The status is Unknown.
	ReasonConnecting = "Connecting"

	// ReasonBadKubeConfig means that the kubeconfig is missing, malformed or incomplete.
	ReasonBadKubeConfig = "BadKubeConfig"

	// ReasonUnsafeKubeConfig means that the kubeconfig asks for something that the operator has not allowed.
	ReasonUnsafeKubeConfig = "UnsafeKubeConfig"

	// ReasonCredentialsRefused means that the worker does not accept the credentials.
	ReasonCredentialsRefused = "CredentialsRefused"

	// ReasonPermissionDenied means that the account lacks a permission on the worker.
	ReasonPermissionDenied = "PermissionDenied"

	// ReasonUnreachable means that no API server that the kubeconfig trusts answers in time.
	ReasonUnreachable = "Unreachable"

	// ReasonDuplicateCluster means that an older RemoteCluster reaches the same worker.
	ReasonDuplicateCluster = "DuplicateCluster"

	// ReasonHubCluster means that the kubeconfig reaches the hub itself.
	ReasonHubCluster = "HubCluster"
)

// RemoteClusterTokenRenewed is the condition that is true while the last attempt to renew the worker's
// token succeeded. It is absent unless the spec asks for renewal.
const RemoteClusterTokenRenewed = "TokenRenewed"

// Reasons of a RemoteCluster's TokenRenewed condition, beside Active's BadKubeConfig,
// CredentialsRefused, PermissionDenied and Unreachable.
const (
	// ReasonRenewed means that the Secret holds a token that is not due for renewal.
	ReasonRenewed = "Renewed"

	// ReasonNotRenewable means that the kubeconfig's credential is not a service account's token that expires.
	ReasonNotRenewable = "NotRenewable"

	// ReasonSecretNotUpdated means that the hub failed or refused a request for the Secret.
	ReasonSecretNotUpdated = "SecretNotUpdated"
)

// RemoteClusterDeletionsAccepted is the condition that is false while the worker refuses to delete an
// object of the fleet's. It is absent until that first happens.
const RemoteClusterDeletionsAccepted = "DeletionsAccepted"

// Reasons of a RemoteCluster's DeletionsAccepted condition.
const (
	// ReasonDeletionRefused means that a copy or a ConfigMap stays on the worker against the hub's wish.
	ReasonDeletionRefused = "DeletionRefused"

	// ReasonNoneRefused means that this is no longer so.
	ReasonNoneRefused = "NoneRefused"
)

// RemoteClusterPodsCounted is the condition that is true while the worker's Pods are watched. Otherwise only the
// fleet's own Jobs count against its nodes, and the reason is one of Active's, such as PermissionDenied.
const RemoteClusterPodsCounted = "PodsCounted"

// ReasonPodsWatched is the reason of a true PodsCounted condition.
const ReasonPodsWatched = "PodsWatched"

// RemoteCluster joins a worker to the fleet. The worker runs no agent: a kubeconfig is enough.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=shardfleet
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Active",type=string,JSONPath=`.status.conditions[?(@.type=="Active")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Active")].reason`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.summary.nodes`
// +kubebuilder:printcolumn:name="Shard",type=string,JSONPath=`.status.shard`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Token Renewed",type=string,JSONPath=`.status.conditions[?(@.type=="TokenRenewed")].status`,priority=1
// +kubebuilder:printcolumn:name="Cluster ID",type=string,JSONPath=`.status.clusterID`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Active")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name must fit in a label value: at most 63 characters"
type RemoteCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says how to reach the worker.
	Spec RemoteClusterSpec `json:"spec"`

	// Status is what the replica that owns the worker last saw.
	// +optional
	Status RemoteClusterStatus `json:"status,omitzero"`
}

// RemoteClusterSpec says how to reach a worker.
//
// +kubebuilder:validation:XValidation:rule="!has(self.evict) || !self.evict || has(self.unschedulable) && self.unschedulable",message="evict needs unschedulable: to end a drain, unset both, as shardfleet uncordon does"
type RemoteClusterSpec struct {
	// KubeConfig says where the worker's kubeconfig is. Its current context is used, and a change
	// takes effect without a restart. Without it, the worker is not Active.
	// +optional
	KubeConfig *KubeConfigSource `json:"kubeConfig,omitempty"`

	// Unschedulable keeps further Jobs from being placed on the worker. Those that are there stay.
	// +optional
	Unschedulable bool `json:"unschedulable,omitempty"`

	// Evict takes the worker's Jobs back into their queues, which costs them no attempt. It needs Unschedulable.
	// +optional
	Evict bool `json:"evict,omitempty"`

	// DeletionPolicy says what becomes of running Jobs when the RemoteCluster is deleted: Wait lets them
	// finish, Evict requeues them, and Orphan leaves their copies and fails them on the hub. It may be
	// changed during a deletion, whose progress the condition Drained reports.
	// +kubebuilder:default=Wait
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// Autoscaling says that the worker adds nodes for pods that do not fit. Jobs are then placed there
	// whatever nodes it has now.
	// +optional
	Autoscaling bool `json:"autoscaling,omitempty"`

	// VirtualNode, even if empty, gives the hub a Node named shardfleet-<name> that shows the worker.
	// +optional
	VirtualNode *VirtualNode `json:"virtualNode,omitempty"`
}

// KubeConfigSource is a Secret or a file that holds a kubeconfig.
//
// +kubebuilder:validation:XValidation:rule="has(self.secretName) != has(self.path)",message="set exactly one of secretName and path"
// +kubebuilder:validation:XValidation:rule="has(self.secretName) || !has(self.renewToken) || !self.renewToken",message="renewToken needs secretName"
type KubeConfigSource struct {
	// SecretName names a Secret in the fleet's namespace, with the kubeconfig under the key "kubeconfig".
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +optional
	SecretName string `json:"secretName,omitempty"`

	// Path names a file that every replica has inside its --kubeconfig-dir. It is absolute, or
	// relative to that folder.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Path string `json:"path,omitempty"`

	// RenewToken has the fleet replace the service account's token in the Secret before it expires.
	// The account needs the right to create its own tokens. The condition TokenRenewed reports on it.
	// +optional
	RenewToken bool `json:"renewToken,omitempty"`
}

// RemoteClusterStatus is the state of the connection to a worker.
type RemoteClusterStatus struct {
	// Shard is the replica that owns the worker.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Shard string `json:"shard,omitempty"`

	// ClusterID is the UID of the kube-system namespace in the cluster that was last reached. Of the
	// RemoteClusters that share an ID, only the oldest is Active.
	// +optional
	ClusterID types.UID `json:"clusterID,omitempty"`

	// Origin is the value of the origin label on this hub's objects there, as of the last connection.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Origin string `json:"origin,omitempty"`

	// ObservedSecretVersion is the resourceVersion of the Secret that Active speaks of. It is set only
	// with renewToken.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	ObservedSecretVersion string `json:"observedSecretVersion,omitempty"`

	// Summary describes the worker's Nodes as last seen. It is absent until they have been listed, and
	// while the worker forbids that.
	// +optional
	Summary *NodeSummary `json:"summary,omitempty"`

	// Usage is what is used and free there. It lags by up to 5 seconds for devices, and 30 for the rest.
	// +optional
	Usage *WorkerUsage `json:"usage,omitempty"`

	// Collection is absent unless the worker has copies that the hub has no record of.
	// +optional
	Collection CollectionStatus `json:"collection,omitzero"`

	// VirtualNode is the worker's Node on the hub, once it has been made.
	// +optional
	VirtualNode *VirtualNodeStatus `json:"virtualNode,omitempty"`

	// Configs is what the worker has of each config type: of the first 64, by name.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Configs []AppliedConfig `json:"configs,omitempty"`

	// Conditions holds Active, whose reason is Connected, Connecting, BadKubeConfig, UnsafeKubeConfig,
	// CredentialsRefused, PermissionDenied, Unreachable, DuplicateCluster or HubCluster.
	// Summarized says whether the worker's Nodes can be read, and NodePublished whether the hub has the
	// virtual node that the spec asks for. TokenRenewed says whether the last renewal of the token succeeded.
	// DeletionsAccepted is false while the worker refuses a deletion. PodsCounted says whether its Pods can be watched.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// WorkerUsage divides what a worker's Ready and schedulable nodes can allocate. Amounts of zero are left out.
type WorkerUsage struct {
	// Used is what pods request, whoever made them, and what accepted Jobs are about to.
	// +optional
	Used corev1.ResourceList `json:"used,omitempty"`

	// Held is idle, and kept for waiting Jobs.
	// +optional
	Held corev1.ResourceList `json:"held,omitempty"`

	// Free is the rest.
	// +optional
	Free corev1.ResourceList `json:"free,omitempty"`
}

// Cordoned reports whether the worker is to get no more Jobs, by its spec or by its virtual node.
func (c *RemoteCluster) Cordoned() bool {
	return c.Spec.Unschedulable || c.Status.VirtualNode != nil && c.Status.VirtualNode.Cordoned
}

// Evicting reports whether its Jobs are to be taken back for a drain, by its spec or by its virtual node.
func (c *RemoteCluster) Evicting() bool {
	return c.Spec.Evict || c.Status.VirtualNode != nil && c.Status.VirtualNode.Draining
}

// RemoteClusterList is a list of RemoteClusters.
//
// +kubebuilder:object:root=true
type RemoteClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RemoteCluster `json:"items"`
}

func init() { kinds = append(kinds, &RemoteCluster{}, &RemoteClusterList{}) }
