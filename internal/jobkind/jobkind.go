// Package jobkind lets the fleet treat every kind of job alike. A kind is a [Kind], whose objects have the
// core methods of [Job] and any of the capabilities in capabilities.go. Each kind has a folder here,
// and package catalog lists those that are built in.
package jobkind

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Kind describes a kind of object that can be queued.
type Kind struct {
	schema.GroupVersionKind
	// Resource is the kind's plural, as RBAC and webhooks name it.
	Resource string

	// New returns an empty object, for a client to fill.
	New func() client.Object
	// Wrap reads and changes obj in place. It panics unless obj has the type that New returns.
	Wrap func(obj client.Object) Job

	// Dispatcher is the managedBy that keeps the kind's own controller from a Job for workers.
	Dispatcher string
	// Definition is the value of [v1alpha1.KindAnnotation], or empty for a kind that is built in.
	Definition string
	// Sources are the kinds from which a [Templated] Job can take its pod templates.
	Sources []Source

	// SuspendPath is the field that suspends it, with dots between the names.
	SuspendPath string
	// PodLabel is the label in which its pods hold its UID. Unlike an owner reference, that outlasts an
	// orphaning delete and reaches the pods of its children.
	PodLabel string
	// PodLabelsPath, if it has one pod template, is that template's labels in CEL.
	PodLabelsPath string

	// Native kinds are part of Kubernetes. Every cluster serves them, an older one may rightly drop their
	// defaults, and a write of their status takes annotations with it.
	Native bool
	// EndsAfterPods means that its status calls it finished or stopped only once its pods have ended.
	EndsAfterPods bool
	// MakesJobs means that its controller may run its pods through other jobs, which its cost covers.
	MakesJobs bool
}

// MultiKueue is the only managedBy that some operators accept beside their own.
const MultiKueue = "kueue.x-k8s.io/multikueue"

// Source is a kind of object that holds pod templates, in the group and version of the Jobs that name it.
type Source struct {
	Kind, Resource string
	Namespaced     bool
}

// GroupVersionResource returns the kind's resource.
func (k *Kind) GroupVersionResource() schema.GroupVersionResource {
	return k.GroupVersion().WithResource(k.Resource)
}

// Job is one object of a [Kind], on the hub or on a worker.
type Job interface {
	Kind() *Kind
	Object() client.Object
	Spec
	Status
}

// Spec is what a Job asks for.
type Spec interface {
	// PodSets returns the most pods that run at one time, with the containers that the kind's controller adds.
	// It fails if the object has none, or is not shaped as its kind says, or if an amount is negative or absurd.
	PodSets() ([]PodSet, error)
	// EditTemplate changes one pod set's template. Fields that are newer than this program survive.
	EditTemplate(podSet string, edit func(*corev1.PodTemplateSpec)) error
	// UseTemplates takes the templates of another Job of its kind, exactly as they are.
	UseTemplates(from Job)

	Suspended() bool
	SetSuspended(suspended bool)
	// ManagedBy is empty if the kind's own controller runs the Job.
	ManagedBy() string
	// SetManagedBy clears the field if given no name.
	SetManagedBy(controller string)

	// Work returns, for hashing, the spec less the fields that say when or by whom it is run or removed.
	Work() any
	// Bare returns a new Job with this one's spec, less what is true of the hub alone.
	Bare() Job
}

// Status is how far a Job has come. The Show methods change a hub Job's status in place, only in ways
// that the API server accepts, and not at all when called a second time.
type Status interface {
	// PodsReady reports whether every pod that should run now is ready, or has ended for good.
	PodsReady() bool
	// Stopped reports whether the kind's controller has obeyed a suspension.
	Stopped() bool
	// Outcome returns the result as soon as it is decided, which cannot be undone, and is empty
	// before. Pods may remain until finished is true as well.
	Outcome() (result v1alpha1.Result, finished bool)

	// ShowCopy shows the status of a started copy, which must be of the same kind.
	ShowCopy(workerCopy Job, now time.Time)
	// ShowWaiting shows that no copy runs. The Job's result must not be decided.
	ShowWaiting(now time.Time)
	// ShowOutcome shows an end that no copy can report. A result that the Job already has stands.
	ShowOutcome(outcome *v1alpha1.Outcome)
	// Abort writes the status that has the kind's own controller stop an undecided Job, as failed.
	Abort(reason, message string, now time.Time)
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
func Dispatched(job Job) bool {
	by := job.ManagedBy()
	return by == v1alpha1.Dispatcher || by != "" && by == job.Kind().Dispatcher && runOn(job) == v1alpha1.RunOnWorkers
}

// Dispatch makes job the fleet's to run on a worker. Where its managedBy could be another
// controller's, an annotation tells them apart.
func Dispatch(job Job) {
	job.SetManagedBy(job.Kind().Dispatcher)
	if Annotate(job, v1alpha1.RunOnAnnotation, ""); !Dispatched(job) {
		Annotate(job, v1alpha1.RunOnAnnotation, string(v1alpha1.RunOnWorkers))
	}
}

// LeftToKueue reports whether job names a queue of Kueue's and was not taken by the fleet, in a kind for
// which the two have the same managedBy.
func LeftToKueue(job Job) bool {
	return job.Kind().Dispatcher == MultiKueue && job.Object().GetLabels()[v1alpha1.KueueQueueLabel] != "" && !Dispatched(job) && !OnHub(job)
}

func runOn(job Job) v1alpha1.RunOn {
	return v1alpha1.RunOn(job.Object().GetAnnotations()[v1alpha1.RunOnAnnotation])
}

// RunOnHub is the value of [v1alpha1.RunOnAnnotation] on a Job that runs on the hub.
const RunOnHub = string(v1alpha1.RunOnHub)

// OnHub reports whether job is the fleet's to suspend and resume on the hub.
func OnHub(job Job) bool { return job.ManagedBy() == "" && runOn(job) == v1alpha1.RunOnHub }

// Held reports whether job's user wants it suspended.
func Held(job Job) bool {
	return job.Object().GetAnnotations()[v1alpha1.SuspendAnnotation] == "true" || !OnHub(job) && job.Suspended()
}

// ShowsWaiting reports whether ShowWaiting would leave job as it is.
func ShowsWaiting(job Job) bool {
	waiting := Clone(job)
	waiting.ShowWaiting(time.Time{})
	return equality.Semantic.DeepEqual(job.Object(), waiting.Object())
}

// WaitingReason explains the Suspended condition of a Job that runs nowhere. Without that condition,
// kubectl would call the Job running.
func WaitingReason(job Job) (reason, message string) {
	if Held(job) {
		return "JobSuspended", "Job suspended"
	}
	return "Queued", "Job is waiting in its queue"
}
