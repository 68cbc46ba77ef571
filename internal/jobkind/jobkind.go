// Package jobkind lets the fleet treat batch/v1 Jobs, JobSets and configured kinds alike.
package jobkind

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Kind is a kind of object that can be queued.
type Kind interface {
	GroupVersionKind() schema.GroupVersionKind
	GroupVersionResource() schema.GroupVersionResource
	// New returns an empty object, for a client to fill.
	New() client.Object
	// Wrap reads and changes obj in place. It panics unless obj has the type that New returns.
	Wrap(obj client.Object) Job
}

// Job is one object of a [Kind], on the hub or on a worker.
type Job interface {
	Kind() Kind
	Object() client.Object

	// PodSets returns the pods that run at one time. It fails if the object has none, or is not
	// shaped as its kind's definition says, or if an amount is negative or absurd.
	PodSets() ([]PodSet, error)
	// SetPlacement replaces the node selector and tolerations of one pod set's template.
	SetPlacement(podSet string, nodeSelector map[string]string, tolerations []corev1.Toleration) error

	Suspended() bool
	SetSuspended(suspended bool)
	// ManagedBy is empty if the kind's own controller runs the Job.
	ManagedBy() string
	// SetManagedBy clears the field if given no name.
	SetManagedBy(controller string)

	// PodsReady reports whether every pod that should run now is ready, or has ended for good.
	PodsReady() bool
	// Stopped reports whether the kind's controller has obeyed a suspension, and no pod is left.
	Stopped() bool
	// ForgetStart clears what in a stopped Job's status keeps its template from changing, and reports whether there was any.
	ForgetStart() bool
	// Outcome returns the result as soon as it is decided, which cannot be undone, and is empty
	// before. Pods may remain until finished is true as well.
	Outcome() (result v1alpha1.Result, finished bool)
	// MayHavePods reports whether a finished Job's status leaves it open that some of its pods still run.
	MayHavePods() bool
	// Ended returns when a finished Job says that it ended, or the zero time.
	Ended() time.Time
	// Expiry returns when a finished Job has outlived its time to live, if it has one that only the
	// kind's own controller would honour.
	Expiry() (at time.Time, expires bool)
	// Abort writes the status that has the kind's own controller stop an undecided Job, as failed.
	Abort(reason, message string, now time.Time)

	relay

	// need returns what is left to run of one of the Job's pod sets.
	need(set PodSet) Need
	// labelsPods reports whether the kind's controller puts the Job's UID on its pods, under [PodLabel].
	labelsPods() bool
	// setPodLabel sets a label on one pod set's template, or removes it if value is empty.
	setPodLabel(podSet, key, value string)
	// useTemplates replaces the pod templates with those of a Job of the same kind.
	useTemplates(from Job)
	// setAmounts gives one pod set's containers the requests and limits of those in like.
	setAmounts(podSet string, like *corev1.PodSpec)
	// work returns the spec, less the fields that say when or by whom it is run or removed.
	work() any
}

// PodSet is a number of like pods.
type PodSet struct {
	Name  string
	Count int32
	// Template may share memory with the Job, and must not be changed.
	Template *corev1.PodTemplateSpec
}

// Clone returns a Job that shares nothing with job.
func Clone(job Job) Job {
	obj, _ := job.Object().DeepCopyObject().(client.Object)
	return job.Kind().Wrap(obj)
}

// QueueName returns the LocalQueue that a Job names, if any. The webhook has already copied Kueue's
// label where that counts, and taken the label from the children of a queued object.
func QueueName(job client.Object) string { return job.GetLabels()[v1alpha1.QueueLabel] }

// Dispatched reports whether job is the fleet's to run on a worker.
func Dispatched(job Job) bool { return job.ManagedBy() == v1alpha1.Dispatcher }

// RunOnHub is the one value of [v1alpha1.RunOnAnnotation].
const RunOnHub = "Hub"

// OnHub reports whether job is the fleet's to suspend and resume on the hub.
func OnHub(job Job) bool {
	return job.ManagedBy() == "" && job.Object().GetAnnotations()[v1alpha1.RunOnAnnotation] == RunOnHub
}

// Held reports whether job's user wants it suspended.
func Held(job Job) bool {
	return job.Object().GetAnnotations()[v1alpha1.SuspendAnnotation] == "true" || !OnHub(job) && job.Suspended()
}
