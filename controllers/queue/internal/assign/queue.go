package assign

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
)

// loneQueue is the owner of a ClusterQueue's key. While the queue has no cohort, its own status is the ledger.
type loneQueue struct {
	writer[*v1alpha1.ClusterQueue]
	// missingSince is when its cohort was first seen not to exist, or zero.
	missingSince time.Time
}

// ForQueue returns an Assigner that signs statuses with the name of its shard. Its views have the one queue, and the
// Cohort that this is in, if that exists.
func ForQueue(hub Hub, shard string) Assigner {
	return &loneQueue{writer: newWriter[*v1alpha1.ClusterQueue](hub, shard, keyof.Queue)}
}

func (a *loneQueue) Step(ctx context.Context, v View) (Outcome, error) {
	if cohort := v.Queues[0].Status.Cohort; cohort != "" {
		return a.implyCohort(ctx, cohort, &v)
	}
	if current, err := a.ledger.CatchUp(ctx, v.Queues[0], v.Version); !current {
		return Outcome{}, cmp.Or(err, ErrBehind)
	}
	q, s := a.ledger.Pool(), v.Snapshot
	if needed, err := a.protect(ctx, q); needed {
		return Outcome{}, err
	}
	s.Cohort, s.Queues, s.Promised = nil, []*v1alpha1.ClusterQueue{q}, q.Status.SetAside

	out := Outcome{Decision: *scheduler.Decide(s), Decided: true}
	switch {
	case q.Status.Move != nil && len(out.SetAside) == 0:
		return Outcome{}, a.handOver(ctx, &s, q)
	case q.Status.Move == nil && q.DeletionTimestamp != nil && out.Totals.ReservingWorkloads == 0:
		return out, a.letGo(ctx, q)
	}

	next := q.DeepCopy()
	next.Status = *out.Statuses[q.Name]
	next.Status.Shard, next.Status.SetAside = a.shard, out.SetAside
	if !equality.Semantic.DeepEqual(next.Status, q.Status) {
		wait, err := a.ledger.Record(ctx, next, s.Now, a.spacing(&out, s.Now, isUrgent(&q.Status, &next.Status)))
		if err != nil {
			return out, err
		}
		out.recheckIn(wait)
	}
	return out, a.write(ctx, &s, &out, a.ledger.Pool().Status.SetAside)
}

// isUrgent reports whether more than figures has changed.
func isUrgent(before, next *v1alpha1.ClusterQueueStatus) bool {
	return next.Shard != before.Shard || !equality.Semantic.DeepEqual(next.Conditions, before.Conditions) || !equality.Semantic.DeepEqual(next.Move, before.Move)
}

// implyCohort makes the Cohort that a queue is in, if nobody else does.
func (a *loneQueue) implyCohort(ctx context.Context, name string, v *View) (out Outcome, err error) {
	if v.Cohort != nil {
		a.missingSince = time.Time{}
		return out, nil
	}
	a.missingSince = cmp.Or(a.missingSince, v.Now)
	if out.Recheck = impliedAfter - v.Now.Sub(a.missingSince); out.Recheck > 0 {
		return out, nil
	}
	a.missingSince, out.Recheck = time.Time{}, impliedAfter
	return out, a.hub.CreateCohort(ctx, &v1alpha1.Cohort{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{v1alpha1.ImpliedLabel: "true"}, Finalizers: []string{v1alpha1.QueueFinalizer},
	}})
}
