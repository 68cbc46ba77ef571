package inspect

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind/declared"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// UnknownKindError is a kind that a command does not take, unless it is a configured kind of job.
type UnknownKindError struct {
	text  string
	among []Kind
}

func (e UnknownKindError) Error() string {
	return fmt.Sprintf("%q is not a kind that this command takes: use %s", e.text, Words(e.among))
}

// ConfiguredKind takes the unknown kind for a custom resource, and reads its definition from the object of that
// name, where the webhook has put it. It fails with unknown if the hub has no such kind.
func (h *Hub) ConfiguredKind(ctx context.Context, unknown UnknownKindError, name client.ObjectKey) (Kind, error) {
	gvk, err := h.RESTMapper().KindFor(schema.ParseGroupResource(strings.ToLower(unknown.text)).WithVersion(""))
	if err != nil || !strings.Contains(gvk.Group, ".") || strings.HasSuffix(gvk.Group, ".k8s.io") || gvk.Group == v1alpha1.GroupVersion.Group {
		return Kind{}, unknown
	}
	mapping, err := h.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil || mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return Kind{}, unknown
	}
	obj := listwatch.Metadata(gvk)
	// The command says what it makes of an object that is absent or hidden.
	if err := h.Get(ctx, name, obj); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return Kind{}, err
	}
	job := declared.Opaque(gvk, mapping.Resource.Resource)
	if defined, err := declared.Parse([]byte(obj.Annotations[v1alpha1.KindAnnotation])); err == nil && defined[0].GroupKind() == gvk.GroupKind() {
		job = defined[0]
	}
	return Kind{GroupVersionKind: job.GroupVersionKind, Word: strings.ToLower(job.Kind), Namespaced: true, job: job}, nil
}
