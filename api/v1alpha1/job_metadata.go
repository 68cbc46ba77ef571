package v1alpha1

// What users may put on a queued Job, beside [QueueLabel].
const (
	// ClusterSelectorAnnotation narrows the Job's workers. It is a label selector in kubectl's notation.
	ClusterSelectorAnnotation = "shardfleet.dev/cluster-selector"
	// LostWorkerAnnotation is a [LostWorkerPolicy], in place of the queue's.
	LostWorkerAnnotation = "shardfleet.dev/lost-worker"
	// LostWorkerTimeoutAnnotation is the duration that goes with the policy Requeue.
	LostWorkerTimeoutAnnotation = "shardfleet.dev/lost-worker-timeout"
	// MaxRunTimeAnnotation is a duration after which the Job fails. It lets the Job pass one for which room is held.
	MaxRunTimeAnnotation = "shardfleet.dev/max-run-time"
	// PriorityLabel names one of the priorities of the Job's ClusterQueue. It may change while the Job waits.
	PriorityLabel = "shardfleet.dev/priority"
	// SuspendAnnotation, if "true", suspends the Job. It serves where spec.suspend is the queue's to set.
	SuspendAnnotation = "shardfleet.dev/suspend"
)

// What users may put on a queued Job's pod templates. Each names a node label, such as a rack's.
const (
	// RequiredTopologyAnnotation has the pods run on nodes with one value of that label.
	RequiredTopologyAnnotation = "shardfleet.dev/required-topology"
	// PreferredTopologyAnnotation does so if there is room, and otherwise lets them run anywhere.
	PreferredTopologyAnnotation = "shardfleet.dev/preferred-topology"
)

// What the fleet puts on a Job that runs on the hub. Nobody else may change them.
const (
	// RunOnAnnotation is "Hub" on a Job that was suspended at its creation, to wait for its queue.
	RunOnAnnotation = "shardfleet.dev/run-on"
	// InjectedAnnotation records what an attempt's flavors added to the pod templates.
	InjectedAnnotation = "shardfleet.dev/injected"
)

// A namespace's Jobs are watched only while it has a LocalQueue, a Workload or QueuedJobsLabel.
const (
	// BeforeQueueLabel is "true" on a Job that was created before its LocalQueue.
	BeforeQueueLabel = "shardfleet.dev/created-before-queue"
	// QueuedJobsLabel is "true" on a namespace that has had such a Job.
	QueuedJobsLabel = "shardfleet.dev/queued-jobs"
)

const (
	// KueueQueueLabel stands for [QueueLabel] in a namespace that has [AcceptKueueLabel].
	KueueQueueLabel = "kueue.x-k8s.io/queue-name"
	// AcceptKueueLabel is "true" on a namespace whose Jobs may name their queue as they would for Kueue.
	AcceptKueueLabel = "shardfleet.dev/accept-kueue-label"
)
