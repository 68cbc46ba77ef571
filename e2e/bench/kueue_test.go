package bench

import (
	"path/filepath"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/kueue"
)

// startKueue runs Kueue on the hub and on each worker. It is spared its webhooks, RBAC and the API
// servers' priority and fairness. The first controller is the hub's leader. A zero lease is Kueue's default.
func startKueue(b *testing.B, opts siteOptions, lease time.Duration) *site {
	ctx := b.Context()
	s := newSite(b, startBare(b, opts.clusters()))
	s.enqueue = func(job *batchv1.Job) {
		// These two are what its webhook would set.
		job.Spec.Suspend, job.Spec.ManagedBy = new(true), new("kueue.x-k8s.io/multikueue")
		job.Labels = map[string]string{"kueue.x-k8s.io/queue-name": queue}
	}
	s.addNamespaces(b, opts.namespaces)
	for _, worker := range s.Workers {
		kubeconfig, err := clientcmd.Write(*worker.Kubeconfig(worker.Addr, worker.Config.BearerToken))
		must(b, err)
		must(b, s.Hub.Client.Create(ctx, &corev1.Secret{ObjectMeta: named(fleet.Namespace, worker.Name), Data: map[string][]byte{"kubeconfig": kubeconfig}}))
	}
	crds, err := binaries.KueueCRDs(ctx)
	must(b, err)
	for _, cluster := range s.Clusters() {
		objects := struct {
			Slots      int
			Namespaces []string
			Workers    []*controlplane.Cluster
		}{Slots: opts.slots, Namespaces: s.namespaces}
		if cluster == s.Hub {
			objects.Workers = s.Workers
		}
		must(b, cluster.ApplyDir(ctx, crds))
		must(b, cluster.ApplyDir(ctx, filepath.Dir(render(b, "queues.yaml", objects))))
		s.launchKueue(b, cluster, cluster.Name+"-kueue", lease)
	}
	return s
}

func (s *site) launchKueue(b *testing.B, cluster *controlplane.Cluster, name string, lease time.Duration) {
	controller, err := kueue.Start(b.Context(), s.Group, cluster, name, lease)
	must(b, err)
	s.controllers = append(s.controllers, controller)
}
