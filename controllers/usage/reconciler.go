package usage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/controllers/usage/internal/tally"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/shard"
)

type reconciler struct {
	replica   *shard.Replica
	shared    client.Reader
	workloads *workloadcache.Cache
	// ledgers holds no hours.
	ledgers   *shard.Cache[*v1alpha1.UsageLedger]
	interval  time.Duration
	borrowing tally.Borrowing
	schedules control.Memory[schedule]
}

// schedule paces one namespace's requests. Losing it costs a few reads.
type schedule struct {
	// due is the next regular count, or zero while there is nothing to count. rested is the earliest urgent one.
	due, rested time.Time
	// reported is how far the report is known to have counted.
	reported time.Time
}

// nextCount spreads the namespaces over the interval. Each has the same times on every replica, so handovers put no count off.
func nextCount(namespace string, interval time.Duration, now time.Time) time.Time {
	offset := time.Duration(xxhash.Sum64String(namespace) % uint64(interval))
	return now.Add(interval - now.Sub(now.Add(-offset).Truncate(interval).Add(offset)))
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	namespace := req.Namespace
	workloads, _, err := r.workloads.Snapshot(ctx, shard.NamespaceKey(namespace))
	if err != nil {
		return reconcile.Result{}, err
	}
	ledger := &v1alpha1.UsageLedger{}
	if err := r.ledgers.Get(ctx, client.ObjectKey{Name: namespace}, ledger); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	some := func(is func(*v1alpha1.UsageLedger, *v1alpha1.QueuedWorkload) bool) bool {
		return slices.ContainsFunc(workloads, func(w *v1alpha1.QueuedWorkload) bool { return is(ledger, w) })
	}

	s, now := r.schedules.Get(namespace), time.Now()
	if s.due.IsZero() {
		s.due = nextCount(namespace, r.interval, now)
	}
	due := !now.Before(s.due)
	if due && some(tally.Behind) || !now.Before(s.rested) && some(tally.Urgent) {
		s.rested = now.Add(urgentPause + time.Duration(len(workloads))*workloadPause)
		if ledger, workloads, err = r.count(ctx, namespace); err != nil {
			// A count that a handover cuts short has not failed, and must not raise the alert.
			if ctx.Err() == nil {
				failures.Inc()
			}
			return reconcile.Result{}, err
		}
	}
	// A report that cannot be written waits for the next interval, and so causes no further counts.
	err = r.relieve(ctx, ledger, workloads)
	unreported := func() bool { return ledger.Usage.CountedUntil.After(s.reported) }
	if due {
		if s.due = nextCount(namespace, r.interval, now); unreported() {
			err = errors.Join(err, r.report(ctx, namespace, s))
		}
	}

	var after time.Duration
	switch {
	case err != nil:
		return reconcile.Result{}, err
	case some(tally.Urgent):
		after = max(min(time.Until(s.rested), time.Until(s.due)), changeDelay)
	case some(tally.Behind) || unreported():
		after = max(time.Until(s.due), control.BatchDelay)
	case ledger.UID == "":
		r.schedules.Forget(namespace)
	default:
		s.due = time.Time{}
		if after = tally.Expiry(ledger).Sub(r.replica.HubTime()); after <= 0 {
			return reconcile.Result{}, r.expire(ctx, ledger)
		}
	}
	return reconcile.Result{RequeueAfter: after}, nil
}
