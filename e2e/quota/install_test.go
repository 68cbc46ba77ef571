package quota

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func configMap(namespace string, i int) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("settings-", i)}}
}

// None of these creates is tried again, as Helm tries none again.

func testCreatesInARow(x tenant, a, b string) {
	x.create(x.namespace(x.name + "-idle"))
	quota := x.quota("services=10 requests.storage=100Gi")
	for i := range 7 {
		x.create(service(a, fmt.Sprint("service-", i)))
	}
	fleettest.Must(x.t, x.hub.Create(x.t.Context(), claim(b, "tried", "90Gi"), client.DryRunAll))
	x.create(claim(a, "data", "70Gi"))
	for i := range 3 {
		x.create(service(b, fmt.Sprint("service-", i)))
	}
	x.create(claim(b, "data", "30Gi"))
	x.awaitUsed(quota, "services=10 requests.storage=100Gi")
}

func testCreatesAtOnce(x tenant, a, b string) {
	x.create(x.namespace(x.name + "-idle"))
	const limit = 24
	quota := x.quota(fmt.Sprint("configmaps=", limit))
	inParallel(x.t, limit, limit, func(i int) error { return x.hub.Create(x.t.Context(), configMap([]string{a, a, a, b}[i%4], i)) })
	// Each move of room has made kube-controller-manager count while some of those were under way.
	inParallel(x.t, 4, 4, func(i int) error {
		if x.hub.Create(x.t.Context(), configMap([]string{a, b}[i%2], limit+i)) == nil {
			return errors.New("a ConfigMap was created past the limit")
		}
		return nil
	})
	x.awaitUsed(quota, fmt.Sprint("configmaps=", limit))
}

func testNewNamespace(x tenant, _, _ string) {
	const limit, tried = 5, 8
	quota := x.quota(fmt.Sprint("configmaps=", limit))
	fresh := x.namespace(x.name + "-new")
	x.create(fresh)
	var created atomic.Int32
	inParallel(x.t, tried, tried, func(i int) error {
		switch err := x.hub.Create(x.t.Context(), configMap(fresh.Name, i)); {
		case err == nil:
			created.Add(1)
		case !strings.Contains(err.Error(), "exceeded quota"):
			return err
		}
		return nil
	})
	if created.Load() != limit {
		x.t.Errorf("%d of a new namespace's first %d ConfigMaps were created, under a limit of %d", created.Load(), tried, limit)
	}
	x.awaitUsed(quota, fmt.Sprint("configmaps=", limit))
}
