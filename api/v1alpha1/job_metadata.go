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

	// KueueRequiredTopologyAnnotation stands for [RequiredTopologyAnnotation].
	KueueRequiredTopologyAnnotation = "kueue.x-k8s.io/podset-required-topology"
	// KueuePreferredTopologyAnnotation stands for [PreferredTopologyAnnotation].
	KueuePreferredTopologyAnnotation = "kueue.x-k8s.io/podset-preferred-topology"
)

// What the fleet puts on a queued Job. Nobody else may change them.
const (
	// RunOnAnnotation is "Hub" on a Job that was suspended at its creation, to wait for its queue. It is
	// "Workers" on a Job for workers whose managedBy is not [Dispatcher], as its kind would refuse that.
	RunOnAnnotation = "shardfleet.dev/run-on"
	// TemplatesAnnotation holds the pod templates that a Job takes from another object, as they were at its creation.
	TemplatesAnnotation = "shardfleet.dev/templates"
	// KindAnnotation holds the definition of a configured kind, by which the command line reads the Job.
	KindAnnotation = "shardfleet.dev/kind"
	// InjectedAnnotation records what an attempt's flavors added to the pod templates.
	InjectedAnnotation = "shardfleet.dev/injected"
)

// UnstartedAnnotation is "true" on a copy of a custom resource until it is started.
const UnstartedAnnotation = "shardfleet.dev/unstarted"

// DefaultQueueLabel is "true" on a namespace that has a default LocalQueue. In no other does a Job that names
// no queue depend on the fleet.
const DefaultQueueLabel = "shardfleet.dev/has-default-queue"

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
	// KueuePriorityLabel stands for [PriorityLabel] there.
	KueuePriorityLabel = "kueue.x-k8s.io/priority-class"
	// AcceptKueueLabel is "true" on a namespace whose Jobs may name their queue as they would for Kueue.
	AcceptKueueLabel = "shardfleet.dev/accept-kueue-label"
)
