package dispatch

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/attempt"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// revision is a round's one try at bringing a started copy up to date. None restarts the Job.
type revision struct {
	tried bool
	// unapplied says why the copy goes on without an edit, if it does.
	unapplied string
}

// outdated leaves alone what else a worker changes, as its admission control may have every right to.
func (r *round) outdated() bool {
	return !r.revision.tried && (r.edited() || r.recounted() || r.unstamped() || r.rehashed())
}

// rehashed reports whether the Job's hash is not the one on its copy. Without an edit, a new default has
// done that. The copy is given the new one, so that it is not taken for part of a later edit.
func (r *round) rehashed() bool { return !r.copyDoesWorkOf(r.job) }

func (r *round) copyAnnotation(key string) string { return r.workerCopy.Object().GetAnnotations()[key] }

func (r *round) edited() bool {
	return r.copyAnnotation(v1alpha1.JobRevisionAnnotation) != jobkind.Revision(r.job)
}

func (r *round) recounted() bool {
	return !maps.EqualFunc(jobkind.Needs(r.job), jobkind.Needs(r.workerCopy), func(a, b jobkind.Need) bool { return a.Count == b.Count })
}

// unstamped reports whether the copy has lost the metadata by which its changes are watched.
func (r *round) unstamped() bool {
	obj := r.workerCopy.Object()
	return workload.StampOf(obj) != workload.StampFor(r.workload) || !labels.SelectorFromValidatedSet(r.ownership()).Matches(labels.Set(obj.GetLabels()))
}

func (r *round) revise(ctx context.Context) error {
	r.revision.tried = true
	tampered := !r.edited() && r.recounted()
	revised, err := r.revised()
	if err != nil {
		r.revision.unapplied = r.withoutEdit(err.Error())
		return nil
	}
	switch err := r.patchCopy(ctx, revised); {
	case refusalOf(err) != passing:
		r.revision.unapplied = r.withoutEdit("the worker refuses it: " + wordsOf("change the copy", err))
	case err != nil:
		return explainUnlessChanged("change the copy", err)
	case tampered && !r.recounted():
		r.warn(ctx, events.ReasonCopyChanged, fmt.Sprintf("someone changed the number of pods on worker %q, which was undone: edit the Job on the hub", r.workerName))
	}
	return nil
}

func (r *round) withoutEdit(why string) string {
	return clip(fmt.Sprintf("the Job runs on worker %q without all of an edit, until it is suspended and resumed: %s", r.workerName, why))
}

// revised returns the copy as it should be, and notes an edit that it cannot have.
func (r *round) revised() (jobkind.Job, error) {
	wanted, err := r.newCopy()
	if err != nil {
		return nil, err
	}
	differs := func(key string) bool {
		return r.copyAnnotation(key) != "" && r.copyAnnotation(key) != wanted.Object().GetAnnotations()[key]
	}
	// A hash alone proves no edit, as a new default changes it too.
	specEdited := differs(v1alpha1.WorkHashAnnotation) && jobkind.SpecEdited(r.job, r.copyAnnotation(v1alpha1.JobRevisionAnnotation))
	withSpec := specEdited || r.recounted()
	revised, err := jobkind.Revise(r.workerCopy, wanted, workload.ClusterManager, withSpec)
	switch {
	case err != nil:
		return nil, err
	case withSpec && !workload.Held(r.workload).Covers(jobkind.Needs(revised)):
		r.revision.unapplied, withSpec = r.withoutEdit("it holds no room for more pods"), false
	case specEdited && differs(v1alpha1.TemplatesHashAnnotation):
		r.revision.unapplied = r.withoutEdit("its pod templates are no longer those of the hub's Job, and cannot change while it runs")
	default:
		return revised, nil
	}
	// The rest still reaches the copy, which goes on saying what it was made from.
	for _, key := range []string{v1alpha1.JobRevisionAnnotation, v1alpha1.WorkHashAnnotation, v1alpha1.TemplatesHashAnnotation} {
		jobkind.Annotate(wanted, key, r.copyAnnotation(key))
	}
	return jobkind.Revise(r.workerCopy, wanted, workload.ClusterManager, withSpec)
}

// resume keeps the progress that taking the copy back would lose.
func (r *round) resume(ctx context.Context) error {
	resumed := jobkind.Clone(r.workerCopy)
	resumed.SetSuspended(false)
	if err := r.patchCopy(ctx, resumed); err != nil && refusalOf(err) == passing {
		return explainUnlessChanged("resume the copy", err)
	}
	r.warn(ctx, events.ReasonCopyChanged, fmt.Sprintf("someone suspended the Job on worker %q; it is resumed, "+
		"or else taken back after its queue's start.timeout: to stop it, suspend it on the hub", r.workerName))
	return r.update(ctx, func(w *v1alpha1.QueuedWorkload) { workload.RestartTimeout(w, r.replica.HubTime()) })
}

func (r *round) suspend(ctx context.Context) (*attempt.Step, error) {
	suspended := jobkind.Clone(r.workerCopy)
	suspended.SetSuspended(true)
	r.pods = nil // Its controller may make more until it has seen this.
	if err := r.patchCopy(ctx, suspended); refusalOf(err) == passing && (err != nil || r.workerCopy.Suspended()) {
		return nil, explainUnlessChanged("suspend the copy", err)
	}
	return &attempt.Step{Action: attempt.TakeBack}, nil
}

// patchCopy turns the copy into job, at the resourceVersion that was read. It fails with errChanged or
// with the worker's own error.
func (r *round) patchCopy(ctx context.Context, job jobkind.Job) error {
	if equality.Semantic.DeepEqual(job.Object(), r.workerCopy.Object()) {
		return nil
	}
	patch := client.MergeFromWithOptions(r.workerCopy.Object(), client.MergeFromWithOptimisticLock{})
	err := r.session.Client.Patch(ctx, job.Object(), patch, client.FieldOwner(workload.ClusterManager), client.FieldValidation(r.validation()))
	if lostRace(err) {
		return errChanged
	} else if err == nil {
		r.workerCopy, r.reported = job, false
	}
	return err
}

func explainUnlessChanged(action string, err error) error {
	if err == nil || errors.Is(err, errChanged) {
		return err
	}
	return worker.Explain(action, err)
}
