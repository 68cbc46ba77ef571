package quota

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// totals follows the changes to every quota's totals. It is safe for concurrent use.
type totals struct {
	mu         sync.Mutex // guards the rest
	byQuota    map[types.UID]*quotaTotals
	busyQuotas int
	// copies is shared by all quotas. Each has a burst of its own, and those could otherwise all come at once.
	copies *rate.Limiter
}

type quotaTotals struct {
	quota      *quotaspec.Quota
	namespaces int
	copies     *rate.Limiter
	// first is the first change since the last copy, or zero. last is the latest change.
	first, last time.Time
	// uncounted holds from a quota's creation until all its namespaces have reported. A copy that is then
	// due is exempt from the fleet's budget: each share has just been written anyway, with only a part of the total.
	uncounted, exempt bool
}

// observe follows a change of a quota's status.
func (t *totals) observe(quota *quotaspec.Quota, before, status *v1alpha1.ClusterQuotaStatus, now time.Time) {
	if !resources.Equal(before.Used, status.Used) {
		t.changed(quota, int(status.Namespaces), now)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	q, enforced := t.byQuota[quota.UID], meta.FindStatusCondition(status.Conditions, v1alpha1.ClusterQuotaEnforced)
	if len(before.Conditions) == 0 {
		q = t.of(quota)
		q.uncounted = true
	}
	if q != nil && q.uncounted && enforced != nil && enforced.Reason != v1alpha1.ReasonCounting {
		q.uncounted, q.exempt = false, !q.first.IsZero()
	}
}

func (t *totals) changed(quota *quotaspec.Quota, namespaces int, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	q := t.of(quota)
	if q.namespaces, q.last = namespaces, now; q.first.IsZero() {
		q.first = now
	}
}

func (t *totals) of(quota *quotaspec.Quota) *quotaTotals {
	if t.byQuota == nil {
		t.byQuota, t.copies = map[types.UID]*quotaTotals{}, rate.NewLimiter(rate.Every(copyCost), fleetCopyBurst)
	}
	q := t.byQuota[quota.UID]
	if q == nil {
		q = &quotaTotals{quota: quota, copies: rate.NewLimiter(rate.Every(totalsQuiet), copyBurst)}
		t.byQuota[quota.UID] = q
	}
	return q
}

func (t *totals) forget(quota types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byQuota, quota)
}

// due returns the quotas whose totals are to be copied now, and takes that as done.
func (t *totals) due(now time.Time) (quotas []*quotaspec.Quota) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.busyQuotas = 0
	busyNamespaces := 0
	for _, q := range t.byQuota {
		if now.Sub(q.last) < busyFor {
			t.busyQuotas, busyNamespaces = t.busyQuotas+1, busyNamespaces+q.namespaces
		}
	}
	for _, q := range t.byQuota {
		period := max(totalsQuiet, time.Duration(max(busyNamespaces, q.namespaces))*copyCost)
		q.copies.SetLimitAt(now, rate.Every(period))
		ready := !q.first.IsZero() && (now.Sub(q.last) >= totalsQuiet || now.Sub(q.first) >= 2*period) && q.copies.TokensAt(now) >= 1
		// A wide quota is held back by its own limit.
		if ready && (q.exempt || t.copies.AllowN(now, min(q.namespaces, fleetCopyBurst/copyBurst))) {
			q.copies.AllowN(now, 1)
			quotas, q.first, q.exempt = append(quotas, q.quota), time.Time{}, false
		}
	}
	return quotas
}

// statusSpacing is as of the last call to due. It stays under busyFor, or a busy quota would seem idle.
func (t *totals) statusSpacing() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return min(time.Duration(t.busyQuotas)*statusCost, busyFor*3/4)
}
