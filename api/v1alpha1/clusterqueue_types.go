package v1alpha1

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// QueueFinalizer keeps a deleted ClusterQueue until no Job holds room in it, and a deleted Cohort until nothing is set aside in it.
const QueueFinalizer = "shardfleet.dev/queue-in-use"

// QueueActive is the condition that is true while a ClusterQueue or LocalQueue admits Jobs.
const QueueActive = "Active"

// Reasons of QueueActive. A ClusterQueue may also have ReasonInvalidSpec.
const (
	// ReasonReady means that the queue admits Jobs.
	ReasonReady = "Ready"
	// ReasonStopped means that the queue has a stop policy.
	ReasonStopped = "Stopped"
	// ReasonTerminating means that the ClusterQueue is deleted, and waits for its Jobs to end.
	ReasonTerminating = "Terminating"
	// ReasonChangingCohort means that the ClusterQueue is joining or leaving a cohort, which takes a moment.
	ReasonChangingCohort = "ChangingCohort"
	// ReasonClusterQueueDoesNotExist means that a LocalQueue names no ClusterQueue that exists.
	ReasonClusterQueueDoesNotExist = "ClusterQueueDoesNotExist"
	// ReasonClusterQueueIsInactive means that a LocalQueue's ClusterQueue is not Active.
	ReasonClusterQueueIsInactive = "ClusterQueueIsInactive"
)

// Reasons of the evictions that a queue's owner asks for.
const (
	// EvictionPreempted makes room for a Job of higher priority.
	EvictionPreempted = "Preempted"
	// EvictionReclaimed gives borrowed room back to a queue that needs its own quota.
	EvictionReclaimed = "Reclaimed"
	// EvictionQueueStopped follows from HoldAndDrain on either queue.
	EvictionQueueStopped = "QueueStopped"
)

// Defaults of a ClusterQueue's policies, which the API server fills in.
const (
	DefaultHoldAfter          = 10 * time.Minute
	DefaultStartTimeout       = 30 * time.Minute
	DefaultMaxAttempts        = 5
	DefaultLostWorkerTimeout  = 15 * time.Minute
	DefaultFailedRetention    = 24 * time.Hour
	DefaultSucceededRetention = 24 * time.Hour
)

// QueueingStrategy says whether a Job may pass an earlier one that does not fit.
//
// +kubebuilder:validation:Enum=Backfill;BestEffortFIFO;StrictFIFO
type QueueingStrategy string

const (
	// Backfill admits every Job that fits, unless it could delay one for which room is held.
	Backfill QueueingStrategy = "Backfill"
	// BestEffortFIFO admits every Job that fits.
	BestEffortFIFO QueueingStrategy = "BestEffortFIFO"
	// StrictFIFO admits nothing past a Job that waits for room in the same flavors.
	StrictFIFO QueueingStrategy = "StrictFIFO"
)

// RunOn says where a queue's Jobs run.
//
// +kubebuilder:validation:Enum=Workers;Hub
type RunOn string

const (
	// RunOnWorkers copies each Job to one worker.
	RunOnWorkers RunOn = "Workers"
	// RunOnHub suspends and resumes Jobs on the hub itself.
	RunOnHub RunOn = "Hub"
)

// StopPolicy stops a queue.
//
// +kubebuilder:validation:Enum=None;Hold;HoldAndDrain
type StopPolicy string

const (
	// StopNone lets the queue run.
	StopNone StopPolicy = "None"
	// StopHold admits nothing more, and lets admitted Jobs finish.
	StopHold StopPolicy = "Hold"
	// StopHoldAndDrain also takes admitted Jobs back into the queue.
	StopHoldAndDrain StopPolicy = "HoldAndDrain"
)

// Holds reports whether the policy keeps Jobs from being admitted.
func (p StopPolicy) Holds() bool { return p == StopHold || p == StopHoldAndDrain }

// PreemptionPolicy says which Jobs may be evicted for one that does not fit.
//
// +kubebuilder:validation:Enum=Never;LowerPriority;LowerOrNewerEqualPriority
type PreemptionPolicy string

const (
	// PreemptNever evicts none.
	PreemptNever PreemptionPolicy = "Never"
	// PreemptLowerPriority evicts Jobs of lower priority.
	PreemptLowerPriority PreemptionPolicy = "LowerPriority"
	// PreemptLowerOrNewerEqualPriority also evicts younger Jobs of the same priority.
	PreemptLowerOrNewerEqualPriority PreemptionPolicy = "LowerOrNewerEqualPriority"
)

// ClusterQueue is a quota of resources for which Jobs wait in order.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=shardfleet,shortName=cqueue
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Active",type=string,JSONPath=`.status.conditions[?(@.type=="Active")].status`
// +kubebuilder:printcolumn:name="Run On",type=string,JSONPath=`.spec.runOn`
// +kubebuilder:printcolumn:name="Pending",type=integer,JSONPath=`.status.pendingWorkloads`
// +kubebuilder:printcolumn:name="Admitted",type=integer,JSONPath=`.status.admittedWorkloads`
// +kubebuilder:printcolumn:name="Shard",type=string,JSONPath=`.status.shard`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Cohort",type=string,JSONPath=`.status.cohort`
// +kubebuilder:printcolumn:name="Strategy",type=string,priority=1,JSONPath=`.spec.queueingStrategy`
// +kubebuilder:printcolumn:name="Reason",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Active")].reason`
type ClusterQueue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the resources, who may use them, and the policies.
	Spec ClusterQueueSpec `json:"spec"`
	// Status is the totals.
	// +optional
	Status ClusterQueueStatus `json:"status,omitzero"`
}

// ClusterQueueSpec is what an administrator writes.
//
// +kubebuilder:validation:XValidation:rule="self.runOn != 'Hub' || self.flavors.all(f, !has(f.clusterSelector))",message="a queue that runs on the hub chooses no worker: remove its flavors' clusterSelector"
type ClusterQueueSpec struct {
	// NamespaceSelector chooses the namespaces whose Jobs are admitted: {} is all, and omitted is none.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// Cohort names the queues with which this one shares idle room. Omitted, it neither lends nor borrows.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +optional
	Cohort string `json:"cohort,omitempty"`

	// Weight is the queue's share of its cohort's idle room, relative to the other queues'.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +optional
	Weight int32 `json:"weight,omitempty"`

	// FairSharing is None, or LocalQueues to order Jobs of one priority by their LocalQueues' recent use.
	// +kubebuilder:default=None
	// +optional
	FairSharing FairSharing `json:"fairSharing,omitempty"`

	// QueueingStrategy says which Jobs may pass one that waits for room: under BestEffortFIFO all, under
	// StrictFIFO none, and under Backfill all at first, and later only those that cannot delay it.
	// +kubebuilder:default=Backfill
	// +optional
	QueueingStrategy QueueingStrategy `json:"queueingStrategy,omitempty"`

	// Backfill tunes that strategy.
	// +kubebuilder:default={}
	// +optional
	Backfill BackfillPolicy `json:"backfill,omitzero"`

	// MaxRunTime is the longest that a Job may run before it fails. Omitted, there is no limit.
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration, such as 72h"
	// +optional
	MaxRunTime *metav1.Duration `json:"maxRunTime,omitempty"`

	// Priorities, at most 64, are the only ones that order the queue: a Job names one in the label
	// shardfleet.dev/priority, or else has 0. Omitted, a Job's priority is its pods'.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Priorities []Priority `json:"priorities,omitempty"`

	// RunOn is Workers or Hub, and cannot be changed.
	// +kubebuilder:default=Workers
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="runOn cannot be changed: make another ClusterQueue"
	// +optional
	RunOn RunOn `json:"runOn,omitempty"`

	// StopPolicy is None, Hold to admit nothing more, or HoldAndDrain to take admitted Jobs back too.
	// +kubebuilder:default=None
	// +optional
	StopPolicy StopPolicy `json:"stopPolicy,omitempty"`

	// Preemption says which Jobs give way to one that does not fit.
	// +kubebuilder:default={}
	// +optional
	Preemption Preemption `json:"preemption,omitzero"`

	// Flavors is the kinds of capacity, at most 64, in order of preference. Each pod set takes one.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	Flavors []Flavor `json:"flavors"`

	// Start limits how long and how often a Job may try to start on a worker.
	// +kubebuilder:default={}
	// +optional
	Start StartPolicy `json:"start,omitzero"`

	// LostWorker says what becomes of Jobs whose worker cannot be reached. A Job may choose otherwise.
	// +kubebuilder:default={}
	// +kubebuilder:validation:XValidation:rule="!has(self.timeout) || duration(self.timeout) > duration('0s')",message="timeout must be a positive duration, such as 15m"
	// +optional
	LostWorker LostWorker `json:"lostWorker,omitzero"`

	// Retention is how long a finished copy, with its logs, stays on its worker.
	// +kubebuilder:default={}
	// +optional
	Retention Retention `json:"retention,omitzero"`
}

// Preemption says which Jobs give way.
type Preemption struct {
	// WithinQueue is Never, LowerPriority to evict as few of the lowest priorities as make room, or
	// LowerOrNewerEqualPriority to evict younger Jobs of the same priority too.
	// +kubebuilder:default=Never
	// +optional
	WithinQueue PreemptionPolicy `json:"withinQueue,omitempty"`

	// Reclaim says which borrowers a Job within the queue's quota may evict: Any, LowerPriority or Never.
	// +kubebuilder:default=Any
	// +optional
	Reclaim ReclaimPolicy `json:"reclaim,omitempty"`

	// MinRunTime is how long the queue's Jobs are safe from preemption and reclaim after their admission.
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration that is not negative, such as 10m"
	// +optional
	MinRunTime *metav1.Duration `json:"minRunTime,omitempty"`
}

// BackfillPolicy tunes the strategy Backfill.
type BackfillPolicy struct {
	// HoldAfter is how old the first blocked Job of a flavor must be before room is held for it.
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration that is not negative, such as 10m"
	// +optional
	HoldAfter *metav1.Duration `json:"holdAfter,omitempty"`
}

// Priority is a place in a queue's order that a Job can name.
type Priority struct {
	// Name is a label value, unique within the queue.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Name string `json:"name"`
	// Value orders the queue, highest first.
	Value int32 `json:"value"`
	// NamespaceSelector reserves the priority for some namespaces. Omitted, all may use it.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
}

// Flavor is one kind of capacity, such as a model of GPU in one region. In a cohort, flavors of one
// name are one flavor.
type Flavor struct {
	// Name is a DNS label, unique within the queue.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// ClusterSelector chooses, by their RemoteClusters' labels, the workers that have the flavor.
	// Omitted, all do.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// NodeLabels, at most 8, is added to the pods' node selector. Pods that ask for other values of
	// these labels do not get the flavor.
	// +kubebuilder:validation:MaxProperties=8
	// +optional
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`

	// Tolerations, at most 8, is added to the pods'.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// NodeTaints, at most 8, keeps the flavor from pods that tolerate them neither themselves nor by Tolerations.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +optional
	NodeTaints []corev1.Taint `json:"nodeTaints,omitempty"`

	// Quota is how much of the flavor the queue's Jobs may request without borrowing, on all workers together:
	// at most 64 resources, named as in a container's requests, or pods. The flavor has none of a
	// resource that only other flavors list. One that no flavor lists is free, unless it is an extended resource.
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['cpu', 'memory', 'ephemeral-storage', 'pods'] || k.startsWith('hugepages-') || k.contains('/') && !k.startsWith('requests.') && !k.startsWith('limits.') && !k.startsWith('count/'))",message="each key must be pods or a resource as a container requests it, such as cpu or nvidia.com/gpu, with no requests. before it"
	// +optional
	Quota map[corev1.ResourceName]resource.Quantity `json:"quota,omitempty"`

	// BorrowingLimit is the most that the queue may use beyond its quota. Of a resource that it omits,
	// the queue may borrow all that is idle. Only resources that Quota lists can be borrowed.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	BorrowingLimit map[corev1.ResourceName]resource.Quantity `json:"borrowingLimit,omitempty"`

	// LendingLimit is the most of its quota that others may borrow. Of a resource that it omits, that is all.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	LendingLimit map[corev1.ResourceName]resource.Quantity `json:"lendingLimit,omitempty"`
}

// StartPolicy limits a Job's attempts to start. It has started once all its pods are ready.
type StartPolicy struct {
	// Timeout is how long one attempt may take, before the Job is taken back and tried elsewhere.
	// +kubebuilder:default="30m"
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration, such as 30m"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// MaxAttempts is how many attempts may fail before the Job does.
	// +kubebuilder:default=5
	// +kubebuilder:validation:Minimum=1
	// +optional
	MaxAttempts int32 `json:"maxAttempts,omitempty"`
}

// Retention is how long finished copies stay on workers.
type Retention struct {
	// Succeeded applies to a Job that completed.
	// +kubebuilder:default="24h"
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration that is not negative, such as 1h"
	// +optional
	Succeeded *metav1.Duration `json:"succeeded,omitempty"`

	// Failed applies to a Job that failed.
	// +kubebuilder:default="24h"
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration that is not negative, such as 24h"
	// +optional
	Failed *metav1.Duration `json:"failed,omitempty"`
}

// QueueTotals is the figures that both kinds of queue report.
type QueueTotals struct {
	// PendingWorkloads is how many Jobs wait, other than suspended ones.
	// +optional
	PendingWorkloads int32 `json:"pendingWorkloads"`

	// ReservingWorkloads is how many hold room in the ClusterQueue.
	// +optional
	ReservingWorkloads int32 `json:"reservingWorkloads"`

	// AdmittedWorkloads is how many of those their ClusterQuotas have let start.
	// +optional
	AdmittedWorkloads int32 `json:"admittedWorkloads"`

	// FlavorsReservation is what the reserving Jobs hold.
	// +listType=map
	// +listMapKey=name
	// +optional
	FlavorsReservation []FlavorUsage `json:"flavorsReservation,omitempty"`

	// FlavorsUsage is what the admitted Jobs hold.
	// +listType=map
	// +listMapKey=name
	// +optional
	FlavorsUsage []FlavorUsage `json:"flavorsUsage,omitempty"`
}

// FlavorUsage is how much of one flavor is taken.
type FlavorUsage struct {
	// Name is the flavor's.
	Name string `json:"name"`
	// Resources is the amounts.
	// +optional
	Resources corev1.ResourceList `json:"resources,omitempty"`
}

// ClusterQueueStatus is written by the queue's owner.
type ClusterQueueStatus struct {
	QueueTotals `json:",inline"`
	Sharing     `json:",inline"`

	// Cohort is the one that the queue is in now. It follows the spec's.
	// +optional
	Cohort string `json:"cohort,omitempty"`

	// Move is set while the queue changes cohort.
	// +optional
	Move *QueueMove `json:"move,omitempty"`

	// Shard is the replica that owns the queue, or its cohort.
	// +optional
	Shard string `json:"shard,omitempty"`

	// SetAside is the assignments that are being written. Their room is taken until their Workloads change.
	// A cohort has its queues'.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +optional
	SetAside []AssignmentSetAside `json:"setAside,omitempty"`

	// Conditions holds Active, whose reason is Ready, Stopped, InvalidSpec, ChangingCohort or Terminating.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// AssignmentSetAside is an assignment that may be written to one version of one QueuedWorkload.
type AssignmentSetAside struct {
	// Namespace holds the Workload.
	Namespace string `json:"namespace"`
	// Name is the Workload's.
	Name string `json:"name"`
	// ResourceVersion is the version of the Workload that may be replaced.
	ResourceVersion string `json:"resourceVersion"`
	// PodSets gives each pod set's flavor.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	PodSets []PodSetAssignment `json:"podSets"`
	// Cluster is the worker, or absent if the Job runs on the hub.
	// +optional
	Cluster *ClusterReference `json:"cluster,omitempty"`
	// Outranks is the assignment's.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Outranks []types.UID `json:"outranks,omitempty"`
}

// ClusterQueueList is a list of ClusterQueues.
//
// +kubebuilder:object:root=true
type ClusterQueueList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterQueue `json:"items"`
}

func init() { kinds = append(kinds, &ClusterQueue{}, &ClusterQueueList{}) }
