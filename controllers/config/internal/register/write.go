package register

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/config/internal/loop"
	"github.com/shardfleet/shardfleet/controllers/config/internal/plan"
)

func changesFinalizer(v *view, d *decision) bool {
	if controllerutil.ContainsFinalizer(v.self, v1alpha1.ConfigFinalizer) {
		return !d.finalizer
	}
	return d.finalizer && v.self.DeletionTimestamp == nil
}

func changesPlan(v *view, d *decision) bool {
	if v.plan == nil {
		return d.plan != nil
	}
	return !equality.Semantic.DeepEqual(&v.plan.Spec, d.plan)
}

// commit orders its writes so that a plan exists only while its CustomConfig holds the finalizer.
func (r *reconciler) commit(ctx context.Context, v *view, d *decision) error {
	if changesFinalizer(v, d) && d.finalizer {
		if err := r.patchFinalizer(ctx, v.self, controllerutil.AddFinalizer); err != nil {
			return fmt.Errorf("adding the finalizer: %w", err)
		}
	}
	if changesPlan(v, d) {
		if err := r.writePlan(ctx, v, d.plan); err != nil {
			return fmt.Errorf("writing the ConfigPlan: %w", err)
		}
	}
	if changesFinalizer(v, d) {
		if err := r.patchFinalizer(ctx, v.self, controllerutil.RemoveFinalizer); err != nil {
			return fmt.Errorf("removing the finalizer: %w", err)
		}
	}
	return nil
}

func (r *reconciler) patchFinalizer(ctx context.Context, self *v1alpha1.CustomConfig, edit func(client.Object, string) bool) error {
	patch := client.MergeFromWithOptions(self.DeepCopy(), client.MergeFromWithOptimisticLock{})
	edit(self, v1alpha1.ConfigFinalizer)
	return r.Replica.Client().Patch(ctx, self, patch)
}

func (r *reconciler) writePlan(ctx context.Context, v *view, spec *v1alpha1.ConfigPlanSpec) error {
	hub := r.Replica.Client()
	switch {
	case spec == nil:
		return hub.Delete(ctx, v.plan, client.Preconditions{UID: &v.plan.UID, ResourceVersion: &v.plan.ResourceVersion})
	case v.plan == nil:
		return hub.Create(ctx, &v1alpha1.ConfigPlan{ObjectMeta: metav1.ObjectMeta{Name: v.self.Spec.TargetType.Name()}, Spec: *spec.DeepCopy()})
	}
	return hub.Update(ctx, &v1alpha1.ConfigPlan{ObjectMeta: *v.plan.ObjectMeta.DeepCopy(), Spec: *spec.DeepCopy()})
}

// report writes the statuses that differ. A target whose status cannot be written stops no other.
func (r *reconciler) report(ctx context.Context, v *view, d *decision) error {
	if v.self.DeletionTimestamp != nil && !d.finalizer {
		return nil
	}
	configType := v.self.Spec.TargetType.Name()
	var failed, stale error
	switch {
	case d.outcome == nil:
	case !v.kind.hasStatus:
		d.unready = plan.Problemf(v1alpha1.ReasonRequestFailed, "the CRD %s has no status subresource, so its objects take effect but get no status", configType)
	default:
		for _, report := range d.outcome.Reports {
			switch err := r.writeTargetStatus(ctx, v.kind, report); {
			case apierrors.IsConflict(err), apierrors.IsNotFound(err):
				stale = loop.ErrRetry
			case err != nil && failed == nil:
				failed = fmt.Errorf("writing the status of %q: %w", report.Target.Source(), err)
				d.unready = explain("patch", configType+"/status", err)
			}
		}
	}

	updated := v.self.DeepCopy()
	updated.Status = nextStatus(v, d, r.Replica.Name())
	invalidTargets.WithLabelValues(r.name).Set(float64(updated.Status.InvalidTargetCount))
	if !equality.Semantic.DeepEqual(v.self.Status, updated.Status) {
		failed = errors.Join(failed, client.IgnoreNotFound(r.Replica.Client().Status().Update(ctx, updated)))
	}
	return cmp.Or(failed, stale)
}

// writeTargetStatus leaves alone the fields that the kind has of its own.
func (r *reconciler) writeTargetStatus(ctx context.Context, of kind, report plan.Report) error {
	t, status := report.Target, report.Status
	if equality.Semantic.DeepEqual(t.Status, status) {
		return nil
	}
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": t.ResourceVersion},
		"status": map[string]any{
			"hash":             status.Hash,
			"targetedClusters": status.TargetedClusters,
			"updatedClusters":  status.UpdatedClusters,
			"canaryClusters":   status.CanaryClusters,
			"expiresAt":        status.ExpiresAt,
			"conditions":       status.Conditions,
		},
	})
	if err != nil {
		return err
	}
	obj := of.object()
	obj.SetNamespace(t.Name.Namespace)
	obj.SetName(t.Name.Name)
	// A schema that lacks a field would otherwise drop it in silence, and it would be written for ever.
	return r.client.Status().Patch(ctx, obj, client.RawPatch(types.MergePatchType, patch), client.FieldValidation(metav1.FieldValidationStrict))
}
