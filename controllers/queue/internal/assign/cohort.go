package assign

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
)

// cohort is the owner of a Cohort's key. The Cohort's status is the ledger of all its queues.
type cohort struct {
	writer[*v1alpha1.Cohort]
	reports reports
}

// ForCohort returns an Assigner that signs statuses with the name of its shard.
func ForCohort(hub Hub, shard string) Assigner {
	return &cohort{writer: newWriter[*v1alpha1.Cohort](hub, shard, keyof.Cohort), reports: reports{}}
}

func (a *cohort) Step(ctx context.Context, v View) (Outcome, error) {
	if current, err := a.ledger.CatchUp(ctx, v.Cohort, v.Version); !current {
		return Outcome{}, cmp.Or(err, ErrBehind)
	}
	c, s, queues := a.ledger.Pool(), v.Snapshot, a.reports.newest(v.Queues)
	if needed, err := a.protect(ctx, c); needed {
		return Outcome{}, err
	}
	members, err := a.members(ctx, c, queues)
	if err != nil {
		return Outcome{}, err
	}
	if !slices.Equal(members, c.Status.Queues) {
		next := c.DeepCopy()
		next.Status.Queues = members
		a.ledger.Reopen()
		_, err := a.ledger.Record(ctx, next, s.Now, 0)
		return Outcome{}, err
	}

	s.Cohort, s.Queues, s.Promised = c, nil, c.Status.SetAside
	var leaving []*v1alpha1.ClusterQueue
	for _, m := range members {
		q := queues[m.Name]
		if needed, err := a.protect(ctx, q); needed {
			return Outcome{}, err
		} else if m.Leaving {
			leaving = append(leaving, q)
		} else {
			s.Queues = append(s.Queues, q)
		}
	}
	out := Outcome{Decision: *scheduler.Decide(s), Decided: true}
	switch {
	case c.DeletionTimestamp != nil && len(out.SetAside) == 0 && slices.Contains(c.Finalizers, v1alpha1.QueueFinalizer):
		return out, a.letGo(ctx, c)
	case len(queues) == 0 && c.Labels[v1alpha1.ImpliedLabel] == "true" && c.Generation == 1 && c.DeletionTimestamp == nil:
		return out, a.hub.DeleteCohort(ctx, c)
	}

	next := c.DeepCopy()
	next.Status.QueueTotals, next.Status.Shard, next.Status.SetAside = out.Totals, a.shard, out.SetAside
	if !equality.Semantic.DeepEqual(next.Status, c.Status) {
		wait, err := a.ledger.Record(ctx, next, s.Now, a.spacing(&out, s.Now, c.Status.Shard != a.shard))
		if err != nil {
			return out, err
		}
		out.recheckIn(wait)
	}
	err = a.write(ctx, &s, &out, a.ledger.Pool().Status.SetAside)
	return out, errors.Join(err, a.report(ctx, &s, &out), a.seeOff(ctx, &s, &out, leaving))
}

// seeOff hands over the queues that are leaving, and lets go of the deleted ones that hold nothing. The ledger has the
// generation of each, so no other owner can still set room aside for them.
func (a *cohort) seeOff(ctx context.Context, s *scheduler.Snapshot, out *Outcome, leaving []*v1alpha1.ClusterQueue) error {
	var errs []error
	for _, q := range leaving {
		if !slices.ContainsFunc(out.SetAside, func(entry v1alpha1.AssignmentSetAside) bool { return s.WorkloadOf(entry).Spec.ClusterQueue == q.Name }) {
			errs = append(errs, a.handOver(ctx, s, q))
		}
	}
	for _, q := range s.Queues {
		if q.DeletionTimestamp != nil && out.Statuses[q.Name].ReservingWorkloads == 0 {
			errs = append(errs, a.letGo(ctx, a.reports[q.Name].queue))
		}
	}
	return errors.Join(errs...)
}
