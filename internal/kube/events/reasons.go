package events

// Why a Job is in no queue, beside v1alpha1.ReasonClusterQueueDoesNotExist.
const (
	ReasonNotQueued       = "NotQueued"
	ReasonNoLocalQueue    = "LocalQueueDoesNotExist"
	ReasonNoPriorityClass = "PriorityClassDoesNotExist"
	ReasonNoPriority      = "PriorityNotAvailable"
	ReasonRunsElsewhere   = "QueueRunsElsewhere"
	ReasonInvalidJob      = "InvalidJob"
	ReasonKindDisabled    = "KindDisabled"
)

// Why a queue holds a Job back.
const (
	// ReasonWaitingForRoom is the ordinary wait for other Jobs to end.
	ReasonWaitingForRoom = "WaitingForRoom"
	// ReasonQueueInactive means that the ClusterQueue or the LocalQueue admits nothing.
	ReasonQueueInactive = "QueueInactive"
	// ReasonNamespaceNotSelected means that the ClusterQueue is not for this namespace.
	ReasonNamespaceNotSelected = "NamespaceNotSelected"
	// ReasonInadmissible means that the Job would not be admitted to an empty queue either.
	ReasonInadmissible = "Inadmissible"
	// ReasonNoWorker means that no worker can take the Job.
	ReasonNoWorker = "NoWorker"
	// ReasonRecovering means that the Job may be running already, on a worker that cannot tell yet.
	ReasonRecovering = "Recovering"
)

// Why a quota holds a pod or a Job back.
const (
	ReasonWaitingForQuota = "WaitingForQuota"
	ReasonExceedsQuota    = "ExceedsQuota"
	ReasonCannotPrice     = "CannotPrice"
)

// Why a Job's copy has not started on its worker.
const (
	ReasonMissingReference = "MissingReference"
	ReasonNotReady         = "NotReady"
)

// What befalls a Job that has started.
const (
	// ReasonEditNotApplied means that the copy runs on without an edit of the hub's Job.
	ReasonEditNotApplied = "EditNotApplied"
	// ReasonCopyChanged means that someone changed the copy on its worker, and that this was undone.
	ReasonCopyChanged = "CopyChanged"
	// ReasonNotCopied means that the copy runs without something that the Job has on the hub.
	ReasonNotCopied = "NotCopied"
	// ReasonProgressLost means that a new copy cannot go on from the completions of an earlier one.
	ReasonProgressLost = "ProgressLost"
	// ReasonPodsRemain means that a Job has ended or is gone, and holds room for pods that have not.
	ReasonPodsRemain = "PodsRemain"
)
