// Package selection finds the quotas that are enforced in a namespace, on any replica.
package selection

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch
// +kubebuilder:rbac:groups=shardfleet.dev,resources=clusterquotas,verbs=list;watch

// Finder answers from one view of the hub.
type Finder struct {
	catalog    *quotaspec.Catalog
	view, live client.Reader
}

// NewFinder reads view, and turns to live for a namespace that is too new to be there.
func NewFinder(view, live client.Reader, fleetNamespace string) *Finder {
	return &Finder{catalog: quotaspec.NewCatalog(view, fleetNamespace), view: view, live: live}
}

// In is [Finder.Selecting] for a namespace that exists.
func (f *Finder) In(ctx context.Context, name string) ([]*quotaspec.Quota, error) {
	namespace := control.MetadataOf("Namespace")
	if f.view.Get(ctx, client.ObjectKey{Name: name}, namespace) != nil {
		if err := f.live.Get(ctx, client.ObjectKey{Name: name}, namespace); err != nil {
			return nil, fmt.Errorf("reading namespace %q: %w", name, err)
		}
	}
	return f.Selecting(ctx, namespace)
}

// Selecting returns the enforcing quotas that select namespace, sorted by name. It ignores a
// bypass: the API server calls no webhook for one, and may know better that it has ended.
func (f *Finder) Selecting(ctx context.Context, namespace metav1.Object) ([]*quotaspec.Quota, error) {
	entries, err := f.catalog.Selecting(ctx, namespace)
	if err != nil {
		return nil, fmt.Errorf("reading ClusterQuotas: %w", err)
	}
	var quotas []*quotaspec.Quota
	for _, entry := range entries {
		if entry.Enforces() {
			quotas = append(quotas, entry.Quota)
		}
	}
	return quotas, nil
}
