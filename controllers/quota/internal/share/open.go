package share

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// A share may be deleted with its finalizer stripped, while a gate removal that it had reserved room for
// is still on its way. So a new share starts blank, which stops every grant of the quota from rising.
// Its first report comes after each waiting consumer has been changed, which defeats such a write.

// createShares gives v a blank share for each quota that has none. A terminating namespace takes none.
func (ad *Admitter) createShares(ctx context.Context, v *View) error {
	for _, q := range v.Quotas {
		if v.Namespace.GetDeletionTimestamp() != nil || slices.ContainsFunc(v.Shares, func(s *v1alpha1.QuotaShare) bool { return s.Spec.QuotaUID == q.UID }) {
			continue
		}
		s := newShare(ad.namespace, q.Quota)
		if err := ad.hub.SaveShare(ctx, s); err != nil {
			return err
		}
		v.Shares = append(slices.Clip(v.Shares), s)
		ad.shareWrites.Record(ad.namespace, s.ResourceVersion)
	}
	return nil
}

// opening reports whether the account gates pods, and its share has never reported.
func (a *account) opening() bool {
	return a.gates() && a.stored.ResourceVersion != "" && a.stored.Status.QuotaGeneration == 0 && a.stored.Status.State == ""
}

// defeatLateAdmissions changes each waiting consumer, and reports whether there was any.
func (ad *Admitter) defeatLateAdmissions(ctx context.Context, consumers []consumer) (touched bool, first error) {
	var d decision
	for _, who := range consumers {
		switch {
		case who.phase != gated:
		case who.workload != nil:
			metav1.SetMetaDataAnnotation(&d.change(who.workload).ObjectMeta, WithdrawnAnnotation, who.GetResourceVersion())
		default:
			d.withdraw = append(d.withdraw, who.Object)
		}
	}
	results := slices.Concat(ad.hub.Touch(ctx, d.withdraw), ad.hub.SaveWorkloads(ctx, d.workloads))
	for _, err := range results {
		// A policy that refuses this change refuses the late one too, and must not hold up the whole quota.
		refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
		if !refused && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			first = cmp.Or(first, err)
		}
	}
	return len(results) > 0, first
}
