package share

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// retire deletes what is left of quotas that no longer select the namespace.
func (ad *Admitter) retire(ctx context.Context, v View) error {
	for _, native := range v.Natives {
		name := nativeQuotaName(native)
		if slices.ContainsFunc(v.Quotas, func(q Quota) bool { return q.Name == name }) {
			continue
		}
		if err := ad.confirmDeselected(ctx, name, nil); err != nil {
			return err
		}
		if err := ad.hub.DeleteNative(ctx, native); client.IgnoreNotFound(err) != nil {
			return err
		}
	}

	for _, s := range v.Shares {
		if slices.ContainsFunc(v.Quotas, func(q Quota) bool { return q.UID == s.Spec.QuotaUID }) {
			continue
		}
		if err := ad.confirmDeselected(ctx, s.Name, s); err != nil {
			return err
		}
		if err := ad.deleteShare(ctx, s.DeepCopy()); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// confirmDeselected fails if the named quota does select the namespace, and is the one that s, if
// given, belongs to. A cache may simply not have heard of it yet.
func (ad *Admitter) confirmDeselected(ctx context.Context, name string, s *v1alpha1.QuotaShare) error {
	quota, err := ad.hub.Quota(ctx, name)
	if err != nil || quota == nil || s != nil && s.Spec.QuotaUID != quota.UID {
		return err
	}
	namespace, err := ad.hub.Namespace(ctx)
	if err == nil && namespace != nil && quota.Selects(namespace) {
		return ErrContradicted
	}
	return err
}

// Drained reports whether the namespace is terminating, and nothing in it runs or can start any more.
func Drained(ctx context.Context, hub Hub, v View) (bool, error) {
	if v.Namespace.GetDeletionTimestamp() == nil {
		return false, nil
	}
	if v.Namespace.GetLabels()[v1alpha1.DrainedLabel] == "true" {
		return true, nil
	}
	busy := func(who consumer) bool { return who.phase == running || who.phase == gated }
	if len(v.Quotas) == 0 || slices.ContainsFunc(consumersOf(v), busy) {
		return false, nil
	}
	consumers, err := listConsumers(ctx, hub, v, allKinds)
	return err == nil && !slices.ContainsFunc(consumers, busy), err
}

// confirmMayGo fails if a share is about to go with its usage, and the cache has yet to show that
// its namespace is terminating. There no new share would follow, and that usage would count as free.
func (ad *Admitter) confirmMayGo(ctx context.Context, a *account) error {
	if a.terminating || len(a.next.Finalizers) == len(a.stored.Finalizers) {
		return nil
	}
	namespace, err := ad.hub.Namespace(ctx)
	if err == nil && namespace != nil && namespace.GetDeletionTimestamp() != nil {
		return ErrContradicted
	}
	return err
}

func (ad *Admitter) deleteShare(ctx context.Context, s *v1alpha1.QuotaShare) error {
	if controllerutil.RemoveFinalizer(s, v1alpha1.UsageFinalizer) {
		if err := ad.hub.SaveShare(ctx, s); err != nil {
			return err
		}
	}
	return ad.hub.DeleteShare(ctx, s)
}
