package jobs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

type handler struct {
	kinds        jobkind.Registry
	cached, live client.Reader
	// kueue is set where Kueue's label counts.
	kueue bool
}

func (h handler) kindOf(req admission.Request) (*jobkind.Kind, error) {
	gvk := schema.GroupVersionKind(req.Kind)
	kind, ok := h.kinds.Lookup(gvk.ToAPIVersionAndKind())
	if !ok || kind.GroupVersionKind != gvk {
		return nil, fmt.Errorf("this replica does not queue %s: every replica must enable the kind, spelled as in its CRD", gvk)
	}
	return kind, nil
}

func (h handler) Handle(ctx context.Context, req admission.Request) admission.Response {
	kind, err := h.kindOf(req)
	if err != nil {
		return admission.Errored(http.StatusServiceUnavailable, err)
	}
	job, err := decode(kind, req.Object.Raw)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	// The patch is between two encodings of ours, so it leaves alone the fields that we do not know.
	original, err := json.Marshal(job.Object())
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}

	r := review{job: job, kueue: h.kueue}
	var refusal error
	if req.Operation == admissionv1.Create {
		s, err := h.look(ctx, req.Namespace, r)
		if err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
		refusal = r.create(s)
	} else {
		old, err := decode(kind, req.OldObject.Raw)
		if err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		refusal = r.update(old)
	}
	if refusal != nil {
		return admission.Denied(refusal.Error())
	}
	changed, err := json.Marshal(job.Object())
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(original, changed).WithWarnings(r.warnings...)
}

func decode(kind *jobkind.Kind, raw []byte) (jobkind.Job, error) {
	obj := kind.New()
	return kind.Wrap(obj), json.Unmarshal(raw, obj)
}

// look reads what a new Job's fate depends on.
func (h handler) look(ctx context.Context, namespace string, r review) (s surroundings, err error) {
	if s.parentQueued, err = h.parentQueued(ctx, namespace, r.job.Object()); err != nil || s.parentQueued {
		return s, err
	}
	if s.source, err = h.source(ctx, r.job); err != nil {
		return s, err
	}
	name := r.queueName()
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return s, nil
	}
	var local v1alpha1.LocalQueue
	if err := h.get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &local); apierrors.IsNotFound(err) {
		return h.guess(ctx, s)
	} else if err != nil {
		return s, fmt.Errorf("reading LocalQueue %q: %w", name, err)
	}
	s.clusterQueue = local.Spec.ClusterQueue
	var cluster v1alpha1.ClusterQueue
	if err := h.get(ctx, client.ObjectKey{Name: s.clusterQueue}, &cluster); apierrors.IsNotFound(err) {
		return h.guess(ctx, s)
	} else if err != nil {
		return s, fmt.Errorf("reading ClusterQueue %q: %w", s.clusterQueue, err)
	}
	s.runOn = cluster.Spec.RunOn
	return s, nil
}

// source returns nil unless job takes its pod templates from an object that exists.
func (h handler) source(ctx context.Context, job jobkind.Job) (*unstructured.Unstructured, error) {
	templated, ok := job.(jobkind.Templated)
	if !ok {
		return nil, nil
	}
	source, _ := templated.Source() // The review says why there is none.
	if source == nil {
		return nil, nil
	}
	switch err := h.live.Get(ctx, client.ObjectKeyFromObject(source), source); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s %q: %w", source.GetKind(), source.GetName(), err)
	}
	return source, nil
}

// guess says where a queue that does not exist yet is likely to run its Jobs.
func (h handler) guess(ctx context.Context, s surroundings) (surroundings, error) {
	var queues v1alpha1.ClusterQueueList
	var workers v1alpha1.RemoteClusterList
	err := errors.Join(h.cached.List(ctx, &queues, client.UnsafeDisableDeepCopy), h.cached.List(ctx, &workers, client.Limit(1), client.UnsafeDisableDeepCopy))
	s.hubOnly = len(workers.Items) == 0 && len(queues.Items) > 0 &&
		!slices.ContainsFunc(queues.Items, func(q v1alpha1.ClusterQueue) bool { return q.Spec.RunOn != v1alpha1.RunOnHub })
	return s, err
}

// get does not take the cache's word that a queue is missing: it may have been applied just before the Job.
func (h handler) get(ctx context.Context, name client.ObjectKey, obj client.Object) error {
	if h.cached.Get(ctx, name, obj, client.UnsafeDisableDeepCopy) == nil {
		return nil
	}
	return h.live.Get(ctx, name, obj)
}

// parentQueued reports whether child's pods are already part of a queued object's cost.
func (h handler) parentQueued(ctx context.Context, namespace string, child client.Object) (bool, error) {
	owner := metav1.GetControllerOf(child)
	if owner == nil {
		return false, nil
	}
	kind, ok := h.kinds.Lookup(owner.APIVersion, owner.Kind)
	if !ok || !kind.MakesJobs { // A Job's cost covers no Job that its pods create.
		return false, nil
	}
	parent := listwatch.Metadata(kind.GroupVersionKind)
	if err := h.live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: owner.Name}, parent); client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading the owner, %s %q: %w", owner.Kind, owner.Name, err)
	}
	return parent.UID == owner.UID && jobkind.QueueName(parent) != "", nil
}
