package order

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Backlog keeps a pool's Workloads sorted from one step to the next, so that a step prices and sorts only
// those that have changed. It leaves out those that neither wait nor hold room. Its zero value is empty.
// It is not for concurrent use.
type Backlog struct {
	entries map[types.NamespacedName]entry
	classes map[classKey]*class
}

type entry struct {
	workload *v1alpha1.QueuedWorkload
	class    *class
}

// classKey is zero for the Workloads that hold room.
type classKey struct {
	queue, shape string
	local        types.NamespacedName
	// only is set for a Workload that is like no other.
	only types.UID
}

type class struct {
	key       classKey
	workloads []*v1alpha1.QueuedWorkload
}

func nameOf(w *v1alpha1.QueuedWorkload) types.NamespacedName {
	return types.NamespacedName{Namespace: w.Namespace, Name: w.Name}
}

// Sync takes all the pool's Workloads. One that is at the same address as last time must be unchanged.
func (b *Backlog) Sync(workloads []*v1alpha1.QueuedWorkload) {
	gone := sets.KeySet(b.entries)
	for _, w := range workloads {
		gone.Delete(nameOf(w))
	}
	b.Apply(workloads, gone.UnsortedList())
}

// Apply takes the Workloads that may have changed, and the names of those that have gone.
func (b *Backlog) Apply(changed []*v1alpha1.QueuedWorkload, gone []types.NamespacedName) {
	if b.entries == nil {
		b.entries, b.classes = map[types.NamespacedName]entry{}, map[classKey]*class{}
	}
	for _, name := range gone {
		b.remove(name)
	}
	var entering []*v1alpha1.QueuedWorkload
	for _, w := range changed {
		if b.entries[nameOf(w)].workload == w {
			continue
		}
		if b.remove(nameOf(w)); w.Pending() || w.Reserving() {
			entering = append(entering, w)
		}
	}
	// In order, those that come in bulk are all appended.
	slices.SortFunc(entering, workload.Compare)
	for _, w := range slices.Compact(entering) {
		b.enter(w)
	}
}

func (b *Backlog) enter(w *v1alpha1.QueuedWorkload) {
	var key classKey
	if w.Pending() {
		key = keyOf(w)
	}
	c := b.classes[key]
	if c == nil {
		c = &class{key: key}
		b.classes[key] = c
	}
	i, _ := slices.BinarySearchFunc(c.workloads, w, workload.Compare)
	c.workloads, b.entries[nameOf(w)] = slices.Insert(c.workloads, i, w), entry{w, c}
}

func (b *Backlog) remove(name types.NamespacedName) {
	e, found := b.entries[name]
	if !found {
		return
	}
	delete(b.entries, name)
	c := e.class
	switch i, _ := slices.BinarySearchFunc(c.workloads, e.workload, workload.Compare); {
	case len(c.workloads) == 1:
		delete(b.classes, c.key)
	case i == 0: // Most leave from the front, which then moves no other.
		c.workloads[0], c.workloads = nil, c.workloads[1:]
	default:
		c.workloads = slices.Delete(c.workloads, i, i+1)
	}
}

func keyOf(w *v1alpha1.QueuedWorkload) classKey {
	spec, status, job := &w.Spec, &w.Status, fit.JobOf(w, nil, nil)
	job.Holder = ""
	claims := slices.ContainsFunc(spec.PodSets, func(set v1alpha1.PodSet) bool { return len(set.Template.Spec.ResourceClaims) > 0 })
	key := classKey{
		queue: spec.ClusterQueue, local: LocalQueueOf(w),
		shape: fmt.Sprintln(job.Shape(), len(spec.PodSets), claims, spec.Job.APIVersion, spec.Job.Kind, spec.ClusterSelector),
	}
	if status.Hold != nil || status.QuotaWait != nil || status.NotBefore != nil || len(status.AvoidClusters)+len(status.Refusals) > 0 || spec.LastWorker != nil {
		key.only = w.UID
	}
	return key
}

// Get returns a Workload that waits or holds room, or nil.
func (b *Backlog) Get(namespace, name string) *v1alpha1.QueuedWorkload {
	return b.entries[types.NamespacedName{Namespace: namespace, Name: name}].workload
}

// Holders returns the Workloads that hold room, in order. The slice must not be changed.
func (b *Backlog) Holders() []*v1alpha1.QueuedWorkload {
	if c := b.classes[classKey{}]; c != nil {
		return c.workloads
	}
	return nil
}

// Runs returns those that wait. The caller may shorten each run, but must not write to its slice.
func (b *Backlog) Runs() []*Run {
	runs := make([]*Run, 0, len(b.classes))
	for key, c := range b.classes {
		if key != (classKey{}) {
			runs = append(runs, &Run{Workloads: c.workloads, Shape: key.shape, Plain: key.only == ""})
		}
	}
	return runs
}
