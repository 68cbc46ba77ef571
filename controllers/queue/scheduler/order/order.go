// Package order says which waiting Workload gets room first, and which are written first. A new ordering
// rule goes here, or in [workload.Compare] if preemption must follow it too.
package order

import (
	"cmp"
	"container/heap"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Run is waiting Workloads of one LocalQueue that are alike to the scheduler, in order. If the first must
// wait, so must the rest.
type Run struct {
	Workloads []*v1alpha1.QueuedWorkload
	// Shape is the same for Workloads that ask for the same.
	Shape string
	// Plain means that they have no past that bears on where they go, and no hold.
	Plain bool
}

// Head returns the first.
func (r *Run) Head() *v1alpha1.QueuedWorkload { return r.Workloads[0] }

// Drop takes off those of some Workloads that the run has. If they are in order, those at its front cost no copy.
func (r *Run) Drop(workloads []*v1alpha1.QueuedWorkload) {
	for _, w := range workloads {
		if len(r.Workloads) == 0 || LocalQueueOf(w) != LocalQueueOf(r.Head()) {
			continue
		}
		switch i, found := slices.BinarySearchFunc(r.Workloads, w, workload.Compare); {
		case found && i == 0:
			r.Workloads = r.Workloads[1:]
		case found:
			r.Workloads = slices.Concat(r.Workloads[:i], r.Workloads[i+1:])
		}
	}
}

// Scores gives recent use for its weight. The lower goes first.
type Scores struct {
	// Queue is nil while no queue comes before another.
	Queue func(name string) float64
	// LocalQueue is asked only about the queues for which Fair is true.
	Fair       func(queue string) bool
	LocalQueue func(queue string, local types.NamespacedName) float64
}

// LocalQueueOf names a Workload's.
func LocalQueueOf(w *v1alpha1.QueuedWorkload) types.NamespacedName {
	return types.NamespacedName{Namespace: w.Namespace, Name: w.Spec.LocalQueue}
}

// Walk yields the run whose head is next, until all are empty. Each time, the caller must take at least
// that head off, and may change the scores of its queues.
//
// Among queues the lower score goes first, and then the older Job. Within one it is the higher priority,
// then the LocalQueue with the lower score, and then the older Job.
func Walk(runs []*Run, scores Scores) iter.Seq[*Run] {
	root := &branch{compare: func(a, b *v1alpha1.QueuedWorkload) int {
		byScore := 0
		if scores.Queue != nil {
			byScore = cmp.Compare(scores.Queue(a.Spec.ClusterQueue), scores.Queue(b.Spec.ClusterQueue))
		}
		return cmp.Or(byScore, a.Spec.Created.Compare(b.Spec.Created.Time), workload.Compare(a, b))
	}}
	withinQueue := func(a, b *v1alpha1.QueuedWorkload) int {
		if queue := a.Spec.ClusterQueue; a.Spec.Priority == b.Spec.Priority && scores.Fair(queue) {
			return cmp.Or(cmp.Compare(scores.LocalQueue(queue, LocalQueueOf(a)), scores.LocalQueue(queue, LocalQueueOf(b))), workload.Compare(a, b))
		}
		return workload.Compare(a, b)
	}
	queues, locals := map[string]*branch{}, map[types.NamespacedName]*branch{}
	for _, run := range runs {
		w := run.Head()
		parent := childOf(root, queues, w.Spec.ClusterQueue, withinQueue)
		if scores.Fair(w.Spec.ClusterQueue) {
			parent = childOf(parent, locals, LocalQueueOf(w), workload.Compare)
		}
		parent.children = append(parent.children, &branch{run: run})
	}
	return func(yield func(*Run) bool) {
		for root.sort(); root.Len() > 0 && yield(root.first()); {
			root.advance()
		}
	}
}

// branch is a run, or a heap of branches by their first Workloads.
type branch struct {
	run      *Run
	children []*branch
	compare  func(a, b *v1alpha1.QueuedWorkload) int
}

func childOf[K comparable](parent *branch, known map[K]*branch, key K, compare func(a, b *v1alpha1.QueuedWorkload) int) *branch {
	if known[key] == nil {
		known[key] = &branch{compare: compare}
		parent.children = append(parent.children, known[key])
	}
	return known[key]
}

func (b *branch) sort() {
	for _, child := range b.children {
		child.sort()
	}
	heap.Init(b)
}

func (b *branch) first() *Run {
	if b.run != nil {
		return b.run
	}
	return b.children[0].first()
}

// advance restores the order after the first run has lost Workloads, and reports whether any are left.
func (b *branch) advance() bool {
	if b.run != nil {
		return len(b.run.Workloads) > 0
	}
	if b.children[0].advance() {
		heap.Fix(b, 0)
	} else {
		heap.Pop(b)
	}
	return b.Len() > 0
}

func (b *branch) Len() int      { return len(b.children) }
func (b *branch) Swap(i, j int) { b.children[i], b.children[j] = b.children[j], b.children[i] }
func (b *branch) Push(any)      { panic("a branch only shrinks") }
func (b *branch) Pop() any      { b.children = b.children[:b.Len()-1]; return nil }
func (b *branch) Less(i, j int) bool {
	return b.compare(b.children[i].first().Head(), b.children[j].first().Head()) < 0
}
