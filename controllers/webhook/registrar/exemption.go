package registrar

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/route"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

func (a amendment) exempts(namespace metav1.Object) bool {
	return !a.added.Matches(namespace.GetLabels()) && a.own.Matches(namespace.GetLabels())
}

// withoutExempt returns the plan's quotas that no amendment exempts a namespace from, and says why it
// leaves out the others.
func withoutExempt(plan *Plan, amended []amendment, namespaces []metav1.PartialObjectMetadata) (served []*quotaspec.Quota, problem string) {
	served = slices.Clone(plan.Served)
	var holes []string
	slices.SortFunc(namespaces, func(a, b metav1.PartialObjectMetadata) int { return strings.Compare(a.Name, b.Name) })
	for i := range namespaces {
		namespace := &namespaces[i]
		for _, a := range amended {
			if namespace.DeletionTimestamp != nil || !a.exempts(namespace) {
				continue
			}
			served = slices.DeleteFunc(served, func(q *quotaspec.Quota) bool {
				exempt := q.Selects(namespace) &&
					(a.entry == "" || slices.ContainsFunc(plan.Hooks(q), func(h route.Hook) bool { return h.NamesEntry(a.entry) }))
				if exempt {
					holes = append(holes, fmt.Sprintf("namespace %q from ClusterQuota %q (%s)", namespace.Name, q.Name, a.added.Unmatched(namespace.Labels)))
				}
				return exempt
			})
		}
	}
	if len(holes) > 0 {
		problem = "a term that was added to the namespace selectors of the fleet's webhooks or policies exempts " + strings.Join(holes, ", ")
	}
	return served, problem
}

// enforceable is withoutExempt for the hub's namespaces. A change to one that is exempt then wakes the registrar.
func (r *Registrar) enforceable(ctx context.Context, plan *Plan, all ...[]amendment) ([]*quotaspec.Quota, string, error) {
	amended := slices.DeleteFunc(slices.Concat(all...), func(a amendment) bool { return len(a.added) == 0 })
	if r.amended.Store(&amended); len(amended) == 0 {
		return plan.Served, "", nil
	}
	var namespaces metav1.PartialObjectMetadataList
	namespaces.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NamespaceList"))
	if err := r.cache.List(ctx, &namespaces, client.UnsafeDisableDeepCopy); err != nil {
		return nil, "", fmt.Errorf("reading namespaces: %w", err)
	}
	served, problem := withoutExempt(plan, amended, namespaces.Items)
	return served, problem, nil
}

// watchExempt wakes the registrar for changes to exempt namespaces, until ctx ends.
func (r *Registrar) watchExempt(ctx context.Context) error {
	informer, err := r.cache.GetInformer(ctx, control.MetadataOf("Namespace"))
	if err != nil {
		return err
	}
	changed := func(obj any) {
		namespace, known := obj.(metav1.Object)
		if amended := r.amended.Load(); !known || amended != nil && slices.ContainsFunc(*amended, func(a amendment) bool { return a.exempts(namespace) }) {
			r.Wake()
		}
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: changed, DeleteFunc: changed,
		UpdateFunc: func(before, after any) { changed(before); changed(after) },
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	return informer.RemoveEventHandler(registration)
}
