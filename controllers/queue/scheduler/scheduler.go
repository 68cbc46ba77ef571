// Package scheduler decides, in a pure function, what one pool admits and evicts. A pool is a cohort, or a
// ClusterQueue that has none. It composes five parts, which hold the rules: order (who is next), flavor (from
// which quota), lend (how much of it), place (on which worker) and preempt (at whose cost). Package assign
// writes the decision.
package scheduler

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/lend"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/order"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/place"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/preempt"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Snapshot is what a replica's caches hold for one pool. Nothing changes it.
type Snapshot struct {
	// Cohort is nil for a queue that has none.
	Cohort *v1alpha1.Cohort
	// Queues is those that are in the pool now. The Backlog may have others' Workloads, as they come or go.
	Queues []*v1alpha1.ClusterQueue
	// Promised is the entries of the pool's ledger.
	Promised []v1alpha1.AssignmentSetAside
	Backlog  *order.Backlog
	// Namespaces and LocalQueues hold at least those of the Workloads, as far as they exist.
	Namespaces  map[string]labels.Set
	LocalQueues map[types.NamespacedName]*v1alpha1.LocalQueue
	Clusters    []v1alpha1.RemoteCluster
	// Offers is by worker.
	Offers  map[string]*place.Offer
	Tenants Tenants
	// Now is by the hub's clock.
	Now time.Time
}

// Tenants is the ClusterQuotas. A slot is one key of one of them.
type Tenants interface {
	// Free returns what those of a namespace have left, as they last reported.
	Free(namespace string) flavor.Amounts
	// Cost returns what they charge for a Workload in the given flavors.
	Cost(w *v1alpha1.QueuedWorkload, flavors map[string]string) flavor.Amounts
}

// WorkloadOf returns an entry's Workload, or nil if the entry can no longer land.
func (s *Snapshot) WorkloadOf(entry v1alpha1.AssignmentSetAside) *v1alpha1.QueuedWorkload {
	if w := s.Backlog.Get(entry.Namespace, entry.Name); w != nil && w.ResourceVersion == entry.ResourceVersion {
		return w
	}
	return nil
}

// Decision is what one step should write.
type Decision struct {
	// SetAside is the pool's entries that can still land, and then the new ones, which Admitted counts.
	SetAside  []v1alpha1.AssignmentSetAside
	Admitted  int
	BatchFull bool
	// Totals is the pool's. Statuses is by queue, and shares with the Snapshot what it leaves as it was, such as the entries.
	Totals   v1alpha1.QueueTotals
	Statuses map[string]*v1alpha1.ClusterQueueStatus
	// Evictions and Holds are changed copies: of Workloads that must stop, and of waiting ones for which the
	// clearing of room begins, goes on or ends.
	Evictions, Holds []*v1alpha1.QueuedWorkload
	// Waiting is, in order, the Workloads that the pool holds back. It ends where the batch became full.
	Waiting []Waiters
	// Recheck is how soon time alone may change the decision, or zero.
	Recheck time.Duration
}

// Waiters is Workloads that are held back for one reason. It is good until the Backlog changes.
type Waiters struct {
	Workloads []*v1alpha1.QueuedWorkload
	Reason    string
	Message   func() string
}

// pass carries one decision from part to part.
type pass struct {
	Snapshot
	Decision
	queues   map[string]*queue
	halfLife time.Duration
	workers  *place.Workers
	batch    *order.Batch

	// empty has nothing taken, and taken has all that is. An admission must fit in taken, in field.Soon, and
	// in the reservations that bind it.
	empty, taken *lend.Book
	field        preempt.Field
	reservations []*reservation
	// withReservations and timed are worked out when needed, and are nil again once field.Soon or running has changed.
	withReservations *lend.Book
	timed            []*preempt.Holder
	// running is the holders that are not stopping but could be stopped, whether preemption may do so or not.
	running map[types.UID]*preempt.Holder
	// stopping is those whose room is coming. tenantsSoon, once made, is what that frees in ClusterQuotas.
	stopping    []*v1alpha1.QueuedWorkload
	tenantsSoon flavor.Amounts
	// charges remembers what holders cost their ClusterQuotas.
	charges map[types.UID]flavor.Amounts
	// evicting is the queues whose preemptors have victims that are stopping.
	evicting sets.Set[string]

	// withinQuota is set during the first round, in which nothing is borrowed. putOff is for the second, and
	// borrowers is the queues of those runs.
	withinQuota bool
	putOff      []*order.Run
	borrowers   sets.Set[string]
	judged      map[*v1alpha1.QueuedWorkload]*contender
	// unanswered counts the holds that workers' owners have yet to plan.
	unanswered int
}

// Decide is a pure function of s.
func Decide(s Snapshot) *Decision {
	p := newPass(s)
	var left []v1alpha1.AssignmentSetAside
	var promised []*v1alpha1.QueuedWorkload
	for _, entry := range s.Promised {
		if w := s.WorkloadOf(entry); w != nil {
			p.take(w, entry)
			left, promised = append(left, entry), append(promised, w)
		}
	}
	for _, w := range s.Backlog.Holders() {
		p.review(w)
	}
	p.openBooks()

	slices.SortFunc(promised, workload.Compare)
	runs := p.contenders(promised)
	p.batch = order.NewBatch(left, runs, len(s.Queues) == 1 && s.Queues[0].Spec.QueueingStrategy == v1alpha1.StrictFIFO)
	p.admit(runs)
	p.SetAside, p.BatchFull = p.batch.Close()
	p.Admitted = len(p.SetAside) - len(left)
	p.report()
	return &p.Decision
}

func newPass(s Snapshot) *pass {
	p := &pass{
		Snapshot: s, queues: make(map[string]*queue, len(s.Queues)), halfLife: v1alpha1.DefaultHalfLife,
		workers: place.NewWorkers(s.Clusters, s.Offers, s.Now), running: map[types.UID]*preempt.Holder{}, evicting: sets.New[string](),
		charges: map[types.UID]flavor.Amounts{}, borrowers: sets.New[string](), judged: map[*v1alpha1.QueuedWorkload]*contender{},
	}
	var own []v1alpha1.CohortFlavor
	if s.Cohort != nil {
		own, p.halfLife = s.Cohort.Spec.Flavors, control.DurationOr(s.Cohort.Spec.HalfLife, p.halfLife)
	}
	p.empty = lend.NewBook(s.Queues, own)
	p.taken = p.empty.Clone()
	p.field = preempt.Field{Holders: map[string][]*preempt.Holder{}, Staying: p.empty.Clone(), Soon: p.empty.Clone(), Score: p.score}
	for _, q := range s.Queues {
		p.queues[q.Name] = p.newQueue(q)
	}
	return p
}

// take counts an entry's room as taken, in its queue and on its worker.
func (p *pass) take(w *v1alpha1.QueuedWorkload, entry v1alpha1.AssignmentSetAside) {
	p.workers.Carry(w, &v1alpha1.Assignment{PodSets: entry.PodSets, Cluster: entry.Cluster, Outranks: entry.Outranks})
	q := p.queues[w.Spec.ClusterQueue]
	if q == nil {
		return
	}
	takes := q.flavors.Takes(w, entry.PodSets)
	for _, book := range []*lend.Book{p.taken, p.field.Staying, p.field.Soon} {
		book.Take(q.Name, takes)
	}
	p.withReservations, q.score = nil, nil
	for _, r := range p.reservations {
		if !r.passedBy(w, p.Now) {
			r.book.Take(q.Name, takes)
		}
	}
	q.charge(w, takes)
}

// openBooks enters what the holders take, in one sum for each queue.
func (p *pass) openBooks() {
	for name, q := range p.queues {
		p.taken.Take(name, q.tally.reserved)
		p.field.Staying.Take(name, q.staying)
	}
	p.field.Soon = p.field.Staying.Clone()
}

// contenders returns the runs that wait for this pool, and not for something else.
func (p *pass) contenders(promised []*v1alpha1.QueuedWorkload) []*order.Run {
	return slices.DeleteFunc(p.Backlog.Runs(), func(run *order.Run) bool {
		head := run.Head()
		q := p.queues[head.Spec.ClusterQueue]
		if q == nil {
			return true
		}
		q.tally.pending += int32(len(run.Workloads))
		if run.Drop(promised); len(run.Workloads) == 0 {
			return true
		}
		if !p.contends(q, head) {
			p.dropHold(head)
			return true
		}
		p.workers.Hold(head)
		return false
	})
}

func (p *pass) contends(q *queue, w *v1alpha1.QueuedWorkload) bool {
	if w.Status.NotBefore != nil && p.pending(w.Status.NotBefore.Time) {
		return false
	}
	for _, retry := range place.Retries(w) {
		p.pending(retry)
	}
	// If either is missing, then a cache is behind or the Workload is about to leave the queue.
	_, known := p.Namespaces[w.Namespace]
	return known && p.localQueue(q, w) != nil
}

// pending reports whether a time is still to come, and has the pool decide again then.
func (p *pass) pending(t time.Time) bool {
	p.Recheck = control.Sooner(p.Recheck, t.Sub(p.Now))
	return t.After(p.Now)
}

func (p *pass) localQueue(q *queue, w *v1alpha1.QueuedWorkload) *v1alpha1.LocalQueue {
	if local := p.LocalQueues[order.LocalQueueOf(w)]; local != nil && local.Spec.ClusterQueue == q.Name {
		return local
	}
	return nil
}
