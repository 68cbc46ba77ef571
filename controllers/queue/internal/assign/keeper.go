// Package assign is the work of a ClusterQueue's owner: it orders the queue's Workloads, gives each
// its flavors and its worker, and asks for evictions.
//
// Room is taken by every assignment that has not ended, and by every one that is set aside. No
// assignment is written before it is set aside on the queue's status, as package setaside describes.
package assign

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/setaside"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Every replica receives each status write, so they are spaced.
const (
	// batchInterval lets the Jobs of a burst share a write. The first does not wait, nor does a full batch.
	batchInterval = 200 * time.Millisecond
	// statusInterval is for the writes for which no Job is waiting.
	statusInterval = time.Second
)

// ErrBehind means that a view is too old to act on.
var ErrBehind = errors.New("the cache is behind")

// Hub is the API server. Its writes fail with a conflict unless the object is at the given
// resourceVersion.
type Hub interface {
	// NewestWorkload returns the highest resourceVersion among a queue's Workloads, from a consistent list.
	NewestWorkload(ctx context.Context, queue string) (string, error)
	// SaveStatus stores the result in its argument.
	SaveStatus(ctx context.Context, queue *v1alpha1.ClusterQueue) error
	// SaveWorkloads returns an error or nil for each Workload, and stores the results in them.
	SaveWorkloads(ctx context.Context, workloads []*v1alpha1.QueuedWorkload) []error
	// SetFinalizers replaces the queue's, and leaves its argument alone.
	SetFinalizers(ctx context.Context, queue *v1alpha1.ClusterQueue, finalizers []string) error
}

// View is what a replica's caches hold for one queue. A step changes none of it.
type View struct {
	Queue            *v1alpha1.ClusterQueue
	Workloads        []*v1alpha1.QueuedWorkload
	WorkloadsVersion string

	// Namespaces and LocalQueues hold at least those of the Workloads, as far as they exist.
	Namespaces  map[string]labels.Set
	LocalQueues map[types.NamespacedName]*v1alpha1.LocalQueue
	Clusters    []v1alpha1.RemoteCluster

	// Now is by the hub's clock.
	Now time.Time
}

// Outcome is what a step did, and what is left.
type Outcome struct {
	// Assigned and Evicted are the Workloads that it wrote.
	Assigned, Evicted []*v1alpha1.QueuedWorkload
	// Waiting is, in order, the Workloads that the queue holds back. A step that fills a batch does
	// not look at those that come after it.
	Waiting []Waiter
	// Recheck is how soon another step is due even if nothing changes, or zero.
	Recheck time.Duration
}

// RecheckIn makes another step due after d at the latest. It ignores zero.
func (o *Outcome) RecheckIn(d time.Duration) {
	if d > 0 && (o.Recheck == 0 || d < o.Recheck) {
		o.Recheck = d
	}
}

// Keeper runs one queue. It is not for concurrent use.
type Keeper struct {
	hub    Hub
	ledger *setaside.Ledger[*v1alpha1.ClusterQueue, *v1alpha1.QueuedWorkload]
	shard  string
}

// NewKeeper returns a Keeper that signs statuses with the name of its shard.
func NewKeeper(hub Hub, shard string) *Keeper {
	return &Keeper{hub: hub, shard: shard, ledger: setaside.NewLedger(setaside.Hub[*v1alpha1.ClusterQueue, *v1alpha1.QueuedWorkload]{
		Newest: hub.NewestWorkload, SaveStatus: hub.SaveStatus, SaveHolders: hub.SaveWorkloads,
	})}
}

// Step writes one batch of assignments, the evictions that are due, and the queue's status. It fails
// with [ErrBehind] if v is too old to act on. The Outcome is good even with an error.
func (k *Keeper) Step(ctx context.Context, v View) (Outcome, error) {
	current, err := k.ledger.CatchUp(ctx, v.Queue, v.WorkloadsVersion)
	if err != nil {
		return Outcome{}, err
	} else if !current {
		return Outcome{}, ErrBehind
	}
	v.Queue = k.ledger.Pool()
	// Without the finalizer, a queue could be deleted and made again while its entries can still land.
	if v.Queue.DeletionTimestamp == nil && !slices.Contains(v.Queue.Finalizers, v1alpha1.QueueFinalizer) {
		return Outcome{}, k.hub.SetFinalizers(ctx, v.Queue, append(slices.Clone(v.Queue.Finalizers), v1alpha1.QueueFinalizer))
	}

	p := decide(v)
	out := Outcome{Waiting: p.waiting}
	out.RecheckIn(p.backoffEnds)
	if v.Queue.DeletionTimestamp != nil && len(p.holders) == 0 {
		return out, k.release(ctx, v.Queue)
	}

	next := v.Queue.DeepCopy()
	p.report(&next.Status, k.shard)
	if !equality.Semantic.DeepEqual(next.Status, v.Queue.Status) {
		wait, err := k.ledger.Record(ctx, next, v.Now, p.spacing(&next.Status))
		if err != nil {
			return out, err
		}
		out.RecheckIn(wait)
	}

	saved, err := k.ledger.Write(ctx, slices.Concat(p.evictions, p.preemptors, p.completions(k.ledger.Pool().Status.SetAside)))
	for _, w := range saved {
		switch a := w.Status.Assignment; {
		case a == nil:
		case a.Eviction != nil:
			out.Evicted = append(out.Evicted, w)
		default:
			out.Assigned = append(out.Assigned, w)
		}
	}
	return out, err
}

// release lets a deleted queue go.
func (k *Keeper) release(ctx context.Context, queue *v1alpha1.ClusterQueue) error {
	i := slices.Index(queue.Finalizers, v1alpha1.QueueFinalizer)
	if i < 0 {
		return nil
	}
	return k.hub.SetFinalizers(ctx, queue, slices.Delete(slices.Clone(queue.Finalizers), i, i+1))
}

// spacing returns how long after the last status write the next may come.
func (p *plan) spacing(next *v1alpha1.ClusterQueueStatus) time.Duration {
	before := &p.Queue.Status
	switch {
	case next.Shard != before.Shard, !equality.Semantic.DeepEqual(next.Conditions, before.Conditions):
		return 0
	case p.admitted == 0:
		return statusInterval
	case p.batchIsFull():
		return 0
	}
	return batchInterval
}

// completions returns the Workloads as the entries would have them, for those entries that can still land.
func (p *plan) completions(entries []v1alpha1.AssignmentSetAside) []*v1alpha1.QueuedWorkload {
	var writes []*v1alpha1.QueuedWorkload
	for _, entry := range entries {
		w := p.awaiting(entry)
		if w == nil {
			continue
		}
		w = w.DeepCopy()
		workload.Assign(w, p.assignment(entry).DeepCopy())
		if cluster := entry.Cluster; cluster != nil {
			metav1.SetMetaDataLabel(&w.ObjectMeta, v1alpha1.ClusterPartitionLabel, strconv.Itoa(keyof.Cluster(cluster.Name).Partition()))
		}
		writes = append(writes, w)
	}
	return writes
}
