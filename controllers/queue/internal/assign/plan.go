package assign

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// A batch is bounded by entries, as the schema demands, and by pod sets, which decide its size.
const (
	maxEntries = 64
	maxPodSets = 128
)

// plan is the decisions of one step.
type plan struct {
	View
	*rules
	byName  map[types.NamespacedName]*v1alpha1.QueuedWorkload
	workers []*worker
	byUID   map[types.UID]*worker
	recovery

	holders []*holder
	// free is the room now. soon is the room once evictions have ended, less what is held for
	// preemptors. An admission must fit in both.
	free, soon amounts
	// tiers is the holders that may be preempted, by rising priority.
	tiers []*tier

	// entries is what is set aside: those that can still land, and then the newly admitted.
	entries   []v1alpha1.AssignmentSetAside
	podSets   int
	admitted  int
	batch     *batch
	evictions []*v1alpha1.QueuedWorkload
	// preemptors is those that are sent to their quotas, to find room there before others are stopped.
	preemptors  []*v1alpha1.QueuedWorkload
	waiting     []Waiter
	backoffEnds time.Duration
}

// holder is a Workload that takes room, by an assignment that is written or is set aside.
type holder struct {
	*v1alpha1.QueuedWorkload
	assignment *v1alpha1.Assignment
	takes      amounts
}

// decide is a pure function of v.
func decide(v View) *plan {
	p := &plan{
		View: v, rules: compile(&v.Queue.Spec),
		byName: make(map[types.NamespacedName]*v1alpha1.QueuedWorkload, len(v.Workloads)), byUID: map[types.UID]*worker{},
	}
	p.free, p.soon = maps.Clone(p.quota), maps.Clone(p.quota)
	for i := range v.Clusters {
		w := newWorker(&v.Clusters[i], p.flavors)
		p.workers, p.byUID[w.UID] = append(p.workers, w), w
	}
	p.recovery = recoveryOf(p.workers)
	for _, w := range v.Workloads {
		p.byName[types.NamespacedName{Namespace: w.Namespace, Name: w.Name}] = w
	}

	promised := map[*v1alpha1.QueuedWorkload]bool{}
	for _, entry := range v.Queue.Status.SetAside {
		if w := p.awaiting(entry); w != nil {
			p.setAside(p.take(w, p.assignment(entry)), entry)
			promised[w] = true
		}
	}
	var running []*holder
	var pending []*v1alpha1.QueuedWorkload
	for _, w := range v.Workloads {
		switch {
		case w.Reserving():
			running = append(running, p.take(w, w.Status.Assignment))
		case !promised[w] && p.contends(w):
			pending = append(pending, w)
		}
	}
	p.holders = append(p.holders, running...)
	p.review(running)
	slices.SortFunc(pending, workload.Compare)
	p.admit(p.runningFirst(pending))
	return p
}

func (p *plan) onHub() bool { return p.Queue.Spec.RunOn == v1alpha1.RunOnHub }

func (p *plan) batchIsFull() bool { return len(p.entries) >= maxEntries || p.podSets >= maxPodSets }

func (p *plan) localQueue(w *v1alpha1.QueuedWorkload) *v1alpha1.LocalQueue {
	local := p.LocalQueues[types.NamespacedName{Namespace: w.Namespace, Name: w.Spec.LocalQueue}]
	if local == nil || local.Spec.ClusterQueue != p.Queue.Name {
		return nil
	}
	return local
}

// awaiting returns an entry's Workload, or nil if the entry can no longer land.
func (p *plan) awaiting(entry v1alpha1.AssignmentSetAside) *v1alpha1.QueuedWorkload {
	if w := p.byName[types.NamespacedName{Namespace: entry.Namespace, Name: entry.Name}]; w != nil && w.ResourceVersion == entry.ResourceVersion {
		return w
	}
	return nil
}

// contends reports whether a Workload waits for this queue, and not for something else.
func (p *plan) contends(w *v1alpha1.QueuedWorkload) bool {
	if !w.Pending() || workload.WaitsForQuota(w) && len(w.Status.QuotaWait.FullFlavors) == 0 {
		return false
	}
	if w.Status.NotBefore != nil {
		if left := w.Status.NotBefore.Sub(p.Now); left > 0 {
			p.backoffEnds = min(cmp.Or(p.backoffEnds, left), left)
			return false
		}
	}
	// If either is missing, then a cache is behind or the Workload is about to leave the queue.
	_, known := p.Namespaces[w.Namespace]
	return known && p.localQueue(w) != nil
}

// take takes an assignment's room.
func (p *plan) take(w *v1alpha1.QueuedWorkload, a *v1alpha1.Assignment) *holder {
	h := &holder{QueuedWorkload: w, assignment: a, takes: amounts{}}
	held := w.HeldPodSets()
	for _, given := range a.PodSets {
		if given.Flavor == "" {
			continue
		}
		// The queue may have come to limit more resources since.
		cost := resources.List{}
		if i := slices.IndexFunc(held, func(set v1alpha1.PodSet) bool { return set.Name == given.Name }); i >= 0 {
			cost = p.cost(&held[i])
		}
		resources.Raise(cost, given.Usage)
		h.takes.add(inFlavor(given.Flavor, cost))
	}
	p.free.subtract(h.takes)
	p.soon.subtract(h.takes)
	if a.Cluster != nil && p.byUID[a.Cluster.UID] != nil {
		p.byUID[a.Cluster.UID].carry(held)
	}
	return h
}

func (p *plan) setAside(h *holder, entry v1alpha1.AssignmentSetAside) {
	p.holders = append(p.holders, h)
	p.entries = append(p.entries, entry)
	p.podSets += len(entry.PodSets)
}

// assignment returns what an entry stands for. On the hub, ClusterQuotas charge the Job's pods instead.
func (p *plan) assignment(entry v1alpha1.AssignmentSetAside) *v1alpha1.Assignment {
	return &v1alpha1.Assignment{Time: metav1.NewTime(p.Now), PodSets: entry.PodSets, Cluster: entry.Cluster, Charged: entry.Cluster == nil}
}

// admit goes through the queue in order, until a batch is full.
func (p *plan) admit(pending []*v1alpha1.QueuedWorkload) {
	name, active, blocked := p.Queue.Name, p.active(), false
	p.batch = newBatch(pending, p.Queue.Spec.QueueingStrategy)
	defer p.fillBatch()
	for _, w := range pending {
		if p.chosen() {
			return
		}
		p.batch.see(w.Namespace)
		switch {
		case active.Reason != v1alpha1.ReasonReady:
			p.wait(w, events.ReasonQueueInactive, func() string { return fmt.Sprintf("waiting for ClusterQueue %q: %s", name, active.Message) })
		case p.localQueue(w).Spec.StopPolicy.Holds():
			p.wait(w, events.ReasonQueueInactive, func() string {
				return fmt.Sprintf("waiting for LocalQueue %q: its stopPolicy is %s", w.Spec.LocalQueue, p.localQueue(w).Spec.StopPolicy)
			})
		case !p.namespaces.Matches(p.Namespaces[w.Namespace]):
			p.wait(w, events.ReasonNamespaceNotSelected, func() string {
				return fmt.Sprintf("ClusterQueue %q cannot admit this Job: its namespaceSelector does not select namespace %q", name, w.Namespace)
			})
		default:
			if lacksRoom := p.try(w, blocked); lacksRoom && p.Queue.Spec.QueueingStrategy == v1alpha1.StrictFIFO {
				blocked = true
			}
		}
	}
}

// try admits a Workload, or says why not. It reports whether the Workload waits for room alone: one
// that could not run in an empty queue either must not stand in others' way.
func (p *plan) try(w *v1alpha1.QueuedWorkload, blocked bool) (lacksRoom bool) {
	name := p.Queue.Name
	c, problem := p.newCandidate(w)
	if c == nil && workload.WaitsForQuota(w) {
		return false
	} else if c == nil {
		p.wait(w, events.ReasonInadmissible, func() string { return fmt.Sprintf("ClusterQueue %q cannot admit this Job: %s", name, problem) })
		return false
	}
	if why := c.findHome(); why != nil {
		p.wait(w, events.ReasonRecovering, why)
		return false
	}
	if !blocked {
		if chosen, found := c.find(p.free, p.soon); found {
			p.grant(w, c.entry(chosen))
			return false
		}
	}
	if workload.WaitsForQuota(w) {
		return false // It only takes what is free in its other flavors.
	}
	if _, found := c.find(p.quota); !found {
		if _, found := c.search(anywhere, p.quota); found {
			p.wait(w, events.ReasonNoWorker, c.whyNoWorker)
		} else {
			p.wait(w, events.ReasonInadmissible, c.whyTooLarge)
		}
		return false
	}

	switch {
	case blocked:
		p.wait(w, events.ReasonWaitingForRoom, func() string {
			return fmt.Sprintf("waiting for ClusterQueue %q: it is StrictFIFO, and a Job ahead of this one waits for room", name)
		})
	case p.preemptFor(c):
		p.wait(w, events.ReasonWaitingForRoom, func() string {
			return fmt.Sprintf("waiting for ClusterQueue %q: other Jobs are stopping, and their room is held for this one", name)
		})
	default:
		p.wait(w, events.ReasonWaitingForRoom, c.whyNoRoom)
	}
	return true
}
