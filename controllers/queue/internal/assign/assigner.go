// Package assign writes what package scheduler decides for a ClusterQueue.
//
// Room is taken by every assignment that has not ended, and by every one that is set aside. No
// assignment is written before it is set aside on the queue's status, as package setaside describes.
package assign

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/setaside"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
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
	// WriteEvent is called concurrently.
	WriteEvent(ctx context.Context, e events.Event) error
}

// Outcome is what a step decided, and the Workloads that it wrote.
type Outcome struct {
	scheduler.Decision
	Assigned, Evicted []*v1alpha1.QueuedWorkload
}

// Assigner writes the decisions for one queue. It is not for concurrent use.
type Assigner struct {
	hub       Hub
	ledger    *setaside.Ledger[*v1alpha1.ClusterQueue, *v1alpha1.QueuedWorkload]
	shard     string
	announcer events.Announcer
	// reasonsAfter puts off the writing of reasons after a refusal.
	reasonsAfter time.Time
}

// New returns an Assigner that signs statuses with the name of its shard.
func New(hub Hub, shard string) *Assigner {
	ledger := &setaside.Ledger[*v1alpha1.ClusterQueue, *v1alpha1.QueuedWorkload]{
		Newest: hub.NewestWorkload, SaveStatus: hub.SaveStatus, SaveHolders: hub.SaveWorkloads,
	}
	return &Assigner{hub: hub, shard: shard, ledger: ledger, announcer: events.Announcer{Retry: explainRetry}}
}

// Step writes one batch of assignments, the evictions that are due, and the queue's status. It fails with
// [ErrBehind] if the version of s's Workloads is too old to act on. The Outcome is good even with an error.
func (a *Assigner) Step(ctx context.Context, s scheduler.Snapshot, version string) (Outcome, error) {
	if current, err := a.ledger.CatchUp(ctx, s.Queue, version); !current {
		return Outcome{}, cmp.Or(err, ErrBehind)
	}
	s.Queue = a.ledger.Pool()
	// Without the finalizer, a queue could be deleted and made again while its entries can still land.
	finalizer := slices.Index(s.Queue.Finalizers, v1alpha1.QueueFinalizer)
	if s.Queue.DeletionTimestamp == nil && finalizer < 0 {
		return Outcome{}, a.hub.SetFinalizers(ctx, s.Queue, append(slices.Clone(s.Queue.Finalizers), v1alpha1.QueueFinalizer))
	}

	out := Outcome{Decision: *scheduler.Decide(s)}
	if s.Queue.DeletionTimestamp != nil && out.Totals.ReservingWorkloads == 0 {
		if finalizer < 0 {
			return out, nil
		}
		return out, a.hub.SetFinalizers(ctx, s.Queue, slices.Delete(slices.Clone(s.Queue.Finalizers), finalizer, finalizer+1))
	}

	next := s.Queue.DeepCopy()
	next.Status.QueueTotals, next.Status.Shard, next.Status.SetAside = out.Totals, a.shard, out.SetAside
	meta.SetStatusCondition(&next.Status.Conditions, out.Active)
	if !equality.Semantic.DeepEqual(next.Status, s.Queue.Status) {
		wait, err := a.ledger.Record(ctx, next, s.Now, out.spacing(&s.Queue.Status, &next.Status))
		if err != nil {
			return out, err
		}
		out.Recheck = control.Sooner(out.Recheck, wait)
	}

	saved, err := a.ledger.Write(ctx, slices.Concat(out.Evictions, out.Preemptors, out.assignments(a.ledger.Pool().Status.SetAside, s.Now)))
	for _, w := range saved {
		switch assignment := w.Status.Assignment; {
		case assignment == nil:
		case assignment.Eviction != nil:
			out.Evicted = append(out.Evicted, w)
		default:
			out.Assigned = append(out.Assigned, w)
		}
	}
	return out, err
}

// spacing returns how long after the last status write the next may come.
func (o *Outcome) spacing(before, next *v1alpha1.ClusterQueueStatus) time.Duration {
	switch {
	case next.Shard != before.Shard, !equality.Semantic.DeepEqual(next.Conditions, before.Conditions):
		return 0
	case o.Admitted == 0:
		return statusInterval
	case o.BatchFull:
		return 0
	}
	return batchInterval
}

// assignments returns the Workloads as the entries would have them, for those entries that can still land.
func (o *Outcome) assignments(entries []v1alpha1.AssignmentSetAside, now time.Time) (writes []*v1alpha1.QueuedWorkload) {
	for _, entry := range entries {
		w := o.WorkloadOf(entry).DeepCopy()
		if w == nil {
			continue
		}
		// On the hub, ClusterQuotas charge the Job's pods instead.
		assignment := v1alpha1.Assignment{Time: metav1.NewTime(now), PodSets: entry.PodSets, Cluster: entry.Cluster, Charged: entry.Cluster == nil}
		workload.Assign(w, assignment.DeepCopy())
		if cluster := entry.Cluster; cluster != nil {
			metav1.SetMetaDataLabel(&w.ObjectMeta, v1alpha1.ClusterPartitionLabel, strconv.Itoa(keyof.Cluster(cluster.Name).Partition()))
		}
		writes = append(writes, w)
	}
	return writes
}
