package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// review changes one Job, or refuses it. The API server may ask about a Job several times in one
// request, so a second review changes nothing.
type review struct {
	job      jobkind.Job
	kueue    bool
	warnings []string
}

// surroundings is what a new Job's fate depends on.
type surroundings struct {
	parentQueued bool
	// clusterQueue is empty if the LocalQueue does not exist, and runOn if either does not.
	clusterQueue string
	runOn        v1alpha1.RunOn
	// hubOnly means that there is no worker, and that every queue so far runs its Jobs on the hub.
	hubOnly bool
	// source is the object from which a [jobkind.Templated] Job takes its pod templates, or nil if there is none.
	source *unstructured.Unstructured
}

func (r *review) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

func (r *review) kind() string { return r.job.Kind().Kind }

// label is the label by which the user names the queue.
func (r *review) label() string {
	if r.kueue {
		return v1alpha1.KueueQueueLabel
	}
	return v1alpha1.QueueLabel
}

func (r *review) queueName() string { return r.job.Object().GetLabels()[r.label()] }

func (r *review) setQueueLabel(name string) {
	own := r.job.Object().GetLabels()
	if own[v1alpha1.QueueLabel] = name; name == "" {
		delete(own, v1alpha1.QueueLabel)
	}
	r.job.Object().SetLabels(own)
}

func (r *review) create(s surroundings) error {
	job, queue := r.job, r.queueName()
	if s.parentQueued {
		r.setQueueLabel("")
		return nil
	}
	if controller := job.ManagedBy(); controller != "" && controller != v1alpha1.Dispatcher && controller != job.Kind().Dispatcher {
		r.warn("this %s is managed by %q, so Shardfleet does not queue it", r.kind(), controller)
		return nil
	}
	// Where Kueue's label counts as the fleet's, the Job has been taken by now.
	if !r.kueue && jobkind.LeftToKueue(job) {
		r.warn("this %s has the label %s, so Shardfleet leaves it to Kueue", r.kind(), v1alpha1.KueueQueueLabel)
		return nil
	}
	if own := jobkind.QueueName(job.Object()); own != "" && own != queue {
		return r.labelsDisagree(own)
	}
	if err := r.useSource(s.source); err != nil {
		return err
	}
	if err := r.check(); err != nil {
		return err
	}
	r.prepare()
	r.setQueueLabel(queue)

	// Kueue resumes any Job that it admits, so its users' manifests are often suspended to begin with.
	// A Job that already bears the fleet's marks has been reviewed before, or was copied from another.
	wantsSuspension := job.Suspended() && !r.kueue && !jobkind.OnHub(job)
	if err := jobkind.Restore(job); err != nil {
		return err
	}
	onHub := s.runOn == v1alpha1.RunOnHub || s.runOn == "" && s.hubOnly
	if s.runOn == "" {
		r.noteMissingQueue(s, onHub)
	}
	if onHub {
		job.SetManagedBy("")
		job.SetSuspended(true)
		jobkind.Annotate(job, v1alpha1.RunOnAnnotation, jobkind.RunOnHub)
		if wantsSuspension {
			jobkind.Annotate(job, v1alpha1.SuspendAnnotation, "true")
		}
		return r.check()
	}

	jobkind.Dispatch(job)
	if job.Suspended() {
		job.SetSuspended(wantsSuspension)
	}
	return nil
}

func (r *review) useSource(source *unstructured.Unstructured) error {
	templated, ok := r.job.(jobkind.Templated)
	if !ok {
		return nil
	}
	if source != nil {
		return templated.UseSource(source)
	}
	named, err := templated.Source()
	if err != nil {
		return err
	}
	return fmt.Errorf("%s %q does not exist on the hub: create it before the %s", named.GetKind(), named.GetName(), r.kind())
}

// prepare gives the Job what every queued one of its kind needs.
func (r *review) prepare() {
	jobkind.Annotate(r.job, v1alpha1.KindAnnotation, r.job.Kind().Definition)
	if adjusting, ok := r.job.(jobkind.Adjusting); ok {
		r.warnings = append(r.warnings, adjusting.Adjust()...)
	}
}

func (r *review) noteMissingQueue(s surroundings, onHub bool) {
	elsewhere := "the hub"
	if onHub {
		elsewhere = "workers"
	}
	then := fmt.Sprintf("the %s waits, and must be created again if the queue turns out to run on %s", r.kind(), elsewhere)
	if s.clusterQueue != "" {
		r.warn("ClusterQueue %q, behind LocalQueue %q, does not exist: %s", s.clusterQueue, r.queueName(), then)
		return
	}
	r.warn("LocalQueue %q does not exist in this namespace: %s", r.queueName(), then)
	r.job.Object().SetLabels(labels.Merge(r.job.Object().GetLabels(), labels.Set{v1alpha1.BeforeQueueLabel: "true"}))
}

func (r *review) labelsDisagree(own string) error {
	return fmt.Errorf("the label %s names %q, but %s names %q: make them agree", v1alpha1.QueueLabel, own, v1alpha1.KueueQueueLabel, r.queueName())
}

// check fails if the Job could never be queued.
func (r *review) check() error {
	if name := r.queueName(); len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("the label %s is %q, which no LocalQueue can be named: use lower-case letters, digits, '-' and '.'", r.label(), name)
	}
	sets, errPodSets := r.job.PodSets()
	_, errChoices := jobkind.ChoicesOf(r.job.Object())
	return errors.Join(errPodSets, errChoices, jobkind.CheckTopology(sets, jobkind.OnHub(r.job)))
}

func (r *review) update(old jobkind.Job) error {
	job, was := r.job, jobkind.QueueName(old.Object())
	_, wasLabelled := old.Object().GetLabels()[r.label()]
	switch {
	case was == "" && !wasLabelled:
		return fmt.Errorf("the label %s cannot be added to a %s that exists: create the %[2]s again with it", r.label(), r.kind())
	case was == "":
		return nil // It is older than its namespace's choice, or some other controller's.
	}
	for _, key := range []string{v1alpha1.RunOnAnnotation, v1alpha1.InjectedAnnotation} {
		jobkind.Annotate(job, key, old.Object().GetAnnotations()[key])
	}
	if !jobkind.Dispatched(old) && !jobkind.OnHub(old) {
		return nil
	}

	if r.kueue && r.queueName() != "" {
		if err := r.followKueue(old); err != nil {
			return err
		}
	} else if r.kueue {
		return nil
	}
	// A replacement from the user's own manifest lacks what was added at creation.
	if job.ManagedBy() == "" && jobkind.Dispatched(old) {
		job.SetManagedBy(old.ManagedBy())
	}
	if templated, ok := job.(jobkind.Templated); ok {
		templated.KeepSource(old)
	}
	r.prepare()
	if job.ManagedBy() != old.ManagedBy() {
		return fmt.Errorf("the managedBy of a queued %s cannot be changed", r.kind())
	}
	if err := jobkind.KeepInjected(job, old); err != nil {
		return fmt.Errorf("the %s has been admitted, and cannot be changed so until it has stopped: %w", r.kind(), err)
	}
	if _, finished := old.Outcome(); finished {
		return nil
	}
	if r.queueName() == "" {
		return fmt.Errorf("the label %s cannot be removed until the %s has finished: delete the %[2]s to take it out of its queue", r.label(), r.kind())
	}
	switch err := r.check(); {
	case err != nil:
		return err
	case jobkind.OnHub(old):
		return r.updateOnHub(old)
	case old.Object().GetAnnotations()[v1alpha1.WorkerAnnotation] != "":
		return r.checkRunning(old, "suspend it, wait until it has left its worker, edit it and resume it, which runs it from the start")
	}
	return nil
}

// followKueue keeps the fleet's label in step with Kueue's, and spec.suspend the queue's alone.
func (r *review) followKueue(old jobkind.Job) error {
	if own := jobkind.QueueName(r.job.Object()); own != "" && own != jobkind.QueueName(old.Object()) && own != r.queueName() {
		return r.labelsDisagree(own)
	}
	r.setQueueLabel(r.queueName())
	if r.job.Suspended() && !old.Suspended() {
		r.job.SetSuspended(false)
		r.warn("suspend is ignored for a %s with Kueue's label: annotate it with %s=true", r.kind(), v1alpha1.SuspendAnnotation)
	}
	return nil
}

// updateOnHub turns a user's change to spec.suspend, which is the queue's to set, into the annotation.
func (r *review) updateOnHub(old jobkind.Job) error {
	switch job := r.job; {
	case old.Suspended() && !job.Suspended():
		job.SetSuspended(true)
		if jobkind.Held(old) {
			jobkind.Annotate(job, v1alpha1.SuspendAnnotation, "")
		}
		r.warn("the %s stays suspended until its queue admits it", r.kind())
	case !old.Suspended() && job.Suspended():
		jobkind.Annotate(job, v1alpha1.SuspendAnnotation, "true")
	case !job.Suspended():
		return r.checkRunning(old, "suspend it, edit it and resume it")
	}
	return nil
}

// checkRunning refuses an edit that a running Job has not paid for.
func (r *review) checkRunning(old jobkind.Job, remedy string) error {
	before, errBefore := old.PodSets()
	after, errAfter := r.job.PodSets()
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return err
	}
	if !slices.EqualFunc(before, after, func(before, after jobkind.PodSet) bool {
		return after.Name == before.Name && after.Count <= before.Count && equality.Semantic.DeepEqual(after.Template, before.Template)
	}) {
		return fmt.Errorf("a running %s cannot get more or other pods than its queue admitted: %s", r.kind(), remedy)
	}
	if !slices.EqualFunc(before, after, func(before, after jobkind.PodSet) bool { return after.Count == before.Count }) {
		r.warn("the %s gives up the room of the pods that it loses, and cannot get them back while it runs", r.kind())
	}
	const key = v1alpha1.MaxRunTimeAnnotation
	if r.job.Object().GetAnnotations()[key] != old.Object().GetAnnotations()[key] || jobkind.OwnDeadline(r.job) != jobkind.OwnDeadline(old) {
		r.warn("the %s keeps the maximum run time with which it was admitted, until it is queued again", r.kind())
	}
	return nil
}
