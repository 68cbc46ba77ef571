package share

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// Admitter runs the protocol for one namespace. What it remembers only saves work: a new Admitter is
// as safe as an old one. It is not for concurrent use.
type Admitter struct {
	hub       Hub
	namespace string

	// shareWrites is by namespace, as a view has one version for all shares.
	shareWrites control.OwnWrites[string]
	wroteAt     time.Time
	// putOffAt is since when some write has been put off, or zero.
	putOffAt time.Time
	prices   priceCache
	// gateWrites holds the writes to pods, claims and Workloads that a view may not show yet.
	gateWrites *control.OwnWrites[types.UID]
	// natives holds, by name, the ResourceQuotas that await a recount.
	natives map[string]observation
}

// NewAdmitter returns the Admitter of a namespace.
func NewAdmitter(hub Hub, namespace string) *Admitter {
	return &Admitter{hub: hub, namespace: namespace, natives: map[string]observation{}, gateWrites: &control.OwnWrites[types.UID]{}}
}

// Step brings the namespace's shares, managed ResourceQuotas and gates up to date with v.
func (ad *Admitter) Step(ctx context.Context, v View) (Outcome, error) {
	var out Outcome
	if ad.shareWrites.CacheBehind(ad.namespace, v.SharesVersion) {
		return out, ErrBehind
	}
	if err := ad.retire(ctx, v); err != nil {
		return out, err
	}
	if err := ad.createShares(ctx, &v); err != nil {
		return out, err
	}
	accounts, err := openAccounts(ad.namespace, v)
	if err != nil {
		return out, err
	}
	consumers, err := ad.consumers(ctx, accounts, v)
	if err != nil {
		return out, err
	}
	for _, who := range consumers {
		if !who.expires.IsZero() {
			out.RecheckIn(who.expires.Sub(v.Now))
		}
	}
	ad.prices.sweep()
	for _, a := range accounts {
		a.count(consumers, &ad.prices)
	}
	decision := admit(accounts, consumers, v.Now, &ad.prices, &out)

	// Reservations must be stored before any gate opens.
	var nativeErrs []error
	wroteAt, putOffAt := ad.wroteAt, cmp.Or(ad.putOffAt, v.Now)
	ad.putOffAt = time.Time{}
	for _, a := range accounts {
		need := a.close(v.RefreshTotals)
		if wait := delay(need, v, wroteAt, putOffAt); wait > 0 {
			ad.putOffAt = putOffAt
			out.RecheckIn(wait)
		} else if need != unchanged {
			if err := ad.save(ctx, a, v.Now); err != nil {
				return out, err
			}
		}
		nativeErrs = append(nativeErrs, ad.syncNative(ctx, a, v.Now, &out))
	}
	out.Admitted, err = ad.openGates(ctx, accounts, decision)
	return out, errors.Join(err, errors.Join(nativeErrs...))
}

// consumers lists from the hub whatever the view is too old for.
func (ad *Admitter) consumers(ctx context.Context, accounts []*account, v View) ([]consumer, error) {
	var stale kinds
	for _, a := range accounts {
		s := a.staleKinds(v)
		stale = kinds{stale.pods || s.pods, stale.workloads || s.workloads, stale.claims || s.claims}
	}
	consumers, err := listConsumers(ctx, ad.hub, v, stale)
	if err != nil || !slices.ContainsFunc(accounts, (*account).opening) {
		return consumers, err
	}
	if touched, err := ad.defeatLateAdmissions(ctx, consumers); !touched || err != nil {
		return consumers, err
	}
	return listConsumers(ctx, ad.hub, v, allKinds)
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

func (ad *Admitter) save(ctx context.Context, a *account, now time.Time) error {
	if err := ad.confirmMayGo(ctx, a); err != nil {
		return err
	}
	if err := ad.hub.SaveShare(ctx, a.next); err != nil {
		return err
	}
	a.stored = a.next
	if ad.wroteAt = now; a.next.DeletionTimestamp == nil {
		ad.shareWrites.Record(ad.namespace, a.next.ResourceVersion)
	}
	return nil
}

func (ad *Admitter) openGates(ctx context.Context, accounts []*account, d decision) (released []*corev1.Pod, err error) {
	// Starting afresh forgets the objects that need no write any more.
	before, next := ad.gateWrites, &control.OwnWrites[types.UID]{}
	ad.gateWrites = next
	release, withdraw := unwritten(before, next, d.release), unwritten(before, next, d.withdraw)
	workloads, claims := unwritten(before, next, d.workloads), unwritten(before, next, d.claims)

	_, errWithdraw := record(next, withdraw, ad.hub.Touch(ctx, withdraw))
	if len(release)+len(claims) > 0 || slices.ContainsFunc(workloads, (*v1alpha1.QueuedWorkload).Admitted) {
		if err := ad.confirmQuotas(ctx, accounts); err != nil {
			return nil, err
		}
	}
	// A pod that reached the scheduler before its claims were charged would have to try again.
	_, errClaims := record(next, claims, ad.hub.Charge(ctx, claims))
	released, errRelease := record(next, release, ad.hub.Release(ctx, release))
	_, errWorkloads := record(next, workloads, ad.hub.SaveWorkloads(ctx, workloads))
	return released, errors.Join(errWithdraw, errClaims, errRelease, errWorkloads)
}

// unwritten drops the objects whose version was already written over, and carries those over to next.
func unwritten[T metav1.Object](before, next *control.OwnWrites[types.UID], objects []T) []T {
	return slices.DeleteFunc(objects, func(obj T) bool {
		behind := before.CacheBehind(obj.GetUID(), obj.GetResourceVersion())
		if behind {
			next.RecordReplaced(obj.GetUID(), obj.GetResourceVersion())
		}
		return behind
	})
}

// record returns the objects that were written, and the first error that calls for a retry. An
// object that has changed or gone needs none: its event brings another step.
func record[T metav1.Object](writes *control.OwnWrites[types.UID], objects []T, results []error) (written []T, first error) {
	for i, err := range results {
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			first = cmp.Or(first, err)
			continue
		}
		if writes.RecordReplaced(objects[i].GetUID(), objects[i].GetResourceVersion()); err == nil {
			written = append(written, objects[i])
		}
	}
	return written, first
}

// confirmQuotas fails if the namespace is under a quota, or a generation of one, that the view
// lacks. Compare-and-swap cannot show that, as no write goes to a share that is unknown.
func (ad *Admitter) confirmQuotas(ctx context.Context, accounts []*account) error {
	if !slices.ContainsFunc(accounts, (*account).gates) {
		return ad.confirmUngated(ctx)
	}
	shares, err := ad.hub.Shares(ctx)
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
func (ad *Admitter) confirmUngated(ctx context.Context) error {
	namespace, err := ad.hub.Namespace(ctx)
	if err != nil || namespace == nil || quotaspec.Bypassed(namespace) {
		return err
	}
	quotas, err := ad.hub.Quotas(ctx)
	if slices.ContainsFunc(quotas, func(q *quotaspec.Quota) bool { return q.GatesPods() && q.Selects(namespace) }) {
		return ErrContradicted
	}
	return err
}
