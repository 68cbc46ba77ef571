package upgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// rollBackOne brings back the release's manifests and one of its replicas, while a new one registers the webhooks.
func (f *fixture) rollBackOne(manifests string) {
	f.awaitNewPaths(true)
	must(f.t, f.Hub.ApplyDir(f.t.Context(), manifests))
	registrar, running := f.Settle().Owner(keyof.Webhooks()), f.Running()
	replaced := running[slices.IndexFunc(running, func(r *fleet.Replica) bool { return r.Name != registrar })]
	f.Stop(replaced)
	f.Launch(fleet.ReplicaSpec{Name: replaced.Name})
	f.awaitNewPaths(false)
	fleettest.Eventually(f.t, "the quotas to be covered", func(ctx context.Context) error {
		var notice corev1.ConfigMap
		err := f.Hub.Client.Get(ctx, client.ObjectKey{Namespace: fleet.Namespace, Name: notices.CoverageName}, &notice)
		if text := notice.Data[notices.DataKey]; err == nil && (!strings.Contains(text, `"quotas"`) || strings.Contains(text, `"problem"`)) {
			return fmt.Errorf("the coverage is %s", text)
		}
		return err
	})
	if f.Settle().Owner(keyof.Webhooks()) == replaced.Name {
		f.t.Error("the run shows too little: the release's replica took over the webhooks")
	}
}

// awaitNewPaths waits until the API server is told to call paths that the release lacks, or until it is not.
func (f *fixture) awaitNewPaths(want bool) {
	f.t.Helper()
	fleettest.Eventually(f.t, "the webhooks to suit the replicas", func(ctx context.Context) error {
		var configuration registrationv1.ValidatingWebhookConfiguration
		err := f.Hub.Client.Get(ctx, client.ObjectKey{Name: fleet.Name}, &configuration)
		got := slices.ContainsFunc(configuration.Webhooks, func(e registrationv1.ValidatingWebhook) bool {
			return strings.Contains(*e.ClientConfig.URL, "/demand/") || strings.HasSuffix(*e.ClientConfig.URL, "/unlimited")
		})
		if err == nil && got != want {
			return fmt.Errorf("new paths are registered: %t", got)
		}
		return err
	})
}
