package assign

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// A queue changes pool in steps, so that at most one ledger is open to it, and that ledger's owner sees all its room:
//
//  1. The old pool writes the queue's status.move, which fixes where it goes.
//  2. It closes its ledger to the queue, and completes the entries that are left. A lone queue's first write does both.
//  3. It relabels the Workloads that hold room. Those that wait are relabelled by their namespaces' owners.
//  4. It writes the queue's status.cohort.
//  5. The new pool reads that from the server, opens its ledger, and lists the Workloads again.
//
// Any owner can take the next step from what it finds, and a late write of an earlier step fails.

// maxMoved bounds a step's writes while a queue moves.
const maxMoved = 256

// handOver takes steps 3 and 4, for a queue to which the ledger is closed and that has no entries left.
func (a *writer[Pool]) handOver(ctx context.Context, s *scheduler.Snapshot, q *v1alpha1.ClusterQueue) error {
	// The Workloads were read before this. If the move is still on, it cannot end until each of them has
	// changed, so none of the writes below can land after it.
	if live, err := a.hub.Queue(ctx, q.Name); live == nil || live.ResourceVersion != q.ResourceVersion {
		return cmp.Or(err, ErrBehind)
	}
	to := q.Status.Move.To
	var moved []*v1alpha1.QueuedWorkload
	for _, w := range s.Backlog.Holders() {
		if w.Spec.ClusterQueue == q.Name && len(moved) < maxMoved {
			w = w.DeepCopy()
			workload.MoveToCohort(w, to)
			workloadcache.ShowToPool(w)
			moved = append(moved, w)
		}
	}
	if len(moved) > 0 {
		_, err := a.ledger.Write(ctx, moved)
		return err
	}
	next := q.DeepCopy()
	next.Status.Cohort, next.Status.Move, next.Status.SetAside = to, nil, nil
	next.Status.Sharing = v1alpha1.Sharing{LocalQueues: next.Status.LocalQueues}
	return a.hub.SaveStatus(ctx, next)
}

// memberOf returns what a cohort's ledger should say of a queue, which may be nil. It is zero if that is nothing.
func memberOf(cohort string, q *v1alpha1.ClusterQueue) v1alpha1.CohortMember {
	if q == nil || q.Status.Cohort != cohort {
		return v1alpha1.CohortMember{}
	}
	return v1alpha1.CohortMember{Name: q.Name, UID: q.UID, Generation: q.Generation, Leaving: q.Status.Move != nil}
}

// members returns what the ledger should list. A cache may only raise a generation: for any other difference the server
// is asked, since a queue that was let in or left out by mistake would have its room counted twice or not at all.
func (a *cohort) members(ctx context.Context, c *v1alpha1.Cohort, queues map[string]*v1alpha1.ClusterQueue) ([]v1alpha1.CohortMember, error) {
	listed := map[string]v1alpha1.CohortMember{}
	for _, m := range c.Status.Queues {
		listed[m.Name] = m
	}
	var members []v1alpha1.CohortMember
	for _, name := range sets.List(sets.KeySet(listed).Union(sets.KeySet(queues))) {
		was, is := listed[name], memberOf(c.Name, queues[name])
		edited := is.UID == was.UID && is.Generation > was.Generation && !is.Leaving && !was.Leaving
		if is != was && !edited {
			if live, err := a.hub.Queue(ctx, name); err != nil || memberOf(c.Name, live) != is {
				return nil, cmp.Or(err, ErrBehind)
			}
		}
		if is.Name != "" {
			members = append(members, is)
		}
	}
	return slices.Clip(members), nil
}
