package share

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/mirror"
)

const (
	// writeInterval spaces the writes to a share for which nobody is waiting. Each one also defeats a
	// grant that is on its way.
	writeInterval = 2 * time.Second
	// settleInterval takes its place in a burst, for a write that changes no total. The next copy of the
	// totals usually comes sooner, and makes it needless.
	settleInterval = 30 * time.Second
	// linger lets a pod's end share a write with its replacement, and so leave the quota's totals as they are.
	linger = 200 * time.Millisecond
)

// Keeper runs the protocol for one namespace. What it remembers only saves work: a new Keeper is
// as safe as an old one. It is not for concurrent use.
type Keeper struct {
	hub       Hub
	namespace string

	wroteVersion string
	wroteAt      time.Time
	// putOffAt is since when some write has been put off, or zero.
	putOffAt time.Time
	replaced replaced
	prices   priceBook
	// natives holds, by name, the ResourceQuotas that await a recount.
	natives map[string]sighting
}

// NewKeeper returns the Keeper of a namespace.
func NewKeeper(hub Hub, namespace string) *Keeper {
	return &Keeper{hub: hub, namespace: namespace, natives: map[string]sighting{}}
}

// Step brings the namespace's shares, managed ResourceQuotas and gates up to date with v.
func (k *Keeper) Step(ctx context.Context, v View) (Outcome, error) {
	var out Outcome
	if mirror.Older(v.SharesVersion, k.wroteVersion) {
		return out, ErrBehind
	}
	if err := k.retire(ctx, v); err != nil {
		return out, err
	}
	if err := k.createShares(ctx, &v); err != nil {
		return out, err
	}
	accounts, err := openAccounts(k.namespace, v)
	if err != nil {
		return out, err
	}
	consumers, err := k.consumers(ctx, accounts, v)
	if err != nil {
		return out, err
	}
	for _, who := range consumers {
		if !who.expires.IsZero() {
			out.RecheckIn(who.expires.Sub(v.Now))
		}
	}
	k.prices.turnPage()
	for _, a := range accounts {
		a.count(consumers, &k.prices)
	}
	decision := admit(accounts, consumers, v.Now, &k.prices, &out)

	// Reservations must be stored before any gate opens.
	var nativeErrs []error
	wroteAt, putOffAt := k.wroteAt, cmp.Or(k.putOffAt, v.Now)
	k.putOffAt = time.Time{}
	for _, a := range accounts {
		need := a.close(v.RefreshTotals)
		if wait := delay(need, v, wroteAt, putOffAt); wait > 0 {
			k.putOffAt = putOffAt
			out.RecheckIn(wait)
		} else if need != unchanged {
			if err := k.save(ctx, a, v.Now); err != nil {
				return out, err
			}
		}
		nativeErrs = append(nativeErrs, k.syncNative(ctx, a, v.Now, &out))
	}
	out.Admitted, err = k.openGates(ctx, accounts, decision)
	return out, errors.Join(err, errors.Join(nativeErrs...))
}

// consumers lists from the hub whatever the view is too old for.
func (k *Keeper) consumers(ctx context.Context, accounts []*account, v View) ([]consumer, error) {
	var stale kinds
	for _, a := range accounts {
		s := a.staleKinds(v)
		stale = kinds{stale.pods || s.pods, stale.workloads || s.workloads, stale.claims || s.claims}
	}
	consumers, err := listConsumers(ctx, k.hub, v, stale)
	if err != nil || !slices.ContainsFunc(accounts, (*account).opening) {
		return consumers, err
	}
	if touched, err := k.defeatLateAdmissions(ctx, consumers); !touched || err != nil {
		return consumers, err
	}
	return listConsumers(ctx, k.hub, v, allKinds)
}

// listConsumers takes the stale kinds from the hub, and the others from v.
func listConsumers(ctx context.Context, hub Hub, v View, stale kinds) (_ []consumer, err error) {
	if stale.pods {
		v.Pods, err = hub.Pods(ctx)
	}
	if stale.workloads && err == nil {
		v.Workloads, err = hub.Workloads(ctx)
	}
	if stale.claims && v.ChargesClaims() && err == nil {
		v.Claims, err = hub.Claims(ctx)
	}
	return consumersOf(v), err
}

// delay returns how much longer a write should be put off. A clock that has gone back holds none up.
func delay(need urgency, v View, wroteAt, putOffAt time.Time) time.Duration {
	left := func(span time.Duration, since time.Time) time.Duration {
		if since.After(v.Now) {
			return 0
		}
		return span - v.Now.Sub(since)
	}
	switch {
	case need == unchanged, need == urgent:
		return 0
	case need == settling && v.InBurst:
		return left(settleInterval, wroteAt)
	case need == settling:
		return left(writeInterval, wroteAt)
	}
	return max(left(writeInterval, wroteAt), left(linger, putOffAt))
}

func (k *Keeper) save(ctx context.Context, a *account, now time.Time) error {
	if err := k.confirmMayGo(ctx, a); err != nil {
		return err
	}
	if err := k.hub.SaveShare(ctx, a.next); err != nil {
		return err
	}
	a.stored = a.next
	if k.wroteAt = now; a.next.DeletionTimestamp == nil {
		k.wroteVersion = a.next.ResourceVersion
	}
	return nil
}

func (k *Keeper) openGates(ctx context.Context, accounts []*account, d decision) (released []*corev1.Pod, err error) {
	k.replaced.turnPage()
	release, withdraw, workloads := unreplaced(&k.replaced, d.release), unreplaced(&k.replaced, d.withdraw), unreplaced(&k.replaced, d.workloads)
	claims := unreplaced(&k.replaced, d.claims)

	_, errWithdraw := record(&k.replaced, withdraw, k.hub.Touch(ctx, withdraw))
	if len(release)+len(claims) > 0 || slices.ContainsFunc(workloads, (*v1alpha1.QueuedWorkload).Admitted) {
		if err := k.confirmQuotas(ctx, accounts); err != nil {
			return nil, err
		}
	}
	// A pod that reached the scheduler before its claims were charged would have to try again.
	_, errClaims := record(&k.replaced, claims, k.hub.Charge(ctx, claims))
	released, errRelease := record(&k.replaced, release, k.hub.Release(ctx, release))
	_, errWorkloads := record(&k.replaced, workloads, k.hub.SaveWorkloads(ctx, workloads))
	return released, errors.Join(errWithdraw, errClaims, errRelease, errWorkloads)
}

// confirmQuotas fails if the namespace is under a quota, or a generation of one, that the view
// lacks. Compare-and-swap cannot show that, as no write goes to a share that is unknown.
func (k *Keeper) confirmQuotas(ctx context.Context, accounts []*account) error {
	if !slices.ContainsFunc(accounts, (*account).gates) {
		return k.confirmUngated(ctx)
	}
	shares, err := k.hub.Shares(ctx)
	if err != nil {
		return err
	}
	for _, s := range shares {
		known := slices.ContainsFunc(accounts, func(a *account) bool {
			return a.quota.UID == s.Spec.QuotaUID && a.quota.Generation >= s.Status.QuotaGeneration
		})
		if !known && s.Status.State == v1alpha1.ShareGated {
			return ErrContradicted
		}
	}
	// A share that has lost its finalizer and been deleted took its reservations with it.
	for _, a := range accounts {
		if len(a.reserved) > 0 && !slices.ContainsFunc(shares, func(s *v1alpha1.QuotaShare) bool { return s.UID == a.stored.UID }) {
			return ErrContradicted
		}
	}
	return nil
}

// confirmUngated asks the hub itself, as the webhook may know of a quota or label that caches do not.
func (k *Keeper) confirmUngated(ctx context.Context) error {
	namespace, err := k.hub.Namespace(ctx)
	if err != nil || namespace == nil || quotaspec.Bypassed(namespace) {
		return err
	}
	quotas, err := k.hub.Quotas(ctx)
	if slices.ContainsFunc(quotas, func(q *quotaspec.Quota) bool { return q.GatesPods() && q.Selects(namespace) }) {
		return ErrContradicted
	}
	return err
}
