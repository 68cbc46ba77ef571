package convert

import (
	"cmp"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

const (
	noCohort = "it has no effect in a queue with no cohort"
	// defaultLocalQueue is the name of the LocalQueue to which Kueue gives Jobs that name none.
	defaultLocalQueue = "default"
)

func isV1beta1(obj *manifest.Object) bool { return obj.APIVersion == kueueGroup+"/v1beta1" }

// clusterQueue writes out each default of Kueue's that differs from ours.
func (c *converter) clusterQueue(obj *manifest.Object) {
	spec := obj.Field("spec")
	cohort := spec.Field("cohortName")
	if isV1beta1(obj) {
		cohort = spec.Field("cohort")
	}
	queue := &v1alpha1.ClusterQueue{
		ObjectMeta: c.metadata(obj, obj.Name),
		Spec: v1alpha1.ClusterQueueSpec{
			NamespaceSelector: readSelector(spec.Field("namespaceSelector")),
			Cohort:            c.root(readOptionalName(cohort)),
			QueueingStrategy:  cmp.Or(readEnum(spec.Field("queueingStrategy"), v1alpha1.BestEffortFIFO, v1alpha1.StrictFIFO), v1alpha1.BestEffortFIFO),
			FairSharing:       c.admissionMode(spec.Field("admissionScope", "admissionMode")),
			StopPolicy:        readStopPolicy(spec),
			Priorities:        c.priorities,
			// Kueue never gives up on a Job whose pods do not get ready.
			Start: v1alpha1.StartPolicy{MaxAttempts: math.MaxInt32},
		},
	}
	inCohort := queue.Spec.Cohort != ""
	groups := c.resourceGroups(spec.Field("resourceGroups"))
	for _, o := range slices.Concat(groups...) {
		c.findFlavor(o)
		c.checkLimits(o, inCohort)
	}
	queue.Spec.Flavors = c.flatten(obj, groups, c.pool(queue.Spec.Cohort))
	queue.Spec.Preemption = c.preemption(spec.Field("preemption"), inCohort)
	c.flavorOrder(spec, groups, &queue.Spec)
	c.runOn(obj, groups, &queue.Spec)
	if inCohort {
		c.weigh(spec, "the queues of cohort "+queue.Spec.Cohort, &queue.Spec.Weight)
	} else {
		c.noteWeight(spec, noCohort)
	}
	c.queues[obj.Name] = queue
	c.emit("ClusterQueue", queue)
}

// runOn fills in where a queue's Jobs run, and what follows from that.
func (c *converter) runOn(obj *manifest.Object, groups [][]*offer, spec *v1alpha1.ClusterQueueSpec) {
	runOn, workers := c.placement(obj)
	spec.RunOn = runOn
	for i := range spec.Flavors {
		spec.Flavors[i].ClusterSelector = workers
	}
	if runOn == v1alpha1.RunOnWorkers {
		spec.LostWorker.Policy = v1alpha1.LostWorkerRequeue
		c.note(obj.Value, "as under MultiKueue, a lost worker's Jobs are requeued, and so may run twice: remove lostWorker to have them wait")
	}
	for _, o := range slices.Concat(groups...) {
		switch at := o.at.Field("name"); {
		case o.topology == "":
		case runOn == v1alpha1.RunOnHub:
			c.lose(at, "flavor %s has the topology %s, and only Jobs that run on workers are placed by one: set runOn: Workers, or give the pods an affinity", o.name, o.topology)
		default:
			c.note(at, "Jobs keep their required or preferred topology in flavor %s, but Kueue's slices and pod set groups are ignored", o.name)
		}
	}
}

func (c *converter) admissionMode(v *manifest.Value) v1alpha1.FairSharing {
	const byUsage = "UsageBasedAdmissionFairSharing"
	if readEnum(v, byUsage, "NoAdmissionFairSharing") != byUsage {
		return ""
	}
	c.note(v, "it becomes fairSharing: LocalQueues, where recent use orders Jobs after their priority and not before it")
	return v1alpha1.FairSharingLocalQueues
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
		Spec: v1alpha1.LocalQueueSpec{
			ClusterQueue: readName(spec.Field("clusterQueue")), StopPolicy: readStopPolicy(spec), Default: obj.Name == defaultLocalQueue,
		},
	}
	queue.Namespace = obj.Namespace
	behind := c.queues[queue.Spec.ClusterQueue]
	if behind == nil {
		c.note(spec.Field("clusterQueue"), "ClusterQueue %s is not in the input: Jobs wait until it is imported too", queue.Spec.ClusterQueue)
	}
	if behind == nil || behind.Spec.FairSharing == v1alpha1.FairSharingLocalQueues {
		c.weigh(spec, "the LocalQueues of "+queue.Spec.ClusterQueue, &queue.Spec.Weight)
	} else {
		c.noteWeight(spec, "it has no effect, as the ClusterQueue has no admission fair sharing")
	}
	if queue.Spec.Default {
		c.note(obj.Field("metadata", "name"), "it takes the namespace's Jobs that name no queue: apply it only once Kueue has left the namespace")
	}
	c.emit("LocalQueue", queue)
}
