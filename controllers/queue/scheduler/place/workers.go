// Package place proposes a worker for a Workload, from RemoteClusters and their offers. A rule about which
// workers can take a Job, or which of them is best, goes here. The worker's owner has the last word.
package place

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// podsPerNode is the kubelet's default. A worker of unknown size counts as one such node.
const podsPerNode = 110

// Offer is a worker's, converted once for all the steps that read it.
type Offer struct {
	*v1alpha1.Offer
	room, drained fit.Room
	allocatable   fit.Amounts
}

// NewOffer keeps its argument, which must not change.
func NewOffer(offer *v1alpha1.Offer) *Offer {
	o := &Offer{Offer: offer, room: fit.Offered(offer), allocatable: fit.Amounts{}}
	o.drained = o.room.Drained()
	for _, n := range o.room.Nodes {
		o.allocatable.Add(n.Allocatable, n.Count)
	}
	return o
}

// worker is a RemoteCluster as one pool sees it.
type worker struct {
	*v1alpha1.RemoteCluster
	active bool
	// offer is nil if none has come. room is what it shows, less what the pool has proposed since.
	offer *Offer
	room  fit.Room
	// holds is the pool's Workloads that hold nodes there, and whose turn has not come yet.
	holds []types.UID
	// stopping is what the pool's Jobs that are leaving have there.
	stopping fit.Amounts

	// placed is what the pool's Jobs there request, and load the largest share of any resource
	// that this makes. Other pools' Jobs are in other shards.
	placed fit.Amounts
	load   float64

	// These remember answers by a Job's shape. A plan is nil if there is none.
	plans map[string]*fit.Plan
	could map[string]bool
}

// unknown reports whether the worker may have room that nobody can see.
func (w *worker) unknown() bool { return w.Spec.Autoscaling || w.offer == nil || w.offer.Blind }

func (w *worker) reference() *v1alpha1.ClusterReference {
	return &v1alpha1.ClusterReference{Name: w.Name, UID: w.UID}
}

// Workers is where one pool's Jobs can run.
type Workers struct {
	now   time.Time
	all   []*worker
	byUID map[types.UID]*worker
	sites map[string]*site
	// After the hub has lost records, as in a restore, a Job that waits here may be running on a worker.
	// unclaimed is, by the Job's namespace/name, the worker that has a copy for it to adopt.
	unclaimed map[string]*worker
}

// NewWorkers returns workers that carry no load yet. offers is by name.
func NewWorkers(clusters []v1alpha1.RemoteCluster, offers map[string]*Offer, now time.Time) *Workers {
	ws := &Workers{now: now, byUID: map[types.UID]*worker{}, sites: map[string]*site{}, unclaimed: map[string]*worker{}}
	for i := range clusters {
		w := &worker{RemoteCluster: &clusters[i], placed: fit.Amounts{}, stopping: fit.Amounts{}}
		w.active = meta.IsStatusConditionTrue(w.Status.Conditions, v1alpha1.RemoteClusterActive)
		if offer := offers[w.Name]; offer != nil && offer.Cluster == w.UID {
			w.offer, w.room = offer, offer.room
		}
		for _, name := range w.Status.Collection.Unclaimed {
			ws.unclaimed[name] = w
		}
		ws.all, ws.byUID[w.UID] = append(ws.all, w), w
	}
	return ws
}

// Active reports whether a worker exists and answers.
func (ws *Workers) Active(uid types.UID) bool { return ws.byUID[uid] != nil && ws.byUID[uid].active }

// Carry counts an assignment against its worker, if it has one: as load, and as room unless the offer counts it already.
func (ws *Workers) Carry(job *v1alpha1.QueuedWorkload, a *v1alpha1.Assignment) {
	if a.Cluster == nil || ws.byUID[a.Cluster.UID] == nil {
		return
	}
	w, needs := ws.byUID[a.Cluster.UID], fit.JobOf(job, a.PodSets, a.Outranks)
	total := needs.Total()
	if w.placed.Add(total, 1); workload.PhaseOf(job) == v1alpha1.WorkloadStopping {
		w.stopping.Add(total, 1)
	}
	if w.offer == nil || len(w.offer.allocatable) == 0 {
		w.load = float64(w.placed[corev1.ResourcePods]) / podsPerNode
		return
	}
	for name := range total {
		if size := w.offer.allocatable[name]; size > 0 {
			w.load = max(w.load, float64(w.placed[name])/float64(size))
		}
	}
	if a.CopyUID == "" || a.Accepted > w.offer.Accepted {
		if plan, short := w.room.Place(needs, ws.now); short == nil {
			w.room, w.plans = w.room.Without(plan), nil
		}
	}
}

// Hold notes the nodes that are held for a waiting Workload. Until its turn has come, others may take them.
func (ws *Workers) Hold(job *v1alpha1.QueuedWorkload) {
	if w := ws.holderOf(job); w != nil {
		w.holds = append(w.holds, job.UID)
		slices.Sort(w.holds)
	}
}

func (ws *Workers) holderOf(job *v1alpha1.QueuedWorkload) *worker {
	if hold := job.Status.Hold; hold != nil && hold.Cluster != nil {
		return ws.byUID[hold.Cluster.UID]
	}
	return nil
}

// Turn notes that a Workload's turn has come, so that later ones must leave its nodes alone.
func (ws *Workers) Turn(job *v1alpha1.QueuedWorkload) {
	if w := ws.holderOf(job); w != nil {
		w.holds = slices.DeleteFunc(slices.Clone(w.holds), func(uid types.UID) bool { return uid == job.UID })
	}
}

// outranked returns the holds on a worker that the Job, whose turn it is, may pass.
func (j *Job) outranked(w *worker) []types.UID {
	later := slices.DeleteFunc(slices.Clone(w.holds), func(uid types.UID) bool { return uid == j.UID })
	return later[:min(len(later), v1alpha1.MaxOutranked)]
}

// site is the workers as one queue sees them.
type site struct {
	queue   string
	onHub   bool
	flavors map[*worker]sets.Set[string]
	// doubtful, if set, is a worker that may have copies which unclaimed lacks.
	doubtful *worker
}

func (ws *Workers) siteOf(queue *v1alpha1.ClusterQueue) *site {
	if s := ws.sites[queue.Name]; s != nil {
		return s
	}
	s := &site{queue: queue.Name, onHub: queue.Spec.RunOn == v1alpha1.RunOnHub, flavors: map[*worker]sets.Set[string]{}}
	for _, f := range queue.Spec.Flavors {
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(f.ClusterSelector, &metav1.LabelSelector{}))
		for _, w := range ws.all {
			if err != nil || !selector.Matches(labels.Set(w.Labels)) { // The queue's condition reports the error.
				continue
			}
			if s.flavors[w] == nil {
				s.flavors[w] = sets.New[string]()
			}
			s.flavors[w].Insert(f.Name)
		}
	}
	s.findDoubtful()
	ws.sites[queue.Name] = s
	return s
}

// has reports whether a worker has the chosen flavors. Even a Job that takes none stays on the workers that
// have one of the queue's.
func (s *site) has(w *worker, chosen flavor.Choice) bool {
	flavors := s.flavors[w]
	return len(flavors) > 0 && !slices.ContainsFunc(chosen, func(o flavor.Option) bool { return o.Flavor != nil && !flavors.Has(o.Flavor.Name) })
}
