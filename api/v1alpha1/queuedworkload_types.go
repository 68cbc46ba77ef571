package v1alpha1

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// QueueLabel names a Job's LocalQueue.
	QueueLabel = "shardfleet.dev/queue"
	// Dispatcher is the managedBy of a Job that runs on a worker.
	Dispatcher = "shardfleet.dev/dispatcher"

	// FlavorLabel names the flavor of a pod whose Job a queue runs on the hub.
	FlavorLabel = "shardfleet.dev/flavor"
	// FlavorKeyInfix joins a flavor's name to a key of a ClusterQuota, which then counts only that
	// flavor: a100.flavor.shardfleet.dev/requests.nvidia.com/gpu.
	FlavorKeyInfix = ".flavor.shardfleet.dev/"

	// QueuePartitionLabel holds the partition of a Workload's cohort, or of its ClusterQueue if that has none.
	QueuePartitionLabel = "shardfleet.dev/queue-partition"
	// ClusterPartitionLabel holds the partition of a Workload's worker, while it has one or holds room on one.
	ClusterPartitionLabel = "shardfleet.dev/cluster-partition"
	// CopyFinalizer keeps a Workload until its copy is gone or given up, or its pods on the hub have gone,
	// and its use has been counted.
	CopyFinalizer = "shardfleet.dev/copy"
)

// MaxAvoidClusters is the most names that [QueuedWorkloadStatus] holds in AvoidClusters.
const MaxAvoidClusters = 1000

// QueuedWorkload is the fleet's record of one queued Job. Only the fleet writes it: the owners of
// its namespace, its queue and its worker in turn. Status is no subresource, so a decision and a
// partition label change in one write, and one resourceVersion orders all three writers.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=shardfleet,shortName=qwl
// +kubebuilder:printcolumn:name="Job",type=string,JSONPath=`.spec.job.name`
// +kubebuilder:printcolumn:name="Queue",type=string,JSONPath=`.spec.localQueue`
// +kubebuilder:printcolumn:name="Worker",type=string,JSONPath=`.status.assignment.cluster.name`
// +kubebuilder:printcolumn:name="Attempt",type=integer,JSONPath=`.status.attempt`
// +kubebuilder:printcolumn:name="Outcome",type=string,JSONPath=`.status.outcome.result`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.job.kind`
// +kubebuilder:printcolumn:name="ClusterQueue",type=string,priority=1,JSONPath=`.spec.clusterQueue`
// +kubebuilder:printcolumn:name="Max Run Time",type=string,priority=1,JSONPath=`.spec.maxRunTime`
type QueuedWorkload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the Job needs.
	Spec QueuedWorkloadSpec `json:"spec"`
	// Status is how far it has come.
	// +optional
	Status QueuedWorkloadStatus `json:"status,omitzero"`
}

// QueuedWorkloadSpec is written by the namespace's owner. While there is an assignment, only
// JobRevision, Suspended and LostWorker change, and Cohort when its queue's does.
type QueuedWorkloadSpec struct {
	// Job is the object that the user applied.
	Job JobReference `json:"job"`
	// SpecHash identifies the Job's spec as it was priced. No other spec is ever started.
	SpecHash string `json:"specHash"`
	// JobRevision changes with each edit of a Job for workers, which its worker's owner then passes on.
	// +optional
	JobRevision string `json:"jobRevision,omitempty"`

	// LocalQueue is the queue that the Job names.
	LocalQueue string `json:"localQueue"`
	// ClusterQueue is the queue behind it, or empty while there is an obstacle.
	// +optional
	ClusterQueue string `json:"clusterQueue,omitempty"`
	// Cohort is that queue's.
	// +optional
	Cohort string `json:"cohort,omitempty"`
	// Obstacle is what keeps the Job from joining a ClusterQueue, such as a missing LocalQueue.
	// +optional
	Obstacle *Obstacle `json:"obstacle,omitempty"`

	// Priority comes first in the order, highest first.
	// +optional
	Priority int32 `json:"priority,omitempty"`
	// Created is when the Job was, and comes second in the order.
	Created metav1.Time `json:"created"`

	// MaxRunTime is how long each attempt may last. Absent, there is no limit.
	// +optional
	MaxRunTime *metav1.Duration `json:"maxRunTime,omitempty"`

	// PodSets is the pods that run at one time.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	PodSets []PodSet `json:"podSets"`

	// ClusterSelector is the Job's own label selector over RemoteClusters, in kubectl's notation.
	// +optional
	ClusterSelector string `json:"clusterSelector,omitempty"`
	// LastWorker is where the Job says that it has run, as one restored from a backup does.
	// +optional
	LastWorker *ClusterReference `json:"lastWorker,omitempty"`
	// LostWorker, if set, is the Job's own choice in place of its queue's.
	// +optional
	LostWorker *LostWorker `json:"lostWorker,omitempty"`

	// Suspended keeps the Workload from being assigned.
	// +optional
	Suspended bool `json:"suspended,omitempty"`
}

// JobReference names a Job, or an object of another kind that is queued as one, in the same namespace.
type JobReference struct {
	// APIVersion is its group and version.
	APIVersion string `json:"apiVersion"`
	// Kind is its kind.
	Kind string `json:"kind"`
	// Name is its name, and its copy's.
	Name string `json:"name"`
	// UID tells it from another of that name.
	UID types.UID `json:"uid"`
}

// Obstacle is why a Job is in no ClusterQueue.
type Obstacle struct {
	// Reason is one word, such as LocalQueueDoesNotExist.
	Reason string `json:"reason"`
	// Message is for the Job's user.
	Message string `json:"message"`
}

// PodSet is a number of like pods.
type PodSet struct {
	// Name is unique within the Job.
	Name string `json:"name"`
	// Count is how many run at once.
	// +kubebuilder:validation:Minimum=0
	Count int32 `json:"count"`
	// Requests is what each one requests, with sidecars, overhead and defaults.
	// +optional
	Requests corev1.ResourceList `json:"requests,omitempty"`
	// Template is the parts of such a pod that decide its cost and its place, with defaults applied. Labels that repeat
	// the Job's name or UID are blank.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Template corev1.PodTemplateSpec `json:"template"`
}

// LostWorkerPolicy says what becomes of a Job whose worker cannot be reached.
//
// +kubebuilder:validation:Enum=Wait;Requeue
type LostWorkerPolicy string

const (
	// LostWorkerWait keeps the Job where it is, so that it never runs twice.
	LostWorkerWait LostWorkerPolicy = "Wait"
	// LostWorkerRequeue runs the Job elsewhere, although it may still be running.
	LostWorkerRequeue LostWorkerPolicy = "Requeue"
)

// LostWorker is a policy for Jobs whose worker cannot be reached.
type LostWorker struct {
	// Policy is Wait or Requeue.
	// +kubebuilder:default=Wait
	// +optional
	Policy LostWorkerPolicy `json:"policy,omitempty"`
	// Timeout is how long the worker must have been lost before a Job is requeued. The default is 15m.
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// WorkloadPhase is Waiting, Suspended, Reserved, Starting, Running, Stopping, Succeeded or Failed.
type WorkloadPhase string

const (
	// WorkloadWaiting holds no room.
	WorkloadWaiting WorkloadPhase = "Waiting"
	// WorkloadSuspended asks for none.
	WorkloadSuspended WorkloadPhase = "Suspended"
	// WorkloadReserved has room in its queue, and waits for its ClusterQuotas to be charged.
	WorkloadReserved WorkloadPhase = "Reserved"
	// WorkloadStarting has all its room, and pods that are not all ready yet.
	WorkloadStarting WorkloadPhase = "Starting"
	// WorkloadRunning has had all its pods ready.
	WorkloadRunning WorkloadPhase = "Running"
	// WorkloadStopping is evicted, suspended or deleted, and holds its room until its pods have gone.
	WorkloadStopping WorkloadPhase = "Stopping"
	// WorkloadSucceeded is final.
	WorkloadSucceeded = WorkloadPhase(ResultSucceeded)
	// WorkloadFailed is final.
	WorkloadFailed = WorkloadPhase(ResultFailed)
)

// QueuedWorkloadStatus says, for each field, who writes it.
type QueuedWorkloadStatus struct {
	// Phase sums up the fields below. Whoever changes those writes it.
	// +optional
	Phase WorkloadPhase `json:"phase,omitempty"`
	// Reason is one word for why the Job waits, does not start, stops or has ended. A queue gives its own
	// once that has lasted a few seconds.
	// +optional
	Reason string `json:"reason,omitempty"`

	// Attempt counts assignments. The queue's owner raises it with each.
	// +optional
	Attempt int32 `json:"attempt,omitempty"`

	// Assignment is set by the queue's owner. The namespace's owner may end it until it is charged, and
	// ends any on the hub. After that only the worker's owner does, once the copy is gone or given up.
	// +optional
	Assignment *Assignment `json:"assignment,omitempty"`

	// Hold is set by the queue's owner while room is being cleared for the Job. It lasts until a worker accepts the Job.
	// +optional
	Hold *Hold `json:"hold,omitempty"`

	// QuotaWait is set by the namespace's owner when a ClusterQuota has had no room for the Job.
	// +optional
	QuotaWait *QuotaWait `json:"quotaWait,omitempty"`

	// NotBefore, by the hub's clock, is the end of the backoff after a failed attempt.
	// +optional
	NotBefore *metav1.Time `json:"notBefore,omitempty"`
	// FailedStarts counts the attempts that were rejected or not ready in time.
	// +optional
	FailedStarts int32 `json:"failedStarts,omitempty"`
	// AvoidClusters is the workers on which those were, the latest last. Others are preferred.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +optional
	AvoidClusters []string `json:"avoidClusters,omitempty"`
	// Refusals is the workers that have lately turned the Job down, the latest last. That is no failed start.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Refusals []Refusal `json:"refusals,omitempty"`

	// Progress is set by the worker's owner before it takes a copy back. The next copy goes on from there.
	// +optional
	Progress *Progress `json:"progress,omitempty"`

	// Spent is the room that attempts have used and given back, the latest last. Whoever gives it back adds to it, and
	// the namespace's owner removes what its UsageLedger has counted.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Spent []SpentRoom `json:"spent,omitempty"`

	// History is the last 8 attempts that used room and have ended, the latest last. It is written with Spent.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +optional
	History []PastAttempt `json:"history,omitempty"`

	// Outcome is set once, by whoever sees the Job end. It frees all quota, and is final.
	// +optional
	Outcome *Outcome `json:"outcome,omitempty"`
}

// QuotaWait keeps a Workload out of its queue while a ClusterQuota has no room for it.
type QuotaWait struct {
	// Reason is ExceedsQuota or CannotPrice if no room that comes free would help, and otherwise empty.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message names the quota, the need and what was free.
	Message string `json:"message"`
	// RoomSince is when room came, by the hub's clock. From then the Workload may be assigned again,
	// and the room is held for it for a few seconds.
	// +optional
	RoomSince *metav1.Time `json:"roomSince,omitempty"`
	// Flavors is, by pod set, those for which the Job asks its quotas.
	// +optional
	Flavors map[string]string `json:"flavors,omitempty"`
	// FullFlavors is set if only limits on these flavors are in the way. The queue may assign others.
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +optional
	FullFlavors []string `json:"fullFlavors,omitempty"`
	// Preempting is set by the queue's owner, which stops no Job for this one until there is room in
	// its quotas. That room is then held for some minutes, while the others stop.
	// +optional
	Preempting bool `json:"preempting,omitempty"`
}

// Progress is the completions of a batch/v1 Job.
type Progress struct {
	// Cluster is the worker on which it last ran.
	Cluster string `json:"cluster"`
	// Succeeded is how many there are.
	Succeeded int32 `json:"succeeded"`
	// CompletedIndexes says which, for an Indexed Job.
	// +optional
	CompletedIndexes string `json:"completedIndexes,omitempty"`
}

// Result is how a Job ended.
//
// +kubebuilder:validation:Enum=Succeeded;Failed
type Result string

// The results.
const (
	ResultSucceeded Result = "Succeeded"
	ResultFailed    Result = "Failed"
)

// Outcome is the end of a Job.
type Outcome struct {
	// Result is Succeeded or Failed.
	Result Result `json:"result"`
	// Time is when that was recorded, by the hub's clock.
	Time metav1.Time `json:"time"`
	// Reason is set if the fleet, and not the Job's own controller, ended it.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message explains Reason, or an unusual end, to the Job's user.
	// +optional
	Message string `json:"message,omitempty"`
}

// Reserving reports whether the Workload holds room in its queue.
func (w *QueuedWorkload) Reserving() bool {
	return w.Status.Assignment != nil && w.Status.Outcome == nil
}

// Admitted reports whether it also has all else that it needs to run.
func (w *QueuedWorkload) Admitted() bool { return w.Reserving() && w.Status.Assignment.Charged }

// Pending reports whether it waits for an assignment.
func (w *QueuedWorkload) Pending() bool {
	return w.Status.Assignment == nil && w.Status.Outcome == nil && !w.Spec.Suspended && w.DeletionTimestamp == nil
}

// HeldPodSets returns the pod sets, each with as many pods as the Workload now needs room for.
func (w *QueuedWorkload) HeldPodSets() []PodSet {
	sets := w.Spec.PodSets
	if w.Status.Assignment == nil {
		return sets
	}
	for _, given := range w.Status.Assignment.PodSets {
		if i := slices.IndexFunc(sets, func(set PodSet) bool { return set.Name == given.Name }); i >= 0 && given.Count != nil {
			sets = slices.Clone(sets)
			sets[i].Count = *given.Count
		}
	}
	return sets
}

// Flavors returns, by pod set, the flavors that the Workload has, or waits for room in.
func (w *QueuedWorkload) Flavors() map[string]string {
	if a := w.Status.Assignment; a != nil {
		return FlavorsOf(a.PodSets)
	} else if wait := w.Status.QuotaWait; wait != nil {
		return wait.Flavors
	}
	return nil
}

// FlavorsOf returns each pod set's flavor.
func FlavorsOf(sets []PodSetAssignment) map[string]string {
	flavors := make(map[string]string, len(sets))
	for _, set := range sets {
		flavors[set.Name] = set.Flavor
	}
	return flavors
}

// Unassign ends the assignment, and with it the worker owner's interest in a Workload that holds no nodes.
func (w *QueuedWorkload) Unassign() {
	w.Status.Assignment = nil
	if hold := w.Status.Hold; hold == nil || hold.Cluster == nil {
		delete(w.Labels, ClusterPartitionLabel)
	}
}

// QueuedWorkloadList is a list of QueuedWorkloads.
//
// +kubebuilder:object:root=true
type QueuedWorkloadList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []QueuedWorkload `json:"items"`
}

func init() { kinds = append(kinds, &QueuedWorkload{}, &QueuedWorkloadList{}) }
