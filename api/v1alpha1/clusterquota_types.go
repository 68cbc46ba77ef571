package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// QuotaGate is the scheduling gate at which a pod waits for its ClusterQuotas.
	QuotaGate = "shardfleet.dev/quota"
	// WaitingLabel is on a pod for as long as QuotaGate is. Its value is the namespace's partition.
	WaitingLabel = "shardfleet.dev/waiting"
	// GatedLabel is "true" on a namespace that an enforced quota selects by annotation, since a
	// webhook's selector sees only labels. The fleet sets it.
	GatedLabel = "shardfleet.dev/gated"
	// LimitedLabel is "true" on a namespace once its managed ResourceQuotas are in force. Until then, what
	// they will count is created only with the fleet's consent. The fleet sets it.
	LimitedLabel = "shardfleet.dev/limited"
	// DrainedLabel is "true" on a terminating namespace in which nothing runs or can start. Until then its
	// quotas give out no room unless they have its QuotaShare. The fleet sets it.
	DrainedLabel = "shardfleet.dev/drained"
	// ChargedAnnotation holds a ResourceClaim's own UID once its ClusterQuotas have admitted it. Until then
	// it is allocated no device. The fleet sets it.
	ChargedAnnotation = "shardfleet.dev/charged"
	// LabelsOnlyLabel is "true" on a ClusterQuota that selects by labels alone. The fleet sets it, so that
	// the policy which stands in for GatedLabel need not try that quota on every new pod.
	LabelsOnlyLabel = "shardfleet.dev/labels-only"
	// BypassLabel is set to "true" on a namespace by an administrator, and suspends enforcement there.
	BypassLabel = "shardfleet.dev/bypass"
)

// ClusterQuotaEnforced is true when every namespace that a ClusterQuota selects is gated and counted,
// and no grant remains that could take the quota past its limit.
const ClusterQuotaEnforced = "Enforced"

// Reasons of ClusterQuotaEnforced.
const (
	ReasonEnforcing       = "Enforcing"
	ReasonAuditing        = "Auditing"
	ReasonInvalidSpec     = "InvalidSpec"
	ReasonWebhookNotReady = "WebhookNotReady"
	ReasonCounting        = "Counting"
	ReasonReclaiming      = "Reclaiming"
	ReasonBypassed        = "Bypassed"
)

// Enforcement says what a ClusterQuota does about its limits.
//
// +kubebuilder:validation:Enum=Enforce;Audit
type Enforcement string

const (
	// EnforcementEnforce makes pods wait, and refuses other objects, while there is no room.
	EnforcementEnforce Enforcement = "Enforce"
	// EnforcementAudit counts and reports, and holds nothing back.
	EnforcementAudit Enforcement = "Audit"
)

// ClusterQuota limits what a set of namespaces may use between them.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=shardfleet,shortName=cquota
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Enforced",type=string,JSONPath=`.status.conditions[?(@.type=="Enforced")].status`
// +kubebuilder:printcolumn:name="Namespaces",type=integer,JSONPath=`.status.namespaces`
// +kubebuilder:printcolumn:name="Waiting",type=integer,JSONPath=`.status.waitingPods`
// +kubebuilder:printcolumn:name="Used",type=string,JSONPath=`.status.used`
// +kubebuilder:printcolumn:name="Limit",type=string,JSONPath=`.status.hard`
// +kubebuilder:printcolumn:name="Reason",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Enforced")].reason`
// +kubebuilder:printcolumn:name="Shard",type=string,JSONPath=`.status.shard`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 200",message="a ClusterQuota's name may have at most 200 characters"
type ClusterQuota struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the limits and the namespaces that share them.
	Spec ClusterQuotaSpec `json:"spec"`
	// Status is the totals.
	// +optional
	Status ClusterQuotaStatus `json:"status,omitzero"`
}

// ClusterQuotaSpec is a ResourceQuota's spec, for many namespaces.
//
// +kubebuilder:validation:XValidation:rule="!has(self.scopes) || !('BestEffort' in self.scopes && 'NotBestEffort' in self.scopes || 'Terminating' in self.scopes && 'NotTerminating' in self.scopes)",message="scopes conflict: no pod can be in a scope and in its opposite"
type ClusterQuotaSpec struct {
	// Selector chooses the namespaces. It never chooses kube-system or the fleet's own.
	Selector QuotaSelector `json:"selector"`

	// Hard is the limits, under the names that ResourceQuota uses and any that Rules charge. A key for
	// pods that is prefixed with "NAME.flavor.shardfleet.dev/" counts only the flavor NAME.
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.contains('/') || k.startsWith('hugepages-') || k.startsWith('requests.hugepages-') || k in ['pods', 'cpu', 'memory', 'ephemeral-storage', 'requests.cpu', 'requests.memory', 'requests.ephemeral-storage', 'limits.cpu', 'limits.memory', 'limits.ephemeral-storage', 'requests.storage', 'persistentvolumeclaims', 'services', 'services.nodeports', 'services.loadbalancers', 'secrets', 'configmaps', 'replicationcontrollers', 'resourcequotas'])",message="each key must be one that ResourceQuota knows, such as requests.cpu or count/jobs.batch, or a custom key with a slash"
	// +optional
	Hard map[corev1.ResourceName]resource.Quantity `json:"hard,omitempty"`

	// Scopes narrow the quota to the objects that are in all of them, as in ResourceQuota.
	// +listType=set
	// +kubebuilder:validation:MaxItems=7
	// +kubebuilder:validation:items:Enum=Terminating;NotTerminating;BestEffort;NotBestEffort;PriorityClass;CrossNamespacePodAffinity;VolumeAttributesClass
	// +optional
	Scopes []corev1.ResourceQuotaScope `json:"scopes,omitempty"`

	// ScopeSelector narrows it further, as in ResourceQuota.
	// +optional
	ScopeSelector *corev1.ScopeSelector `json:"scopeSelector,omitempty"`

	// Enforcement is Enforce, or Audit to count and report while holding nothing back.
	// +kubebuilder:default=Enforce
	// +optional
	Enforcement Enforcement `json:"enforcement,omitempty"`

	// Rules change what some pods cost. The first rule that matches a pod applies.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Rules []UsageRule `json:"rules,omitempty"`
}

// QuotaSelector chooses the namespaces that match both its parts.
//
// +kubebuilder:validation:XValidation:rule="has(self.annotations) && size(self.annotations) > 0 || has(self.labels) && (has(self.labels.matchLabels) && size(self.labels.matchLabels) > 0 || has(self.labels.matchExpressions) && size(self.labels.matchExpressions) > 0)",message="the selector is empty: give it labels or annotations"
type QuotaSelector struct {
	// Labels selects by a namespace's labels.
	// +optional
	Labels *metav1.LabelSelector `json:"labels,omitempty"`

	// Annotations must all be on a namespace, with these values.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// UsageRule says what a kind of pod costs, in CEL expressions over the variable pod.
type UsageRule struct {
	// Name identifies the rule in messages.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// Match is true for the pods to which the rule applies.
	Match Expression `json:"match"`

	// Cost gives, for keys of Hard, an amount: a quantity, a string such as "2Gi", or an integer.
	// For the other keys the pod costs what it would without the rule.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=16
	Cost map[corev1.ResourceName]Expression `json:"cost"`
}

// Expression is CEL source text.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=2048
type Expression string

// ClusterQuotaStatus is the sum of a quota's shares.
type ClusterQuotaStatus struct {
	// Hard is the limits to which Used belongs.
	// +optional
	Hard corev1.ResourceList `json:"hard,omitempty"`

	// Used is the total of all selected namespaces. As in a ResourceQuota, it counts what is just being admitted.
	// +optional
	Used corev1.ResourceList `json:"used,omitempty"`

	// Namespaces is how many namespaces are selected.
	// +optional
	Namespaces int32 `json:"namespaces"`

	// WaitingPods is how many pods that this quota would charge are at the gate, or in Jobs that wait for it.
	// +optional
	WaitingPods int32 `json:"waitingPods"`

	// Scarce is the resources of which all that is free is held for a waiting pod.
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Scarce []corev1.ResourceName `json:"scarce,omitempty"`

	// Shard is the replica that totals this quota.
	// +optional
	Shard string `json:"shard,omitempty"`

	// SetAside is the grants that are being raised. Their room is taken until their shares change.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +optional
	SetAside []SetAside `json:"setAside,omitempty"`

	// Conditions holds Enforced.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SetAside is a grant that may be written to one version of one share.
type SetAside struct {
	// Namespace holds the share.
	Namespace string `json:"namespace"`
	// ResourceVersion is the version of the share that the grant may replace.
	ResourceVersion string `json:"resourceVersion"`
	// Granted is the share's whole new grant.
	Granted corev1.ResourceList `json:"granted"`
}

// ClusterQuotaList is a list of ClusterQuotas.
//
// +kubebuilder:object:root=true
type ClusterQuotaList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterQuota `json:"items"`
}

func init() { kinds = append(kinds, &ClusterQuota{}, &ClusterQuotaList{}) }
