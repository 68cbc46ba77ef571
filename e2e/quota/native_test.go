package quota

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func service(namespace, name string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
	}
}

func claim(namespace, name, size string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: new("gold"),
			Resources: corev1.VolumeResourceRequirements{Requests: amounts("storage=" + size)},
		},
	}
}

func testNativeKeys(x tenant, a, b string) {
	const gold = "gold.storageclass.storage.k8s.io/requests.storage"
	x.create(x.namespace("native-idle"))
	x.create(service(b, "earlier"))
	quota := x.quota("pods=5 count/pods=9 services=3 count/configmaps=6 requests.storage=200Gi " + gold + "=90Gi")

	fleettest.Eventually(x.t, "headroom to be spread before anyone asks", func(ctx context.Context) error {
		native := &corev1.ResourceQuota{}
		err := x.hub.Get(ctx, client.ObjectKey{Namespace: a, Name: v1alpha1.ResourceQuotaPrefix + x.name}, native)
		if _, has := native.Spec.Hard[corev1.ResourcePods]; has {
			x.t.Fatal("the managed ResourceQuota limits pods, and would charge gated ones")
		}
		if limit := native.Status.Hard[gold]; err == nil && limit.String() != "30Gi" {
			return fmt.Errorf("it allows %v", native.Status.Hard)
		}
		return err
	})

	x.create(claim(a, "larger-than-an-even-part", "80Gi"))
	x.create(service(a, "second"))
	x.create(service(a, "third"))
	x.create(configMap(b, 0))
	x.pod(b, "pod", "")
	x.awaitUsed(quota, "pods=1 count/pods=1 services=3 count/configmaps=1 requests.storage=80Gi "+gold+"=80Gi")

	past := []client.Object{service(b, "fourth"), service("native-idle", "fourth"), claim(b, "too-large", "11Gi")}
	inParallel(x.t, len(past), len(past), func(i int) error {
		if err := x.hub.Create(x.t.Context(), past[i]); err == nil || !strings.Contains(err.Error(), "exceeded quota") {
			return errors.Join(fmt.Errorf("%s was not refused by quota", past[i].GetName()), err)
		}
		return nil
	})
	x.delete(service(a, "third"))
	fleettest.Eventually(x.t, "the freed room to be had elsewhere", func(ctx context.Context) error { return x.hub.Create(ctx, service(b, "fourth")) })

	x.delete(quota)
	fleettest.Eventually(x.t, "the managed ResourceQuota to go", func(ctx context.Context) error {
		var natives corev1.ResourceQuotaList
		if err := x.hub.List(ctx, &natives, client.InNamespace(a)); err != nil || len(natives.Items) > 0 {
			return errors.Join(errors.New("it is still there"), err)
		}
		return nil
	})
}
