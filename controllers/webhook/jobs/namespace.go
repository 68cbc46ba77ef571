package jobs

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=patch

// namespaceManager shows in audit logs that any replica may have made this write.
const namespaceManager = "shardfleet-webhook"

// namespaceMarker labels the namespace of a request.
type namespaceMarker struct {
	cached client.Reader
	hub    client.Writer
}

// Handle has a namespace's owner watch its Jobs although it has no LocalQueue, so that a Job which came
// first is shown to wait, and told why.
func (m namespaceMarker) Handle(ctx context.Context, req admission.Request) admission.Response {
	m.mark(ctx, req, v1alpha1.QueuedJobsLabel)
	return admission.Allowed("")
}

func (m namespaceMarker) mark(ctx context.Context, req admission.Request, label string) {
	namespace := control.MetadataOf("Namespace")
	marked := m.cached.Get(ctx, client.ObjectKey{Name: req.Namespace}, namespace) == nil && namespace.Labels[label] == "true"
	if marked || ptr.Deref(req.DryRun, false) {
		return
	}
	namespace.Name = req.Namespace
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"true"}}}`, label)
	if err := m.hub.Patch(ctx, namespace, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(namespaceManager)); err != nil {
		log.FromContext(ctx).Error(err, "Cannot label a namespace", "label", label)
	}
}
