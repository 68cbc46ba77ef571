// Package assign writes what package scheduler decides for a pool: a Cohort, or a ClusterQueue that has none.
//
// Room is taken by every assignment that has not ended, and by every one that is set aside. No
// assignment is written before it is set aside on the pool's status, as package setaside describes.
package assign

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/setaside"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// ErrBehind means that a view is too old to act on.
var ErrBehind = errors.New("the cache is behind")

// Hub is the API server. Its writes fail with a conflict unless the object is at the given resourceVersion.
type Hub interface {
	// NewestWorkload returns the highest resourceVersion among a pool's Workloads, from a consistent list.
	NewestWorkload(ctx context.Context, pool shard.Key) (string, error)
	// Queue reads no cache, and returns nil if there is none of that name.
	Queue(ctx context.Context, name string) (*v1alpha1.ClusterQueue, error)
	// SaveStatus takes a ClusterQueue or a Cohort, and stores the result in it.
	SaveStatus(ctx context.Context, obj client.Object) error
	// SaveWorkloads returns an error or nil for each Workload, and stores the results in them.
	SaveWorkloads(ctx context.Context, workloads []*v1alpha1.QueuedWorkload) []error
	// SetFinalizers replaces those of a ClusterQueue or a Cohort, and leaves its argument alone.
	SetFinalizers(ctx context.Context, obj client.Object, finalizers []string) error
	// CreateCohort succeeds also if there is one of that name.
	CreateCohort(ctx context.Context, cohort *v1alpha1.Cohort) error
	DeleteCohort(ctx context.Context, cohort *v1alpha1.Cohort) error
	// WriteEvent is called concurrently.
	WriteEvent(ctx context.Context, e events.Event) error
}

// View is what a replica's caches hold for one pool.
type View struct {
	// Snapshot has every cached queue that names the pool or is in it. A step narrows that.
	scheduler.Snapshot
	// Version is one that the Workloads are no older than.
	Version string
}

// Outcome is what a step decided, and the Workloads that it wrote.
type Outcome struct {
	scheduler.Decision
	Assigned, Evicted []*v1alpha1.QueuedWorkload
	// Decided is false if the step had other things to do first.
	Decided bool
}

// Assigner writes the decisions for one pool. It is not for concurrent use.
type Assigner interface {
	// Step writes one batch of assignments, the evictions and holds that are due, and statuses. It fails with
	// [ErrBehind] if the view is too old to act on. The Outcome is good even with an error.
	Step(ctx context.Context, v View) (Outcome, error)
	// Explain tells the users of a step's waiters why they wait. It returns how soon another step is due, or zero.
	Explain(ctx context.Context, v View, out *Outcome, succeeded bool) time.Duration
}

// writer is what both kinds of pool share.
type writer[Pool client.Object] struct {
	hub    Hub
	shard  string
	ledger *setaside.Ledger[Pool, *v1alpha1.QueuedWorkload]
	// burst counts assignments.
	burst control.BurstDetector
	explainer
}

func newWriter[Pool client.Object](hub Hub, name string, key func(string) shard.Key) writer[Pool] {
	ledger := &setaside.Ledger[Pool, *v1alpha1.QueuedWorkload]{
		Newest:      func(ctx context.Context, pool string) (string, error) { return hub.NewestWorkload(ctx, key(pool)) },
		SaveStatus:  func(ctx context.Context, pool Pool) error { return hub.SaveStatus(ctx, pool) },
		SaveHolders: hub.SaveWorkloads,
	}
	return writer[Pool]{hub: hub, shard: name, ledger: ledger, burst: control.NewBurstDetector(calmAdmissions, calmAdmissions), explainer: explainer{
		writeEvent: hub.WriteEvent, writeWorkloads: ledger.Write, announcer: events.Announcer{Retry: explainRetry},
	}}
}

// protect adds the finalizer, without which an object could be deleted and made again while its entries can still land.
// It reports whether that was needed.
func (a *writer[Pool]) protect(ctx context.Context, obj client.Object) (bool, error) {
	if obj.GetDeletionTimestamp() != nil || slices.Contains(obj.GetFinalizers(), v1alpha1.QueueFinalizer) {
		return false, nil
	}
	return true, a.hub.SetFinalizers(ctx, obj, append(slices.Clone(obj.GetFinalizers()), v1alpha1.QueueFinalizer))
}

// letGo removes the finalizer from a deleted object.
func (a *writer[Pool]) letGo(ctx context.Context, obj client.Object) error {
	i := slices.Index(obj.GetFinalizers(), v1alpha1.QueueFinalizer)
	if i < 0 {
		return nil
	}
	return a.hub.SetFinalizers(ctx, obj, slices.Delete(slices.Clone(obj.GetFinalizers()), i, i+1))
}

// spacing returns how long after the last write of the ledger the next may come.
func (a *writer[Pool]) spacing(o *Outcome, now time.Time, urgent bool) time.Duration {
	switch {
	case urgent, o.Admitted > 0 && (o.BatchFull || !a.burst.On(now)):
		return 0
	case o.Admitted > 0:
		return batchInterval
	}
	return statusInterval
}

func (o *Outcome) recheckIn(wait time.Duration) { o.Recheck = control.Sooner(o.Recheck, wait) }

// write saves a decision's changes to Workloads, and the assignments for those of the ledger's entries that can still land.
func (a *writer[Pool]) write(ctx context.Context, s *scheduler.Snapshot, out *Outcome, entries []v1alpha1.AssignmentSetAside) error {
	for _, w := range out.Holds {
		showToWorker(w, workload.HeldCluster(w))
	}
	writes := slices.Concat(out.Evictions, out.Holds)
	for _, entry := range entries {
		w := s.WorkloadOf(entry).DeepCopy()
		if w == nil {
			continue
		}
		// On the hub, ClusterQuotas charge the Job's pods instead.
		assignment := v1alpha1.Assignment{
			Time: metav1.NewTime(s.Now), PodSets: entry.PodSets, Cluster: entry.Cluster, Outranks: entry.Outranks, Charged: entry.Cluster == nil,
		}
		workload.Assign(w, assignment.DeepCopy())
		showToWorker(w, workload.Cluster(w))
		writes = append(writes, w)
	}
	saved, err := a.ledger.Write(ctx, writes)
	for _, w := range saved {
		switch assignment := w.Status.Assignment; {
		case assignment == nil:
		case assignment.Eviction != nil:
			out.Evicted = append(out.Evicted, w)
		default:
			out.Assigned = append(out.Assigned, w)
		}
	}
	a.burst.Count(len(out.Assigned), s.Now)
	return err
}

func showToWorker(w *v1alpha1.QueuedWorkload, worker string) {
	if worker != "" {
		metav1.SetMetaDataLabel(&w.ObjectMeta, v1alpha1.ClusterPartitionLabel, strconv.Itoa(keyof.Cluster(worker).Partition()))
	}
}
