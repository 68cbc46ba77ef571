package queue

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// tenants is a [scheduler.Tenants] for one step. It reads the caches only when a Job at its ClusterQuota could preempt.
type tenants struct {
	ctx     context.Context
	shared  client.Reader
	catalog *quotaspec.Catalog
	quotas  map[string][]quotaspec.Entry
}

// of returns the quotas that hold a namespace's Jobs back. If they cannot be read it returns none, and nobody is evicted for them.
func (t *tenants) of(name string) []quotaspec.Entry {
	if quotas, known := t.quotas[name]; known {
		return quotas
	}
	var gating []quotaspec.Entry
	if namespace := control.MetadataOf("Namespace"); t.shared.Get(t.ctx, client.ObjectKey{Name: name}, namespace, client.UnsafeDisableDeepCopy) == nil {
		selecting, _ := t.catalog.Selecting(t.ctx, namespace)
		for _, q := range selecting {
			if q.Enforces() {
				gating = append(gating, q)
			}
		}
	}
	t.quotas[name] = gating
	return gating
}

func (t *tenants) Free(namespace string) flavor.Amounts {
	free := flavor.Amounts{}
	for _, q := range t.of(namespace) {
		free.Add(flavor.In(q.Name, q.PodHard))
		free.Subtract(flavor.In(q.Name, resources.Clamp(q.Status.Used)))
	}
	return free
}

func (t *tenants) Cost(w *v1alpha1.QueuedWorkload, flavors map[string]string) flavor.Amounts {
	sum := flavor.Amounts{}
	for _, q := range t.of(w.Namespace) {
		cost, _ := q.WorkloadCost(w, flavors) // A Job that cannot be priced has that as its reason, and preempts nothing.
		sum.Add(flavor.In(q.Name, cost))
	}
	return sum
}
