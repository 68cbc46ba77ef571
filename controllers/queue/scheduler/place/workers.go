// Package place chooses a Workload's worker, from RemoteClusters alone. A rule about which workers can
// take a Job, or which of them is best, goes here.
package place

import (
	"cmp"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// podsPerNode is the kubelet's default. A worker of unknown size counts as one such node.
const podsPerNode = 110

// worker is a RemoteCluster as one queue sees it.
type worker struct {
	*v1alpha1.RemoteCluster
	active  bool
	flavors sets.Set[string]

	// placed is what this queue's Jobs there request, and load the largest share of any resource
	// that this makes. Other queues' Jobs are in other shards.
	placed resources.List
	load   float64
}

// Workers is where one queue's Jobs can run.
type Workers struct {
	queue string
	onHub bool
	all   []*worker
	byUID map[types.UID]*worker
	// After the hub has lost records, as in a restore, a Job that waits here may be running on a worker.
	// unclaimed is, by the Job's namespace/name, the worker that has a copy for it to adopt.
	unclaimed map[string]*worker
	// doubtful, if set, is a worker that may have copies which unclaimed lacks.
	doubtful *worker
}

// NewWorkers returns workers that carry no load yet.
func NewWorkers(queue *v1alpha1.ClusterQueue, clusters []v1alpha1.RemoteCluster) *Workers {
	ws := &Workers{queue: queue.Name, onHub: queue.Spec.RunOn == v1alpha1.RunOnHub, byUID: map[types.UID]*worker{}, unclaimed: map[string]*worker{}}
	for i := range clusters {
		w := &worker{RemoteCluster: &clusters[i], flavors: sets.New[string](), placed: resources.List{}}
		w.active = meta.IsStatusConditionTrue(w.Status.Conditions, v1alpha1.RemoteClusterActive)
		ws.all, ws.byUID[w.UID] = append(ws.all, w), w
	}
	for _, f := range queue.Spec.Flavors {
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(f.ClusterSelector, &metav1.LabelSelector{}))
		for _, w := range ws.all {
			if err == nil && selector.Matches(labels.Set(w.Labels)) { // The queue's condition reports the error.
				w.flavors.Insert(f.Name)
			}
		}
	}
	ws.findCopies()
	return ws
}

// Active reports whether a worker exists and answers.
func (ws *Workers) Active(uid types.UID) bool { return ws.byUID[uid] != nil && ws.byUID[uid].active }

// Carry adds a Job to the load of its worker, which is nil on the hub.
func (ws *Workers) Carry(job *v1alpha1.QueuedWorkload, cluster *v1alpha1.ClusterReference) {
	if cluster == nil || ws.byUID[cluster.UID] == nil {
		return
	}
	w := ws.byUID[cluster.UID]
	for _, set := range job.HeldPodSets() {
		resources.Add(w.placed, workload.Total(set, set.Count))
	}
	var allocatable resources.List
	if w.Status.Summary != nil {
		allocatable = w.Status.Summary.Allocatable
	}
	for name, amount := range w.placed {
		if size := allocatable[name]; size.Sign() > 0 {
			w.load = max(w.load, amount.AsApproximateFloat64()/size.AsApproximateFloat64())
		} else if name == corev1.ResourcePods {
			w.load = max(w.load, amount.AsApproximateFloat64()/podsPerNode)
		}
	}
}

// offers reports whether the worker has the chosen flavors. Even a Job that takes none stays on
// the workers that have one of the queue's.
func (w *worker) offers(chosen flavor.Choice) bool {
	return len(w.flavors) > 0 && !slices.ContainsFunc(chosen, func(o flavor.Option) bool { return o.Flavor != nil && !w.flavors.Has(o.Flavor.Name) })
}

// refusal says why the worker cannot take a Job that selects it, or returns nil.
func (w *worker) refusal(podSets []v1alpha1.PodSet) error {
	switch {
	case w.DeletionTimestamp != nil:
		return errors.New("it is being deleted")
	case w.Spec.Unschedulable:
		return errors.New("it is unschedulable")
	case !w.active:
		return errors.New("it is not Active")
	}
	return Check(w.RemoteCluster, podSets)
}

// preference orders workers for a Workload: first those on which it has not failed to start, or
// failed longest ago, then the one where it may have left a copy or its results, then the least loaded.
// A hash breaks ties, or every idle queue would choose the same worker.
func preference(job *v1alpha1.QueuedWorkload) func(a, b *worker) int {
	lastFailure := func(w *worker) int {
		for i, name := range slices.Backward(job.Status.AvoidClusters) {
			if name == w.Name {
				return i
			}
		}
		return -1
	}
	unfamiliar := func(w *worker) int {
		last, progress := job.Spec.LastWorker, job.Status.Progress
		if last != nil && last.UID == w.UID || progress != nil && progress.Cluster == w.Name {
			return 0
		}
		return 1
	}
	return func(a, b *worker) int {
		if order := cmp.Or(cmp.Compare(lastFailure(a), lastFailure(b)), unfamiliar(a)-unfamiliar(b), cmp.Compare(a.load, b.load)); order != 0 {
			return order
		}
		return cmp.Compare(xxhash.Sum64String(a.Name+string(job.UID)), xxhash.Sum64String(b.Name+string(job.UID)))
	}
}
