package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// The facts about quotas and queues are the objects alone, or nil if they are unread.
type (
	quotaFacts      struct{ quota *v1alpha1.ClusterQuota }
	queueFacts      struct{ queue *v1alpha1.ClusterQueue }
	localQueueFacts struct {
		queue *v1alpha1.LocalQueue
		// behind is also nil if it does not exist.
		behind *v1alpha1.ClusterQueue
		// defaultQueue names the namespace's, if this one asks to be that.
		defaultQueue string
	}
)

func (r *reader) quota(ctx context.Context) (quotaFacts, error) {
	quota, err := subjectOf(ctx, r, &v1alpha1.ClusterQuota{})
	return quotaFacts{quota}, err
}

func (r *reader) queue(ctx context.Context) (queueFacts, error) {
	queue, err := subjectOf(ctx, r, &v1alpha1.ClusterQueue{})
	return queueFacts{queue}, err
}

func (r *reader) localQueue(ctx context.Context) (f localQueueFacts, err error) {
	if f.queue, err = subjectOf(ctx, r, &v1alpha1.LocalQueue{}); f.queue == nil {
		return f, err
	}
	f.behind, _ = related(ctx, r, inspect.KindQueue, f.queue.Spec.ClusterQueue, &v1alpha1.ClusterQueue{})
	if f.queue.Spec.Default {
		var all v1alpha1.LocalQueueList
		if err := r.hub.List(ctx, &all, client.InNamespace(r.Namespace)); err != nil {
			r.unread = append(r.unread, inspect.NewUnread("LocalQueues in "+r.Namespace, err))
		}
		f.defaultQueue = workload.DefaultQueue(all.Items)
	}
	return f, nil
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
	e := s.start(byCondition(f.queue.Status.Conditions, v1alpha1.QueueActive), inspect.PoolKey(f.queue))
	e.detail("Runs on", "%s", f.queue.Spec.RunOn)
	e.detail("Order", "%s", f.queue.Spec.QueueingStrategy)
	e.detail("Jobs", "%s", totals(f.queue.Status.QueueTotals))
	if limit := f.queue.Spec.MaxRunTime; limit != nil {
		e.detail("Max run time", "%s", limit.Duration)
	}
	var priorities []string
	for _, p := range f.queue.Spec.Priorities {
		priorities = append(priorities, fmt.Sprintf("%s (%d)", p.Name, p.Value))
	}
	e.detail("Priorities", "%s", strings.Join(priorities, ", "))
	e.detail("Cohort", "%s", f.queue.Status.Cohort)
	e.addSharing(f.queue)
	for _, r := range slices.Backward(f.queue.Status.Reclaims) {
		e.detail("Reclaimed by", "%s: %s, the last %s ago", r.By, inspect.Plural(int(r.Jobs), "Job"), inspect.Age(s.Membership.Now, r.Last.Time))
	}
	e.addLimits(key.String(), inspect.QueueUsage(f.queue))
	return e
}

func (f localQueueFacts) explain(s setting) Explanation {
	if f.queue == nil {
		return s.start(s.hidden(), shard.NamespaceKey(s.Namespace))
	}
	keys := []shard.Key{shard.NamespaceKey(s.Namespace)}
	if f.behind != nil {
		keys = append(keys, inspect.PoolKey(f.behind))
	}
	e := s.start(byCondition(f.queue.Status.Conditions, v1alpha1.QueueActive), keys...)
	e.detail("ClusterQueue", "%s", f.queue.Spec.ClusterQueue)
	if f.defaultQueue == f.queue.Name {
		e.detail("Default", "yes: it takes the namespace's new Jobs that name no queue")
	} else if f.defaultQueue != "" {
		e.detail("Default", "no: LocalQueue %s is a default too, and comes first", f.defaultQueue)
	}
	e.detail("Jobs", "%s", totals(f.queue.Status.QueueTotals))
	for _, flavor := range f.queue.Status.FlavorsReservation {
		e.detail("Holds in "+flavor.Name, "%s", resources.String(flavor.Resources))
	}
	return e
}

func totals(t v1alpha1.QueueTotals) string {
	return fmt.Sprintf("%d pending, %d admitted", t.PendingWorkloads, t.AdmittedWorkloads)
}

func (e *Explanation) addSharing(q *v1alpha1.ClusterQueue) {
	e.detail("Borrows", "%s", byFlavor(q.Status.FlavorsBorrowed))
	e.detail("Lends", "%s", byFlavor(q.Status.FlavorsLent))
}

// byFlavor leaves out amounts of zero.
func byFlavor(flavors []v1alpha1.FlavorUsage) string {
	var parts []string
	for _, flavor := range flavors {
		for _, name := range resources.Names(flavor.Resources) {
			if amount := flavor.Resources[name]; amount.Sign() > 0 {
				parts = append(parts, fmt.Sprintf("%s %s in %s", name, amount.String(), flavor.Name))
			}
		}
	}
	return strings.Join(parts, ", ")
}
