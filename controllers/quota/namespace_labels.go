package quota

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/internal/share"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
)

// label keeps the fleet's labels on a namespace true to v.
func (r *namespaceReconciler) label(ctx context.Context, v share.View) error {
	namespace, ok := v.Namespace.(*metav1.PartialObjectMetadata)
	if !ok {
		return nil
	}
	hub := r.hubOf(namespace.Name)
	drained, err := share.Drained(ctx, hub, v)
	if err != nil {
		return err
	}
	flags := map[string]bool{
		v1alpha1.GatedLabel:   slices.ContainsFunc(v.Quotas, func(q share.Quota) bool { return q.NeedsLabel() }),
		v1alpha1.LimitedLabel: share.Limited(v),
		v1alpha1.DrainedLabel: drained,
	}
	maps.DeleteFunc(flags, func(label string, on bool) bool { return on == (namespace.Labels[label] == "true") })
	if len(flags) == 0 {
		return nil
	}
	if on, changes := flags[v1alpha1.GatedLabel]; changes && !on {
		// The cache may not have heard of the quota for which the label was set.
		quotas, err := hub.listQuotas(ctx)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(quotas, func(q *quotaspec.Quota) bool { return q.NeedsLabel() && q.Selects(namespace) }) {
			return share.ErrContradicted
		}
	}
	return client.IgnoreNotFound(setFlags(ctx, r.replica.Client(), namespace, flags, namespaceManager))
}
