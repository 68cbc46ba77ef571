package upgrade

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// growing gets a new namespace at each step, under a quota with room for all.
var growing = tenant{name: "growing", quota: 100, configMaps: 100}

const deviceClass = "gpu.example.com"

func (f *fixture) createGrowingQuota() {
	quota := growing.clusterQuota()
	quota.Spec.Hard[deviceClass+".deviceclass.resource.k8s.io/devices"] = amount(100)
	f.Create(f.Hub, quota)
}

// addNewcomer meets the webhooks that the load does not. One version may have registered them while the other answers.
func (f *fixture) addNewcomer() {
	f.t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: growing.name + "-", Labels: map[string]string{tenantLabel: growing.name}}}
	f.Create(f.Hub, namespace)
	first := named(namespace.Name, "first")
	claim := &resourcev1.ResourceClaim{ObjectMeta: first}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: deviceClass}}}
	for _, obj := range []client.Object{&corev1.ConfigMap{ObjectMeta: first}, claim, newPod(namespace.Name, first.Name)} {
		// The release refuses a new namespace's objects until its first grant.
		fleettest.Eventually(f.t, fmt.Sprintf("%s to take a %T", namespace.Name, obj), func(ctx context.Context) error {
			err := f.Hub.Client.Create(ctx, obj)
			if err != nil && strings.Contains(err.Error(), "failed calling webhook") {
				return await.Final(err)
			}
			return err
		})
	}
	fleettest.Eventually(f.t, "the pod in "+namespace.Name+" to run", func(ctx context.Context) error {
		var pod corev1.Pod
		if err := f.Hub.Client.Get(ctx, client.ObjectKey{Namespace: first.Namespace, Name: first.Name}, &pod); err != nil || pod.Status.Phase == corev1.PodRunning {
			return err
		}
		return fmt.Errorf("it is %s, with the gates %v", pod.Status.Phase, pod.Spec.SchedulingGates)
	})
}
