package explain

import (
	"context"
	"fmt"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/shard"
)

// The facts about quotas and queues are the objects alone, or nil if they are unread.
type (
	quotaFacts      struct{ quota *v1alpha1.ClusterQuota }
	queueFacts      struct{ queue *v1alpha1.ClusterQueue }
	localQueueFacts struct{ queue *v1alpha1.LocalQueue }
)

func (r *reader) quota(ctx context.Context) (quotaFacts, error) {
	quota, err := subjectOf(ctx, r, &v1alpha1.ClusterQuota{})
	return quotaFacts{quota}, err
}

func (r *reader) queue(ctx context.Context) (queueFacts, error) {
	queue, err := subjectOf(ctx, r, &v1alpha1.ClusterQueue{})
	return queueFacts{queue}, err
}

func (r *reader) localQueue(ctx context.Context) (localQueueFacts, error) {
	queue, err := subjectOf(ctx, r, &v1alpha1.LocalQueue{})
	return localQueueFacts{queue}, err
}

func (f quotaFacts) explain(s setting) Explanation {
	key := keyof.Quota(s.Name)
	if f.quota == nil {
		return s.start(s.hidden(), key)
	}
	status := f.quota.Status
	e := s.start(byCondition(status.Conditions, v1alpha1.ClusterQuotaEnforced), key)
	e.detail("Namespaces", "%d", status.Namespaces)
	e.detail("Waiting pods", "%d", status.WaitingPods)
	e.addLimits(key.String(), inspect.UsageOf(status.Used, f.quota.Spec.Hard))
	return e
}

func (f queueFacts) explain(s setting) Explanation {
	key := keyof.Queue(s.Name)
	if f.queue == nil {
		return s.start(s.hidden(), key)
	}
	e := s.start(byCondition(f.queue.Status.Conditions, v1alpha1.QueueActive), key)
	e.detail("Runs on", "%s", f.queue.Spec.RunOn)
	e.detail("Order", "%s", f.queue.Spec.QueueingStrategy)
	e.detail("Jobs", "%s", totals(f.queue.Status.QueueTotals))
	e.addLimits(key.String(), inspect.QueueUsage(f.queue))
	return e
}

func (f localQueueFacts) explain(s setting) Explanation {
	if f.queue == nil {
		return s.start(s.hidden(), shard.NamespaceKey(s.Namespace))
	}
	e := s.start(byCondition(f.queue.Status.Conditions, v1alpha1.QueueActive), shard.NamespaceKey(s.Namespace), keyof.Queue(f.queue.Spec.ClusterQueue))
	e.detail("ClusterQueue", "%s", f.queue.Spec.ClusterQueue)
	e.detail("Jobs", "%s", totals(f.queue.Status.QueueTotals))
	for _, flavor := range f.queue.Status.FlavorsReservation {
		e.detail("Holds in "+flavor.Name, "%s", resources.String(flavor.Resources))
	}
	return e
}

func totals(t v1alpha1.QueueTotals) string {
	return fmt.Sprintf("%d pending, %d admitted", t.PendingWorkloads, t.AdmittedWorkloads)
}
