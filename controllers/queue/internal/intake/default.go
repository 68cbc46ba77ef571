package intake

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=list;watch;patch

func setupDefaults(mgr manager.Manager, c *caches) error {
	keyOf := func(req reconcile.Request) shard.Key { return shard.NamespaceKey(req.Name) }
	return newController(mgr, "defaultqueue", 1).
		WatchesRawSource(c.replica.Source(control.MetadataOf("Namespace"), keyOf)).
		Watches(&v1alpha1.LocalQueue{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []reconcile.Request {
			return []reconcile.Request{control.Request(obj.GetNamespace())}
		}), builder.WithPredicates(respecified)).
		Complete(c.replica.Reconciler(keyOf, defaultReconciler{c, cache.NewExpiring()}))
}

// defaultReconciler keeps [v1alpha1.DefaultQueueLabel] on just the namespaces that have a default LocalQueue.
type defaultReconciler struct {
	*caches
	// needless holds, by name, since when a namespace has had the label and no such queue.
	needless *cache.Expiring
}

func (r defaultReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	namespace, err := control.Find(ctx, r.shared, req.NamespacedName, control.MetadataOf("Namespace"))
	if namespace == nil {
		return reconcile.Result{}, err
	}
	name, err := r.defaultQueue(ctx, req.Name)
	if labelled := namespace.Labels[v1alpha1.DefaultQueueLabel] == "true"; err != nil || labelled == (name != "") {
		r.needless.Delete(req.Name)
		return reconcile.Result{}, err
	}
	value := `"true"`
	if name == "" {
		since, known := r.needless.Get(req.Name)
		if !known {
			since = time.Now()
			r.needless.Set(req.Name, since, 2*markGrace)
		}
		if left := markGrace - time.Since(since.(time.Time)); left > 0 {
			return reconcile.Result{RequeueAfter: left}, nil
		}
		value = "null"
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, v1alpha1.DefaultQueueLabel, value)
	return result(0, r.replica.Client().Patch(ctx, namespace, client.RawPatch(types.MergePatchType, patch), asOwner))
}

// defaultQueue returns the name of a namespace's default LocalQueue, if it has one.
func (c *caches) defaultQueue(ctx context.Context, namespace string) (string, error) {
	var queues v1alpha1.LocalQueueList
	err := c.shared.List(ctx, &queues, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	return workload.DefaultQueue(queues.Items), err
}
