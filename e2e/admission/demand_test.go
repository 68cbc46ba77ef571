package admission_test

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

func newClaim(namespace, size string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "claim-"},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: amounts("storage", size)},
		},
	}
}

// awaitNative waits until the managed ResourceQuota has a status that satisfies want.
func (h *hub) awaitNative(t *testing.T, namespace, quota string, want func(corev1.ResourceQuotaStatus) bool) *corev1.ResourceQuota {
	t.Helper()
	var native corev1.ResourceQuota
	fleettest.Eventually(t, "the managed ResourceQuota in "+namespace, func(ctx context.Context) error {
		err := h.admin.Get(ctx, client.ObjectKey{Namespace: namespace, Name: v1alpha1.ResourceQuotaPrefix + quota}, &native)
		if err == nil && !want(native.Status) {
			return fmt.Errorf("it allows %s, and counts %s", resources.String(native.Status.Hard), resources.String(native.Status.Used))
		}
		return err
	})
	return &native
}

func (h *hub) testDemand(t *testing.T) {
	h.create(t, teamNamespace("store-1", "store"), teamNamespace("store-2", "store"))
	h.enforce(t, teamQuota("store", "requests.storage", "100Gi"))
	for _, name := range []string{"store-1", "store-2"} {
		h.awaitNative(t, name, "store", func(s corev1.ResourceQuotaStatus) bool {
			hard := s.Hard[corev1.ResourceRequestsStorage]
			return len(s.Used) > 0 && hard.Value() >= 20<<30 && hard.Value() <= 80<<30
		})
	}
	ctx := t.Context()
	fleettest.Must(t, h.tenant.Create(ctx, newClaim("store-1", "1Gi")))
	wantRefused(t, h.tenant.Create(ctx, newClaim("store-2", "200Gi")), "exceeded quota")

	// Neither fits the even part that its namespace was given.
	fleettest.Must(t, h.tenant.Create(ctx, newClaim("store-2", "90Gi"), client.DryRunAll))
	fleettest.Must(t, h.tenant.Create(ctx, newClaim("store-1", "90Gi")))
	wantRefused(t, h.tenant.Create(ctx, newClaim("store-2", "10Gi")), "exceeded quota")
	wantRefused(t, h.tenant.Create(ctx, newClaim("store-2", "1e5000")), "exceeded quota")
	fleettest.Must(t, h.tenant.Create(ctx, newClaim("store-2", "9Gi")))
}
