package order

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Backlog keeps a pool's Workloads sorted from one step to the next, so that a step prices and sorts only
// those that have changed. Its zero value is empty. It is not for concurrent use.
type Backlog struct {
	entries map[types.NamespacedName]*entry
	classes map[classKey]*class
	round   uint64
}

type entry struct {
	workload *v1alpha1.QueuedWorkload
	// class is nil if the Workload neither waits nor holds room.
	class *class
	round uint64
}

// classKey is zero for the Workloads that hold room.
type classKey struct {
	queue, shape string
	local        types.NamespacedName
	// only is set for a Workload that is like no other.
	only types.UID
}

type class struct {
	workloads []*v1alpha1.QueuedWorkload
	// gone and unsorted are what Sync has yet to tidy.
	gone     map[*v1alpha1.QueuedWorkload]bool
	unsorted bool
}

// Sync takes all the pool's Workloads. One that is at the same address as last time must be unchanged.
func (b *Backlog) Sync(workloads []*v1alpha1.QueuedWorkload) {
	if b.round++; b.entries == nil {
		b.entries, b.classes = map[types.NamespacedName]*entry{}, map[classKey]*class{}
	}
	for _, w := range workloads {
		name := types.NamespacedName{Namespace: w.Namespace, Name: w.Name}
		e := b.entries[name]
		if e == nil || e.workload != w {
			e.leave()
			e = b.enter(w)
			b.entries[name] = e
		}
		e.round = b.round
	}
	if len(b.entries) > len(workloads) {
		for name, e := range b.entries {
			if e.round != b.round {
				e.leave()
				delete(b.entries, name)
			}
		}
	}
	for key, c := range b.classes {
		if c.tidy(); len(c.workloads) == 0 {
			delete(b.classes, key)
		}
	}
}

func (b *Backlog) enter(w *v1alpha1.QueuedWorkload) *entry {
	var key classKey
	switch {
	case w.Pending():
		key = keyOf(w)
	case !w.Reserving():
		return &entry{workload: w}
	}
	c := b.classes[key]
	if c == nil {
		c = &class{}
		b.classes[key] = c
	}
	c.unsorted = c.unsorted || len(c.workloads) > 0 && workload.Compare(c.workloads[len(c.workloads)-1], w) > 0
	c.workloads = append(c.workloads, w)
	return &entry{workload: w, class: c}
}

func (e *entry) leave() {
	if e == nil || e.class == nil {
		return
	}
	if e.class.gone == nil {
		e.class.gone = map[*v1alpha1.QueuedWorkload]bool{}
	}
	e.class.gone[e.workload] = true
}

func (c *class) tidy() {
	if c.gone != nil {
		c.workloads = slices.DeleteFunc(c.workloads, func(w *v1alpha1.QueuedWorkload) bool { return c.gone[w] })
	}
	if c.unsorted {
		slices.SortFunc(c.workloads, workload.Compare)
	}
	c.gone, c.unsorted = nil, false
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

// Get returns a Workload, or nil.
func (b *Backlog) Get(namespace, name string) *v1alpha1.QueuedWorkload {
	if e := b.entries[types.NamespacedName{Namespace: namespace, Name: name}]; e != nil {
		return e.workload
	}
	return nil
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
