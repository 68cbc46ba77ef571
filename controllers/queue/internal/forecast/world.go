package forecast

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/place"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// world is a pool as it will be. Its objects are the caches' until they change, and are then replaced by copies.
type world struct {
	scheduler.Snapshot
	workloads map[types.UID]*v1alpha1.QueuedWorkload
	// workers is those whose nodes are known, and active those that answer. Both are by name.
	workers map[string]*worker
	active  map[string]bool
	tenants *tenants
	// stopped is when each Job that is stopping will have gone.
	stopped map[types.UID]time.Time
	started func(*v1alpha1.QueuedWorkload)

	// untimed means that the end of some Job that holds room is not known.
	untimed bool
	// changed means that the Backlog is out of date, and progressed that a Job has had its turn or has ended.
	changed, progressed bool
}

// newWorld takes a snapshot whose Backlog is in sync.
func newWorld(s scheduler.Snapshot, workloads []*v1alpha1.QueuedWorkload) *world {
	p := &world{
		Snapshot: s, workloads: make(map[types.UID]*v1alpha1.QueuedWorkload, len(workloads)),
		workers: map[string]*worker{}, active: map[string]bool{}, tenants: newTenants(s.Tenants), stopped: map[types.UID]time.Time{},
	}
	p.Queues, p.Offers, p.Tenants = slices.Clone(s.Queues), map[string]*place.Offer{}, p.tenants
	maps.Copy(p.Offers, s.Offers)
	for _, w := range workloads {
		if w.Pending() || w.Reserving() {
			p.workloads[w.UID] = w
		}
	}

	counted := map[string][]*v1alpha1.QueuedWorkload{}
	var uncounted []*v1alpha1.QueuedWorkload
	for _, w := range s.Backlog.Holders() {
		a, name := w.Status.Assignment, workload.Cluster(w)
		if offer := s.Offers[name]; name != "" && (a.CopyUID == "" || offer != nil && a.Accepted > offer.Accepted) {
			uncounted = append(uncounted, w)
		} else {
			counted[name] = append(counted[name], w)
		}
	}
	for i := range s.Clusters {
		c := &s.Clusters[i]
		p.active[c.Name] = meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.RemoteClusterActive)
		if offer := s.Offers[c.Name]; offer != nil && offer.Cluster == c.UID && !offer.Blind {
			p.workers[c.Name] = newWorker(offer, counted[c.Name])
		}
	}
	for _, w := range uncounted {
		p.dispatch(w.DeepCopy())
	}
	return p
}

func (p *world) put(w *v1alpha1.QueuedWorkload) { p.workloads[w.UID], p.changed = w, true }

func (p *world) sync() {
	if p.changed {
		p.Backlog.Sync(slices.Collect(maps.Values(p.workloads)))
		p.changed = false
	}
}

// endDue stops the attempts whose time is up, and ends those that have stopped. It returns when that is next due, or zero.
func (p *world) endDue() (next time.Time) {
	p.sync()
	p.untimed = false
	for _, w := range p.Backlog.Holders() {
		due, name := workload.Deadline(w), workload.Cluster(w)
		switch {
		case name != "" && !p.active[name]:
			due = time.Time{}
		case isStopping(w):
			p.stopped[w.UID] = cmp.Or(p.stopped[w.UID], p.Now.Add(stopTakes))
			due = p.stopped[w.UID]
		case !due.IsZero() && !due.After(p.Now):
			w, due = w.DeepCopy(), p.Now.Add(stopTakes)
			workload.Evict(w, v1alpha1.ReasonDeadlineExceeded, "")
			p.put(w)
			p.stopped[w.UID], p.progressed = due, true
		}
		switch {
		case due.IsZero():
			p.untimed = true
		case !due.After(p.Now):
			p.end(w)
		case next.IsZero() || due.Before(next):
			next = due
		}
	}
	return next
}

func isStopping(w *v1alpha1.QueuedWorkload) bool {
	return workload.PhaseOf(w) == v1alpha1.WorkloadStopping
}

func (p *world) end(w *v1alpha1.QueuedWorkload) {
	if on := p.workers[workload.Cluster(w)]; on != nil {
		on.vacate(w.UID)
	}
	p.tenants.refund(w)
	delete(p.workloads, w.UID)
	delete(p.stopped, w.UID)
	if p.changed, p.progressed = true, true; w.Status.Assignment.Eviction != nil && !workload.Overran(w) {
		w = w.DeepCopy()
		workload.Release(w)
		p.put(w)
	}
}

// answer does for the waiting Workloads what the owners of their namespaces and of the workers would.
func (p *world) answer() {
	p.sync()
	var parked []*v1alpha1.QueuedWorkload
	holds := map[string][]*v1alpha1.QueuedWorkload{}
	for _, run := range p.Backlog.Runs() {
		if w := run.Head(); workload.WaitsForQuota(w) {
			parked = append(parked, w)
		}
	}
	for _, w := range p.tenants.answer(parked, p.Now) {
		p.put(w)
	}
	for _, run := range p.Backlog.Runs() {
		if w := p.workloads[run.Head().UID]; workload.HeldCluster(w) != "" {
			holds[workload.HeldCluster(w)] = append(holds[workload.HeldCluster(w)], w)
		}
	}
	for name, on := range p.workers {
		for _, w := range on.hold(holds[name], p.workloads, p.Now) {
			p.put(w)
		}
		p.Offers[name] = on.offer()
	}
}

// decide takes one step of the pool's owner.
func (p *world) decide() *scheduler.Decision {
	p.sync()
	d := scheduler.Decide(p.Snapshot)
	for _, w := range slices.Concat(d.Evictions, d.Holds) {
		p.put(w)
	}
	for _, entry := range d.SetAside {
		w := p.WorkloadOf(entry).DeepCopy()
		workload.Assign(w, &v1alpha1.Assignment{
			Time: metav1.NewTime(p.Now), PodSets: entry.PodSets, Cluster: entry.Cluster, Outranks: entry.Outranks, Charged: entry.Cluster == nil,
		})
		if p.dispatch(w); w.Reserving() {
			p.started(w)
		}
		p.progressed = true
	}
	for i, q := range p.Queues {
		next := *q
		next.Status.Sharing = d.Statuses[q.Name].Sharing
		p.Queues[i] = &next
	}
	return d
}

// dispatch takes an assigned Workload to its nodes, unless its ClusterQuotas are full.
func (p *world) dispatch(w *v1alpha1.QueuedWorkload) {
	if p.tenants.charge(w); w.Reserving() && workload.Cluster(w) != "" {
		if on := p.workers[workload.Cluster(w)]; on != nil {
			on.accept(w, p.Now)
		}
		workload.RecordCopy(w, w.UID, "", 0, p.Now)
	}
	p.put(w)
}
