package order

import "github.com/shardfleet/shardfleet/api/v1alpha1"

// A batch is bounded by entries, as the schema demands, and by pod sets, which decide its size.
const (
	MaxEntries = 64
	maxPodSets = 128
)

// Batch shares one step's writes among namespaces. Room still goes by the queue's order: a Job that
// fits, but whose namespace has had its part of the batch, holds its room and is written later. So a
// backlog of thousands keeps no other namespace waiting, unless it needs the room.
type Batch struct {
	entries, deferred []v1alpha1.AssignmentSetAside
	// size, part and used are in pod sets.
	size, part int
	used       map[string]int
	// unseen counts the Workloads still to come, in the namespaces that have some of their part left.
	unseen map[string]int
}

// NewBatch starts with the entries that an earlier step has left. A strict one is written in order.
func NewBatch(left []v1alpha1.AssignmentSetAside, pending []*Run, strict bool) *Batch {
	b := &Batch{part: maxPodSets, used: map[string]int{}, unseen: map[string]int{}}
	for _, entry := range left {
		b.add(entry)
	}
	for _, run := range pending {
		b.unseen[run.Head().Namespace] += len(run.Workloads)
	}
	if !strict && len(b.unseen) > 0 {
		b.part = max(1, maxPodSets/len(b.unseen))
	}
	return b
}

// Settled reports whether no later Workload could change the batch.
func (b *Batch) Settled() bool {
	return b.full() || len(b.unseen) == 0 && len(b.entries)+len(b.deferred) >= MaxEntries
}

// Seen counts so many Workloads of a namespace as judged.
func (b *Batch) Seen(namespace string, count int) {
	if b.unseen[namespace] -= count; b.unseen[namespace] <= 0 {
		delete(b.unseen, namespace)
	}
}

// Offer adds an entry, or defers it if its namespace has had its part.
func (b *Batch) Offer(entry v1alpha1.AssignmentSetAside) {
	if b.used[entry.Namespace] >= b.part {
		b.deferred = append(b.deferred, entry)
		return
	}
	if b.used[entry.Namespace] += max(len(entry.PodSets), maxPodSets/MaxEntries); b.used[entry.Namespace] >= b.part {
		delete(b.unseen, entry.Namespace)
	}
	b.add(entry)
}

// Close gives the places that are left to deferred entries, and returns the batch.
func (b *Batch) Close() (entries []v1alpha1.AssignmentSetAside, full bool) {
	for i := 0; i < len(b.deferred) && !b.full(); i++ {
		b.add(b.deferred[i])
	}
	return b.entries, b.full()
}

func (b *Batch) add(entry v1alpha1.AssignmentSetAside) {
	b.entries, b.size = append(b.entries, entry), b.size+len(entry.PodSets)
}

func (b *Batch) full() bool { return len(b.entries) >= MaxEntries || b.size >= maxPodSets }
