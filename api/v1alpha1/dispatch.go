package v1alpha1

// What ties a copy to one attempt, beside its origin and the UIDs of its Job and its RemoteCluster.
const (
	// WorkloadAnnotation names the copy's QueuedWorkload.
	WorkloadAnnotation = "shardfleet.dev/workload"
	// WorkloadUIDLabel holds that Workload's UID.
	WorkloadUIDLabel = "shardfleet.dev/workload-uid"
	// AttemptLabel holds the attempt for which the copy was made.
	AttemptLabel = "shardfleet.dev/attempt"
)

// What a copy says of the hub's Job, by which an edit is told from a change that nobody made.
const (
	// JobRevisionAnnotation holds the revision of the Job that the copy is up to date with.
	JobRevisionAnnotation = "shardfleet.dev/job-revision"
	// TemplatesHashAnnotation identifies the pod templates that the copy was made from.
	TemplatesHashAnnotation = "shardfleet.dev/templates-hash"
)

// TopologyGroupLabel is on the pods of a set that requires a topology and was given no domain, as on a worker
// that has yet to add its nodes. They keep together by pod affinity on it.
const TopologyGroupLabel = "shardfleet.dev/topology-group"

// WorkerAnnotation names the RemoteCluster on which a hub Job runs or has finished.
const WorkerAnnotation = "shardfleet.dev/worker"

// JobsFinalizer keeps a RemoteCluster that has been given Jobs until none is left there.
const JobsFinalizer = "shardfleet.dev/jobs"

// RemoteClusterDrained is false while a deleted RemoteCluster still has Jobs, and says what they wait for.
const RemoteClusterDrained = "Drained"

// Reasons of RemoteClusterDrained.
const (
	// ReasonJobsRunning means that the deletion waits for Jobs to finish.
	ReasonJobsRunning = "JobsRunning"
	// ReasonJobsLeaving means that the Jobs are being taken back or given up.
	ReasonJobsLeaving = "JobsLeaving"
	// ReasonCollecting means that no Job is left, and that what followed them to the worker is being deleted.
	ReasonCollecting = "Collecting"
)

// Why the owner of a worker ends an attempt, or a Job. They are reasons of evictions, of Events, and
// of a hub Job's Failed condition.
const (
	// ReasonRejected means that the worker refused the copy.
	ReasonRejected = "Rejected"
	// ReasonDeclined means that the worker cannot take the Job as things are, through no fault of the Job.
	ReasonDeclined = "Declined"
	// ReasonStartTimeout means that the pods were not all ready in time.
	ReasonStartTimeout = "StartTimeout"
	// ReasonDisplaced means that a started Job has a pod for which its worker has no node.
	ReasonDisplaced = "Displaced"
	// ReasonAttemptsExhausted means that as many attempts have failed as the queue allows.
	ReasonAttemptsExhausted = "AttemptsExhausted"
	// ReasonDeadlineExceeded means that the Job's run time is up. It is Kubernetes' word for a Job's own deadline.
	ReasonDeadlineExceeded = "DeadlineExceeded"
	// ReasonCopyLost means that the copy is gone, and the fleet did not remove it.
	ReasonCopyLost = "CopyLost"
	// ReasonWorkerLost means that the worker cannot be reached. It is also a reason of RemoteClusterDrained.
	ReasonWorkerLost = "WorkerLost"
	// ReasonWorkerRemoved means that the RemoteCluster is deleted, with the policy Evict.
	ReasonWorkerRemoved = "WorkerRemoved"
	// ReasonWorkerDrained means that the worker is being emptied for maintenance.
	ReasonWorkerDrained = "WorkerDrained"
	// ReasonOrphaned means that the copy was left on a worker that is no longer in the fleet.
	ReasonOrphaned = "Orphaned"
)

// DeletionPolicy says what becomes of a worker's running Jobs when its RemoteCluster is deleted.
//
// +kubebuilder:validation:Enum=Wait;Evict;Orphan
type DeletionPolicy string

const (
	// DeletionWait lets them finish.
	DeletionWait DeletionPolicy = "Wait"
	// DeletionEvict takes them back into their queues.
	DeletionEvict DeletionPolicy = "Evict"
	// DeletionOrphan leaves their copies as they are. The hub's Jobs fail, as their end cannot be known.
	DeletionOrphan DeletionPolicy = "Orphan"
)
