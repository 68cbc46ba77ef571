package assign

import (
	"cmp"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/place"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// podsPerNode is the kubelet's default. A worker of unknown size counts as one such node.
const podsPerNode = 110

// worker is a RemoteCluster as one queue sees it.
type worker struct {
	*v1alpha1.RemoteCluster
	active  bool
	flavors sets.Set[*flavor]

	// placed is what this queue's Jobs there request, and load the largest share of any resource
	// that this makes. Other queues' Jobs are in other shards.
	placed resources.List
	load   float64
}

func newWorker(cluster *v1alpha1.RemoteCluster, flavors []*flavor) *worker {
	w := &worker{
		RemoteCluster: cluster, flavors: sets.New[*flavor](), placed: resources.List{},
		active: meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.RemoteClusterActive),
	}
	for _, f := range flavors {
		if f.clusters.Matches(labels.Set(cluster.Labels)) {
			w.flavors.Insert(f)
		}
	}
	return w
}

// offers reports whether the worker has the chosen flavors. Even a Job that takes none stays on
// the workers that have one of the queue's.
func (w *worker) offers(chosen choice) bool {
	return len(w.flavors) > 0 && !slices.ContainsFunc(chosen, func(o option) bool { return o.flavor != nil && !w.flavors.Has(o.flavor) })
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
	return place.Check(w.RemoteCluster, podSets)
}

// carry adds a Job to the worker's load.
func (w *worker) carry(podSets []v1alpha1.PodSet) {
	for _, set := range podSets {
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
