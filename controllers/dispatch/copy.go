package dispatch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/attempt"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// firstGeneration is that of a copy which has been neither started nor deleted.
const firstGeneration = 1

// untouched reports whether a copy has never been started. An operator may rewrite the spec of a new one, as
// KubeRay does when it adds its finalizer, so a custom resource says so in an annotation.
func untouched(workerCopy jobkind.Job) bool {
	obj := workerCopy.Object()
	return workerCopy.Suspended() && (obj.GetGeneration() == firstGeneration || unstarted(obj) && obj.GetDeletionTimestamp() == nil)
}

func unstarted(obj client.Object) bool {
	return obj.GetAnnotations()[v1alpha1.UnstartedAnnotation] != ""
}

func (r *round) readCopy(ctx context.Context) error {
	r.workerCopy = nil
	obj := r.kind.New()
	switch err := r.session.Client.Get(ctx, r.name(), obj); {
	case err == nil:
		r.workerCopy = r.kind.Wrap(obj)
	case workload.Absent(err, r.name().Name):
	case r.workload.Status.Assignment.CopyUID == "" && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)):
		// The worker lacks the kind, or the account the right to it. Creating the copy will say so.
	case apierrors.IsNotFound(err) && r.kindIsGone(ctx):
		// Deleting a CRD deletes its objects.
	default:
		return worker.Explain("get the "+r.workload.Spec.Job.Kind, err)
	}
	return nil
}

func (r *round) kindIsGone(ctx context.Context) bool {
	resource, err := r.session.Discover(ctx, r.jobKind())
	return err == nil && resource.Empty()
}

func (r *round) create(ctx context.Context) (*attempt.Step, error) {
	steering, refused := r.admit()
	if refused != nil {
		return refused, nil
	}
	job, err := r.steeredCopy(steering)
	if err != nil {
		return new(attempt.Rejected(r.state(), err.Error())), nil //nolint:nilerr // The step tells the user.
	}
	if step, err := r.checkDependencies(ctx, job); step != nil || err != nil {
		return step, err
	}
	if !r.kind.Native {
		jobkind.Annotate(job, v1alpha1.UnstartedAnnotation, "true")
	}
	err = r.session.Client.Create(ctx, job.Object(), client.FieldOwner(workload.ClusterManager), client.FieldValidation(r.validation()))
	switch {
	case err == nil:
		r.workerCopy = job
		return nil, nil
	case apierrors.IsAlreadyExists(err):
		if err := r.readCopy(ctx); err != nil || r.workerCopy != nil {
			return nil, err
		}
	case workload.Absent(err, r.workload.Namespace):
		return r.makeNamespace(ctx)
	case apierrors.IsNotFound(err):
		ref := r.workload.Spec.Job
		return new(attempt.Declined(r.state(), fmt.Sprintf("it does not serve %s %s; install that kind's CRD and controller there", ref.APIVersion, ref.Kind))), nil
	}
	return r.afterFailure("create the copy", err)
}

// validation makes a worker with an older CRD refuse a copy, and not run it without the fields that
// it does not know. A native kind holds defaults that an older worker may rightly drop.
func (r *round) validation() string {
	if r.kind.Native {
		return metav1.FieldValidationIgnore
	}
	return metav1.FieldValidationStrict
}

func (r *round) newCopy() (jobkind.Job, error) {
	job, err := jobkind.Copy(r.job, r.workload.Status.Assignment.PodSets)
	if err != nil {
		return nil, err
	}
	errPrices := jobkind.UsePrices(job, r.workload.Spec.PodSets)
	_, errMarks := jobkind.MarkPods(job, r.workload.Spec.Job.UID)
	work, errWork := workHash(r.job)
	templates, errTemplates := templatesHash(r.job)
	if err := errors.Join(errPrices, errMarks, errWork, errTemplates); err != nil {
		return nil, err
	}
	jobkind.Annotate(job, v1alpha1.WorkHashAnnotation, work)
	jobkind.Annotate(job, v1alpha1.TemplatesHashAnnotation, templates)
	jobkind.Annotate(job, v1alpha1.JobRevisionAnnotation, jobkind.Revision(r.job))
	r.stamp(job)
	return job, nil
}

// stamp ties a copy to this hub, this Job and this attempt.
func (r *round) stamp(job jobkind.Job) {
	stamp := workload.StampFor(r.workload)
	ours := labels.Merge(r.ownership(), labels.Set{v1alpha1.WorkloadUIDLabel: string(stamp.UID), v1alpha1.AttemptLabel: stamp.Attempt})
	job.Object().SetLabels(labels.Merge(job.Object().GetLabels(), ours))
	jobkind.Annotate(job, v1alpha1.WorkloadAnnotation, stamp.Name)
}

func (r *round) ownership() labels.Set {
	return labels.Set{
		v1alpha1.OriginLabel:           r.session.Origin,
		v1alpha1.JobUIDLabel:           string(r.workload.Spec.Job.UID),
		v1alpha1.RemoteClusterUIDLabel: string(r.session.UID),
	}
}

// operation is one of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// whileUntouched returns a patch that fails unless the recorded copy has been neither started nor deleted.
func (r *round) whileUntouched(changes ...operation) (client.Patch, error) {
	patch, err := json.Marshal(append([]operation{
		{"test", "/metadata/uid", r.workload.Status.Assignment.CopyUID},
		{"test", "/metadata/generation", r.workerCopy.Object().GetGeneration()},
	}, changes...))
	return client.RawPatch(types.JSONPatchType, patch), err
}

// stillUntouched tells a refusal of such a patch from a failed test, which is answered alike.
func (r *round) stillUntouched(ctx context.Context) bool {
	tested := r.workerCopy.Object().GetGeneration()
	if r.readCopy(ctx) != nil {
		return false
	}
	c := r.state().Copy
	return c != nil && c.UID == r.workload.Status.Assignment.CopyUID && c.Untouched && r.workerCopy.Object().GetGeneration() == tested
}

func (r *round) start(ctx context.Context) (*attempt.Step, error) {
	if step, err := r.provide(ctx); step != nil || err != nil {
		return step, err
	}
	if err := r.carryProgress(ctx); err != nil {
		return nil, err
	}
	changes := []operation{{"replace", "/" + strings.ReplaceAll(r.kind.SuspendPath, ".", "/"), false}}
	if unstarted(r.workerCopy.Object()) {
		changes = append(changes, operation{Op: "remove", Path: "/metadata/annotations/" + strings.ReplaceAll(v1alpha1.UnstartedAnnotation, "/", "~1")})
	}
	patch, err := r.whileUntouched(changes...)
	if err != nil {
		return nil, err
	}
	started := jobkind.Clone(r.workerCopy)
	if err := r.session.Client.Patch(ctx, started.Object(), patch, client.FieldOwner(workload.ClusterManager)); err != nil {
		if !r.stillUntouched(ctx) {
			return nil, errChanged
		}
		return r.afterFailure("start the copy", err)
	}
	if r.workerCopy = started; started.Suspended() {
		return new(attempt.Rejected(r.state(), "its admission control keeps the copy suspended")), nil
	}
	r.metrics.started(r.workerName, r.replica.HubTime().Sub(r.workload.Spec.Created.Time))
	// The copy's controller is about to write a status, which will bring the next round.
	return &attempt.Step{Action: attempt.Wait, After: firstReport}, nil
}

func (r *round) deleteCopy(ctx context.Context, policy metav1.DeletionPropagation) error {
	obj := r.workerCopy.Object()
	err := r.session.Client.Delete(ctx, jobkind.Clone(r.workerCopy).Object(),
		client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())}, client.PropagationPolicy(policy))
	switch {
	case lostRace(err):
		return errChanged
	case err != nil:
		return worker.Explain("delete the copy", err)
	}
	return r.readCopy(ctx)
}
