package convert

import (
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

const (
	noLending     = "queues do not lend to each other, so each has only its nominal quota: raise that, or merge the queues and give each tenant a ClusterQuota"
	noFairSharing = "there is no fair sharing: limit each tenant with a ClusterQuota"
	noTopology    = "placement does not know topology: give the pods an affinity"
)

func isV1beta1(obj *manifest.Object) bool { return obj.APIVersion == kueueGroup+"/v1beta1" }

func (c *converter) clusterQueue(obj *manifest.Object) {
	spec := obj.Field("spec")
	strategy := readEnum(spec.Field("queueingStrategy"), v1alpha1.BestEffortFIFO, v1alpha1.StrictFIFO)
	queue := &v1alpha1.ClusterQueue{
		ObjectMeta: c.metadata(obj, obj.Name),
		Spec: v1alpha1.ClusterQueueSpec{
			NamespaceSelector: readSelector(spec.Field("namespaceSelector")),
			QueueingStrategy:  omitDefault(strategy, v1alpha1.BestEffortFIFO),
			StopPolicy:        readStopPolicy(spec),
			Preemption:        c.preemption(spec.Field("preemption")),
			Flavors:           c.flatten(obj),
		},
	}
	runOn, workers := c.placement(obj)
	queue.Spec.RunOn = runOn
	for i := range queue.Spec.Flavors {
		queue.Spec.Flavors[i].ClusterSelector = workers
	}

	cohort := "cohortName"
	if isV1beta1(obj) {
		cohort = "cohort"
	}
	c.loseUnless(spec.Field(cohort), noLending)
	fungibility := spec.Field("flavorFungibility")
	c.loseUnless(fungibility.Field("whenCanBorrow"), noLending, "MayStopSearch", "Borrow")
	c.loseUnless(fungibility.Field("preference"), noLending, "BorrowingOverPreemption")
	c.loseUnless(fungibility.Field("whenCanPreempt"), "a Job tries every flavor before it preempts", "TryNextFlavor")
	c.loseUnless(spec.Field("admissionScope", "admissionMode"), noFairSharing, "NoAdmissionFairSharing")
	c.fairSharing(spec)
	c.emit("ClusterQueue", queue)
}

func (c *converter) preemption(v *manifest.Value) v1alpha1.Preemption {
	const ownQueueOnly = "a Job preempts only in its own ClusterQueue"
	c.loseUnless(v.Field("reclaimWithinCohort"), ownQueueOnly, "Never")
	c.loseUnless(v.Field("borrowWithinCohort", "policy"), ownQueueOnly, "Never")
	c.loseUnless(v.Field("borrowWithinCohort", "maxPriorityThreshold"), ownQueueOnly)

	const lowerOrNewer = "LowerOrNewerEqualPriority"
	within := v.Field("withinClusterQueue")
	policy := readEnum(within, v1alpha1.PreemptNever, v1alpha1.PreemptLowerPriority, lowerOrNewer)
	if policy == lowerOrNewer {
		c.lose(within, "it becomes LowerPriority, since a Job never preempts one of its own priority")
		policy = v1alpha1.PreemptLowerPriority
	}
	return v1alpha1.Preemption{WithinQueue: omitDefault(policy, v1alpha1.PreemptNever)}
}

func (c *converter) fairSharing(spec *manifest.Value) {
	if weight := spec.Field("fairSharing", "weight"); weight.Present() {
		if amount := weight.Quantity(); amount.CmpInt64(1) != 0 {
			c.lose(weight, noFairSharing)
		}
	}
}

func readStopPolicy(spec *manifest.Value) v1alpha1.StopPolicy {
	return omitDefault(readEnum(spec.Field("stopPolicy"), v1alpha1.StopNone, v1alpha1.StopHold, v1alpha1.StopHoldAndDrain), v1alpha1.StopNone)
}

func (c *converter) localQueue(obj *manifest.Object) {
	if len(obj.Name) > validation.LabelValueMaxLength {
		c.skip(obj, Lost, "no Job's label can hold a name of more than %d characters", validation.LabelValueMaxLength)
		return
	}
	spec := obj.Field("spec")
	queue := &v1alpha1.LocalQueue{
		ObjectMeta: c.metadata(obj, obj.Name),
		Spec:       v1alpha1.LocalQueueSpec{ClusterQueue: readName(spec.Field("clusterQueue")), StopPolicy: readStopPolicy(spec)},
	}
	queue.Namespace = obj.Namespace
	c.fairSharing(spec)
	if !c.has("ClusterQueue", "", queue.Spec.ClusterQueue) {
		c.note(spec.Field("clusterQueue"), "ClusterQueue %s is not in the input: Jobs wait until it is imported too", queue.Spec.ClusterQueue)
	}
	if obj.Name == "default" {
		c.lose(obj.Field("metadata", "name"), "Kueue puts Jobs with no queue label in the queue of this name, and Shardfleet leaves them unqueued: label them")
	}
	c.emit("LocalQueue", queue)
}
