// Package scheduler decides, in a pure function, what one ClusterQueue admits and evicts. It composes four
// parts, which hold the rules: order (who is next), flavor (from which quota), place (on which worker)
// and preempt (at whose cost). Package assign writes the decision.
package scheduler

import (
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/order"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/place"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/preempt"
)

// Snapshot is what a replica's caches hold for one queue. Nothing changes it.
type Snapshot struct {
	Queue     *v1alpha1.ClusterQueue
	Workloads []*v1alpha1.QueuedWorkload
	// Namespaces and LocalQueues hold at least those of the Workloads, as far as they exist.
	Namespaces  map[string]labels.Set
	LocalQueues map[types.NamespacedName]*v1alpha1.LocalQueue
	Clusters    []v1alpha1.RemoteCluster
	// Now is by the hub's clock.
	Now time.Time
}

// Decision is what one step should write.
type Decision struct {
	// SetAside is the queue's entries that can still land, and then the new ones, which Admitted counts.
	SetAside  []v1alpha1.AssignmentSetAside
	Admitted  int
	BatchFull bool
	// Totals counts what is set aside as if it were written, which saves a second write.
	Totals v1alpha1.QueueTotals
	Active metav1.Condition
	// Evictions and Preemptors are changed copies. A preemptor first asks its ClusterQuotas for room.
	Evictions, Preemptors []*v1alpha1.QueuedWorkload
	// Waiting is, in order, the Workloads that the queue holds back. It ends where the batch became full.
	Waiting []Waiter
	// Recheck is how soon time alone may change the decision, or zero.
	Recheck time.Duration

	byName map[types.NamespacedName]*v1alpha1.QueuedWorkload
}

// Waiter is a Workload that its queue holds back.
type Waiter struct {
	Workload *v1alpha1.QueuedWorkload
	Reason   string
	Message  func() string
}

// WorkloadOf returns an entry's Workload, or nil if the entry can no longer land.
func (d *Decision) WorkloadOf(entry v1alpha1.AssignmentSetAside) *v1alpha1.QueuedWorkload {
	if w := d.byName[types.NamespacedName{Namespace: entry.Namespace, Name: entry.Name}]; w != nil && w.ResourceVersion == entry.ResourceVersion {
		return w
	}
	return nil
}

// pass carries one decision from part to part.
type pass struct {
	Snapshot
	Decision
	flavors *flavor.Catalog
	workers *place.Workers
	victims preempt.Tiers
	batch   *order.Batch
	// free is the room now. soon is the room once evictions have ended, less what is held for
	// preemptors. An admission must fit in both.
	free, soon flavor.Amounts
	// reserved and used are for the totals.
	reserved, used flavor.Amounts
}

// Decide is a pure function of s.
func Decide(s Snapshot) *Decision {
	p := &pass{
		Snapshot: s, flavors: flavor.NewCatalog(s.Queue.Spec.Flavors), workers: place.NewWorkers(s.Queue, s.Clusters),
		reserved: flavor.Amounts{}, used: flavor.Amounts{},
	}
	p.free, p.soon, p.Active = maps.Clone(p.flavors.Quota), maps.Clone(p.flavors.Quota), active(s.Queue, s.Now)
	p.byName = make(map[types.NamespacedName]*v1alpha1.QueuedWorkload, len(s.Workloads))
	for _, w := range s.Workloads {
		p.byName[types.NamespacedName{Namespace: w.Namespace, Name: w.Name}] = w
	}

	var left []v1alpha1.AssignmentSetAside
	promised := map[*v1alpha1.QueuedWorkload]bool{}
	for _, entry := range s.Queue.Status.SetAside {
		if w := p.WorkloadOf(entry); w != nil {
			p.take(w, entry.PodSets, entry.Cluster)
			left, promised[w] = append(left, entry), true
		}
	}
	var pending []*v1alpha1.QueuedWorkload
	for _, w := range s.Workloads {
		if w.Pending() {
			p.Totals.PendingWorkloads++
		}
		switch a := w.Status.Assignment; {
		case w.Reserving():
			takes := p.take(w, a.PodSets, a.Cluster)
			p.count(takes, a.Charged)
			p.review(w, takes)
		case !promised[w] && p.contends(w):
			pending = append(pending, w)
		}
	}

	p.batch = order.NewBatch(left, pending, s.Queue.Spec.QueueingStrategy)
	p.admit(order.Sort(pending, p.workers.HasCopy))
	p.SetAside, p.BatchFull = p.batch.Close()
	p.Admitted = len(p.SetAside) - len(left)
	p.finishTotals()
	return &p.Decision
}

// take counts an assignment's room as taken, and returns that room.
func (p *pass) take(w *v1alpha1.QueuedWorkload, given []v1alpha1.PodSetAssignment, cluster *v1alpha1.ClusterReference) flavor.Amounts {
	takes := p.flavors.Takes(w, given)
	p.free.Subtract(takes)
	p.soon.Subtract(takes)
	p.workers.Carry(w, cluster)
	return takes
}

func (p *pass) localQueue(w *v1alpha1.QueuedWorkload) *v1alpha1.LocalQueue {
	local := p.LocalQueues[types.NamespacedName{Namespace: w.Namespace, Name: w.Spec.LocalQueue}]
	if local == nil || local.Spec.ClusterQueue != p.Queue.Name {
		return nil
	}
	return local
}
