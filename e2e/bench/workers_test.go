package bench

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const nodesOfWorker = 10

// multiplyWorkers gives the real workers nodes, and returns kubeconfigs for n. Those beyond the real ones are simulated.
func multiplyWorkers(b *testing.B, env *fleettest.Env, n int) [][]byte {
	each(b, nodesOfWorker*len(env.Workers), func(ctx context.Context, i int) error {
		size := corev1.ResourceList{corev1.ResourceCPU: amount(32), corev1.ResourcePods: amount(110)}
		return env.Workers[i%len(env.Workers)].Client.Create(ctx, &corev1.Node{
			ObjectMeta: named("", fmt.Sprint("node-", i)), Status: corev1.NodeStatus{Capacity: size, Allocatable: size},
		})
	})
	kubeconfigs := make([][]byte, n)
	for i := range kubeconfigs {
		worker := env.Workers[i%len(env.Workers)]
		addr := worker.Addr
		if i >= len(env.Workers) {
			addr = simulateWorker(b, worker, fleet.WorkerName(i))
		}
		kubeconfigs[i] = env.Kubeconfig(worker, addr)
	}
	return kubeconfigs
}

func joinAll(b *testing.B, env *fleettest.Env, kubeconfigs [][]byte) {
	each(b, len(kubeconfigs), func(ctx context.Context, i int) error { return env.Join(ctx, fleet.WorkerName(i), kubeconfigs[i]) })
}

func awaitSummarized(b *testing.B, env *fleettest.Env) {
	eventually(b, "the workers to be active and summarized", func(ctx context.Context) error {
		var all v1alpha1.RemoteClusterList
		err := env.Hub.Client.List(ctx, &all)
		for _, c := range all.Items {
			if conditions := c.Status.Conditions; !meta.IsStatusConditionTrue(conditions, v1alpha1.RemoteClusterSummarized) || !meta.IsStatusConditionTrue(conditions, v1alpha1.RemoteClusterActive) {
				return fmt.Errorf("%s has %+v", c.Name, conditions)
			}
		}
		return err
	})
}

// simulateWorker returns the address of a proxy to a real worker, which claims to be another cluster.
func simulateWorker(b *testing.B, behind *controlplane.Cluster, id string) string {
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(behind.Config))
	must(b, err)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: behind.Addr})
	forward.Transport, forward.FlushInterval = transport, -1
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	routes := http.NewServeMux()
	routes.Handle("/", forward)
	routes.HandleFunc("/api/v1/namespaces/kube-system", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system", "uid": %q}}`, id)
	})

	certificate, err := tls.X509KeyPair(behind.Cert, behind.Key)
	must(b, err)
	server := httptest.NewUnstartedServer(routes)
	server.EnableHTTP2, server.TLS = true, &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Closing cuts handshakes short.
	server.StartTLS()
	// The test server's own Close would wait for the replicas' watches.
	b.Cleanup(func() { _ = server.Config.Close() })
	return server.Listener.Addr().String()
}
