package explain

import (
	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// queueReasons are those that a queue gives.
var queueReasons = []string{
	events.ReasonWaitingForRoom, events.ReasonQueueInactive, events.ReasonNamespaceNotSelected,
	events.ReasonInadmissible, events.ReasonNoWorker, events.ReasonRecovering,
}

// advice says what to do about a reason. One that is missing, as from a newer fleet, still has its message.
var advice = map[string]string{
	// Jobs and pods.
	events.ReasonNotQueued:                  "Delete it and create it again.",
	events.ReasonNoLocalQueue:               "Create the LocalQueue, or correct the label " + v1alpha1.QueueLabel + ".",
	v1alpha1.ReasonClusterQueueDoesNotExist: "Have an administrator create the ClusterQueue, or use another LocalQueue.",
	events.ReasonNoPriorityClass:            "Have an administrator create the PriorityClass on the hub, or name another.",
	events.ReasonNoPriority:                 "Correct the label, which keeps the Job's age, or have an administrator change the ClusterQueue's priorities.",
	events.ReasonRunsElsewhere:              "Delete it and create it again.",
	events.ReasonInvalidJob:                 "Correct what the message names.",
	events.ReasonKindDisabled:               "Have an administrator enable the kind again, or delete the Job.",
	events.ReasonWaitingForQuota:            "Wait, end other work under that ClusterQuota, or have an administrator raise it.",
	events.ReasonExceedsQuota:               "Request less, or have an administrator raise the ClusterQuota.",
	events.ReasonCannotPrice:                "Give the pods what the message asks for, or have an administrator correct the ClusterQuota.",
	events.ReasonWaitingForRoom:             "Wait for other Jobs to end, ask for less, or have an administrator add the quota or the nodes that it lacks.",
	events.ReasonQueueInactive:              "Have the queue's stopPolicy lifted or its spec corrected, or use another queue.",
	events.ReasonNamespaceNotSelected:       "Use another queue, or have an administrator widen the ClusterQueue's namespaceSelector.",
	events.ReasonInadmissible:               "Waiting will not help. Request less, use another queue, or have an administrator change the flavors.",
	events.ReasonNoWorker:                   "Check its cluster selector, and its pods' size, node selector, tolerations and topology, or have an administrator bring a worker back.",
	events.ReasonRecovering:                 "Wait for that worker, or have an administrator do what the message says.",
	workload.ReasonBackoff:                  "Fix the cause before its attempts run out.",
	events.ReasonMissingReference:           "Create what is missing, as the message says. The Job then starts by itself.",
	events.ReasonNotReady:                   "Fix what the worker reports, or the Job is taken back after its queue's start.timeout.",
	v1alpha1.ReasonDeclined:                 "Have an administrator give a worker what the message names. The Job then starts by itself.",
	events.ReasonEditNotApplied:             "Undo the edit, or suspend and resume the Job, which runs it from the start.",
	events.ReasonPodsRemain:                 "Wait for those pods to end, or delete them.",
	v1alpha1.ReasonAttemptsExhausted:        "Fix the cause, and create the Job again.",
	v1alpha1.ReasonDeadlineExceeded:         "Create it again with a longer limit, or in a queue that allows one.",
	v1alpha1.ReasonDisplaced:                "Wait for the worker's room to return, or suspend and resume the Job to queue it again now.",
	v1alpha1.ReasonCopyLost:                 "Check whether its work was done before you create it again.",
	v1alpha1.ReasonOrphaned:                 "Look on that cluster itself: the copy may still be running.",

	// Workers.
	v1alpha1.ReasonBadKubeConfig:      "Correct or replace the kubeconfig that spec.kubeConfig names.",
	v1alpha1.ReasonUnsafeKubeConfig:   "Use a kubeconfig with inline credentials, or give every replica the flag that the message names.",
	v1alpha1.ReasonCredentialsRefused: "Join the worker again, or put new credentials in its kubeconfig.",
	v1alpha1.ReasonPermissionDenied:   "Give the fleet's account on the worker the right that the message names.",
	v1alpha1.ReasonUnreachable:        "Check the worker's API server, its certificate, and the network from the replicas to it.",
	v1alpha1.ReasonDuplicateCluster:   "Delete one of the two RemoteClusters.",
	v1alpha1.ReasonHubCluster:         "Use a worker's kubeconfig. For Jobs on the hub, use a ClusterQueue with runOn: Hub.",
	v1alpha1.ReasonJobsRunning:        "Wait, or set spec.deletionPolicy to Evict or Orphan.",

	// Quotas and queues.
	v1alpha1.ReasonInvalidSpec:            "Correct what the message names.",
	v1alpha1.ReasonAuditing:               "Set spec.enforcement to Enforce to hold pods back.",
	v1alpha1.ReasonCounting:               "Wait. If this lasts, check that namespace's owner, and kube-controller-manager's resourcequota controller.",
	v1alpha1.ReasonWebhookNotReady:        "Check that the hub's API server can reach the replicas' webhooks.",
	v1alpha1.ReasonBypassed:               "Remove the label " + v1alpha1.BypassLabel + " from the namespace once the emergency is over.",
	v1alpha1.ReasonStopped:                "Set spec.stopPolicy to None.",
	v1alpha1.ReasonChangingCohort:         "Wait a moment. Its running Jobs are not disturbed.",
	v1alpha1.ReasonTerminating:            "Wait for its Jobs to end, or set spec.stopPolicy to HoldAndDrain.",
	v1alpha1.ReasonClusterQueueIsInactive: "Have an administrator look at the ClusterQueue.",
}

// evictionAdvice is for a Job that is stopping.
var evictionAdvice = map[string]string{
	v1alpha1.EvictionPreempted:      "Wait. It returns to its queue with its age, and has spent no attempt. A higher priority would protect it.",
	v1alpha1.EvictionReclaimed:      "Wait. It returns to its queue with its age, and has spent no attempt. A queue that stays within its quota loses no Job this way.",
	v1alpha1.ReasonWorkerDrained:    "Wait. It returns to its queue with its age, has spent no attempt, and can run on another worker.",
	v1alpha1.ReasonDeadlineExceeded: "It fails once its pods have stopped. Create it again with a longer limit, or in a queue that allows one.",
}

func advised(state State, reason, message string) Verdict {
	return Verdict{state, reason, message, advice[reason]}
}
