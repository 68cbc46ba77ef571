package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/lend"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/order"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// active returns the queue's Active condition.
func active(queue *v1alpha1.ClusterQueue, now time.Time) metav1.Condition {
	c := metav1.Condition{
		Type: v1alpha1.QueueActive, Status: metav1.ConditionFalse,
		ObservedGeneration: queue.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	switch problems := validate(&queue.Spec); {
	case queue.DeletionTimestamp != nil:
		c.Reason, c.Message = v1alpha1.ReasonTerminating, "it is deleted, and goes once its admitted Jobs have ended"
	case queue.Status.Move != nil || queue.Spec.Cohort != queue.Status.Cohort:
		c.Reason, c.Message = v1alpha1.ReasonChangingCohort, "it is changing cohort"
	case len(problems) > 0:
		c.Reason, c.Message = v1alpha1.ReasonInvalidSpec, fmt.Sprintf("%.1000s", problems.ToAggregate().Error())
	case queue.Spec.StopPolicy.Holds():
		c.Reason, c.Message = v1alpha1.ReasonStopped, fmt.Sprintf("its stopPolicy is %s", queue.Spec.StopPolicy)
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, v1alpha1.ReasonReady, "it admits Jobs"
	}
	return c
}

// tally is what a status counts.
type tally struct {
	pending, reserving, admitted int32
	reserved, used               flavor.Amounts
}

func newTally() tally { return tally{reserved: flavor.Amounts{}, used: flavor.Amounts{}} }

// count adds a Workload that holds room.
func (t *tally) count(takes flavor.Amounts, charged bool) {
	t.reserving++
	if t.reserved.Add(takes); charged {
		t.admitted++
		t.used.Add(takes)
	}
}

func (t *tally) add(more *tally) {
	t.pending, t.reserving, t.admitted = t.pending+more.pending, t.reserving+more.reserving, t.admitted+more.admitted
	t.reserved.Add(more.reserved)
	t.used.Add(more.used)
}

func (t *tally) totals(flavors []v1alpha1.Flavor) v1alpha1.QueueTotals {
	return v1alpha1.QueueTotals{
		PendingWorkloads: t.pending, ReservingWorkloads: t.reserving, AdmittedWorkloads: t.admitted,
		FlavorsReservation: byFlavor(flavors, t.reserved), FlavorsUsage: byFlavor(flavors, t.used),
	}
}

// report counts what is set aside as if it were written, which saves a second write.
func (p *pass) report() {
	for _, entry := range p.SetAside {
		w := p.WorkloadOf(entry)
		if q := p.queues[w.Spec.ClusterQueue]; q != nil {
			q.tally.pending--
			q.tally.count(q.flavors.Takes(w, entry.PodSets), entry.Cluster == nil)
		}
	}
	all, book := newTally(), p.empty.Clone()
	for name, q := range p.queues {
		all.add(&q.tally)
		book.Take(name, q.tally.reserved)
	}
	p.Totals, p.Statuses = all.totals(nil), make(map[string]*v1alpha1.ClusterQueueStatus, len(p.queues))
	lent := book.Lent()
	for name, q := range p.queues {
		status := new(q.Status)
		status.Conditions = slices.Clone(status.Conditions) // All else is replaced or left alone.
		status.QueueTotals, status.LocalQueues = q.tally.totals(q.Spec.Flavors), p.localQueueUse(q)
		meta.SetStatusCondition(&status.Conditions, q.active)
		if status.Move == nil && q.active.Reason == v1alpha1.ReasonChangingCohort {
			status.Move = &v1alpha1.QueueMove{To: q.Spec.Cohort}
		}
		if p.Cohort != nil {
			status.FlavorsBorrowed, status.FlavorsLent = byFlavor(nil, book.Borrowed(name)), byFlavor(nil, lent[name])
			status.RecentUse = order.Record(status.RecentUse, book.Share(name), p.halfLife, p.Now)
		}
		p.Statuses[name] = status
	}
}

// localQueueUse keeps the LocalQueues that have used the most, by name.
func (p *pass) localQueueUse(q *queue) (all []v1alpha1.LocalQueueUse) {
	if !q.fair() {
		return nil
	}
	for name := range sets.KeySet(q.localUse).Union(sets.KeySet(q.localTakes)) {
		if use := order.Record(q.localUse[name], lend.Dominant(q.localTakes[name], q.most), p.halfLife, p.Now); use != nil {
			all = append(all, v1alpha1.LocalQueueUse{Namespace: name.Namespace, Name: name.Name, RecentUse: *use})
		}
	}
	byName := func(a, b v1alpha1.LocalQueueUse) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}
	if len(all) > v1alpha1.MaxLocalQueueUse {
		score := func(use v1alpha1.LocalQueueUse) float64 {
			return order.Score(order.Average(&use.RecentUse, p.halfLife, p.Now), order.Share(&use.RecentUse), 1)
		}
		slices.SortFunc(all, func(a, b v1alpha1.LocalQueueUse) int { return cmp.Or(cmp.Compare(score(b), score(a)), byName(a, b)) })
		all = all[:v1alpha1.MaxLocalQueueUse]
	}
	slices.SortFunc(all, byName)
	return all
}

// byFlavor lists every quota of the given flavors, and then the other flavors of which something is taken.
func byFlavor(flavors []v1alpha1.Flavor, taken flavor.Amounts) []v1alpha1.FlavorUsage {
	lists := map[string]resources.List{}
	for s, amount := range taken {
		if lists[s.Flavor] == nil {
			lists[s.Flavor] = resources.List{}
		}
		lists[s.Flavor][s.Resource] = amount
	}
	var usage []v1alpha1.FlavorUsage
	for _, f := range flavors {
		usage = append(usage, v1alpha1.FlavorUsage{Name: f.Name, Resources: resources.Only(lists[f.Name], f.Quota)})
		delete(lists, f.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		usage = append(usage, v1alpha1.FlavorUsage{Name: name, Resources: lists[name]})
	}
	return usage
}
