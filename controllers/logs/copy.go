package logs

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// workerCopy is all that a request may read. It follows from the Workload, which only the fleet writes,
// and from nothing on the Job, which its tenant could edit.
type workerCopy struct {
	*worker.Connection
	workerName, namespace string
	uid                   types.UID
	// pods selects its pods by the label that holds its UID.
	pods labels.Selector
}

// find returns the copy of the Workload that req names. Its connection lasts as long as req.
func (s *server) find(ctx context.Context, req *http.Request) (*workerCopy, error) {
	name, w := client.ObjectKey{Namespace: req.PathValue("namespace"), Name: req.PathValue("name")}, &v1alpha1.QueuedWorkload{}
	if err := s.hub.Get(ctx, name, w); apierrors.IsNotFound(err) {
		return nil, notFound("there is no QueuedWorkload %.253q in namespace %q", name.Name, name.Namespace)
	} else if err != nil {
		return nil, errors.New("the fleet cannot read the QueuedWorkload on the hub: try again")
	}
	if workload.Cluster(w) == "" || w.Status.Assignment.CopyUID == "" {
		return nil, notFound("%s %q has no copy on a worker", w.Spec.Job.Kind, w.Spec.Job.Name)
	}
	descendants, err := workload.Descendants(w)
	if err != nil {
		return nil, err
	}
	c := &workerCopy{
		workerName: workload.Cluster(w), namespace: w.Namespace, uid: w.Status.Assignment.CopyUID,
		pods: new(client.ListOptions).ApplyOptions(descendants).LabelSelector,
	}
	c.Connection, err = s.workers.Dial(req.Context(), c.workerName)
	return c, err
}

// podUID fails unless the pod is the copy's. The worker does the selecting, and so sends no other pod.
func (c *workerCopy) podUID(ctx context.Context, name string) (types.UID, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", apierrors.NewBadRequest(fmt.Sprintf("the parameter %s is %.80q, which is not a pod's name", v1alpha1.PodParameter, name))
	}
	var found metav1.PartialObjectMetadataList
	found.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
	err := c.Client.List(ctx, &found, client.InNamespace(c.namespace), client.MatchingLabelsSelector{Selector: c.pods}, client.MatchingFields{"metadata.name": name})
	if err != nil {
		return "", c.explain("list", "pods", err)
	}
	if len(found.Items) == 0 {
		return "", notFound("the Job has no pod %q on worker %q", name, c.workerName)
	}
	return found.Items[0].UID, nil
}

// explain passes on no text from the worker, and no status that would seem to be about the user's own rights.
func (c *workerCopy) explain(verb, resource string, err error) error {
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("worker %q does not let the fleet %s %s: its administrator can grant that with `shardfleet join %[1]s --worker-context CONTEXT`, "+
			"or by applying the chart's manifests/worker/account.yaml there if it was joined by hand", c.workerName, verb, resource)
	case apierrors.IsResourceExpired(err):
		return apierrors.NewResourceExpired("the list has expired: start it again without continue")
	case apierrors.IsBadRequest(err), apierrors.IsInvalid(err):
		return apierrors.NewBadRequest(fmt.Sprintf("worker %q refuses to %s %s with these parameters: check them, and that any container they name has started", c.workerName, verb, resource))
	}
	return fmt.Errorf("worker %q: %w", c.workerName, worker.Explain(verb+" "+resource, err))
}

func notFound(format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound, Message: fmt.Sprintf(format, args...),
	}}
}
