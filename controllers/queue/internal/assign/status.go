package assign

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// active returns the queue's Active condition.
func (p *plan) active() metav1.Condition {
	c := metav1.Condition{
		Type: v1alpha1.QueueActive, Status: metav1.ConditionFalse,
		ObservedGeneration: p.Queue.Generation, LastTransitionTime: metav1.NewTime(p.Now),
	}
	switch {
	case p.Queue.DeletionTimestamp != nil:
		c.Reason, c.Message = v1alpha1.ReasonTerminating, "it is deleted, and goes once its admitted Jobs have ended"
	case len(p.problems) > 0:
		c.Reason, c.Message = v1alpha1.ReasonInvalidSpec, fmt.Sprintf("%.1000s", p.problems.ToAggregate().Error())
	case p.Queue.Spec.StopPolicy.Holds():
		c.Reason, c.Message = v1alpha1.ReasonStopped, fmt.Sprintf("its stopPolicy is %s", p.Queue.Spec.StopPolicy)
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, v1alpha1.ReasonReady, "it admits Jobs"
	}
	return c
}

// report brings status up to date. What is set aside counts as written, which saves a second write.
func (p *plan) report(status *v1alpha1.ClusterQueueStatus, shard string) {
	totals := v1alpha1.QueueTotals{ReservingWorkloads: int32(len(p.holders)), PendingWorkloads: -int32(len(p.entries))}
	for _, w := range p.Workloads {
		if w.Pending() {
			totals.PendingWorkloads++
		}
	}
	reserved, used := amounts{}, amounts{}
	for _, h := range p.holders {
		reserved.add(h.takes)
		if h.assignment.Charged {
			totals.AdmittedWorkloads++
			used.add(h.takes)
		}
	}
	totals.FlavorsReservation, totals.FlavorsUsage = p.byFlavor(reserved), p.byFlavor(used)

	status.QueueTotals, status.Shard, status.SetAside = totals, shard, p.entries
	meta.SetStatusCondition(&status.Conditions, p.active())
}

// byFlavor lists every quota of the queue, and then the flavors that it has lost but Jobs still hold.
func (p *plan) byFlavor(taken amounts) []v1alpha1.FlavorUsage {
	lists := map[string]resources.List{}
	for s, amount := range taken {
		if lists[s.flavor] == nil {
			lists[s.flavor] = resources.List{}
		}
		lists[s.flavor][s.resource] = amount
	}
	var usage []v1alpha1.FlavorUsage
	for _, f := range p.flavors {
		usage = append(usage, v1alpha1.FlavorUsage{Name: f.Name, Resources: resources.Only(lists[f.Name], f.Quota)})
		delete(lists, f.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		usage = append(usage, v1alpha1.FlavorUsage{Name: name, Resources: lists[name]})
	}
	return usage
}
