// Package fleettest gives a test a fleet of its own. Its functions end the test when they fail, so
// they belong on the test's goroutine.
package fleettest

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
)

// Tests report for themselves, and controller-runtime complains unless it is given a logger.
func init() { log.SetLogger(logr.Discard()) }

// Env is a fleet that lasts as long as one test.
type Env struct {
	*fleet.Fleet
	t testing.TB
}

// Start starts a hub and workers. A data race or panic in any replica fails the test, and a failed
// test keeps its logs.
func Start(t testing.TB, opts fleet.Options) *Env {
	t.Helper()
	f, err := fleet.Start(t.Context(), Dir(t), os.Stderr, opts)
	Must(t, err)
	t.Cleanup(func() {
		f.Close()
		CheckLogs(t, f.Replicas())
	})
	return &Env{Fleet: f, t: t}
}

// CheckLogs fails the test if a replica crashed or raced, and shows how each log ends if the test has failed.
func CheckLogs(t testing.TB, replicas []*fleet.Replica) {
	for _, r := range replicas {
		text := r.Log()
		if at := crash.FindStringIndex(text); at != nil {
			t.Errorf("%s crashed or raced:\n%.6000s", r.Name, text[at[0]:])
		}
	}
	if t.Failed() {
		for _, r := range replicas {
			t.Logf("%s ends with:\n%s", r.LogPath, r.Tail(25))
		}
	}
}

// For returns the same fleet, for a subtest.
func (e *Env) For(t testing.TB) *Env { return &Env{Fleet: e.Fleet, t: t} }

// crash also matches the panics that controller-runtime recovers from.
var crash = regexp.MustCompile(`(?m)WARNING: DATA RACE|^panic: |^fatal error: |Observed a panic`)

// Dir returns a new folder, which is removed after the test unless that failed.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "shardfleet-"+strings.ReplaceAll(t.Name(), "/", "-")+"-")
	Must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("logs are kept in %s", dir)
		} else if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// Launch starts a replica and does not wait for it.
func (e *Env) Launch(spec fleet.ReplicaSpec) *fleet.Replica {
	e.t.Helper()
	r, err := e.StartReplica(e.t.Context(), spec)
	Must(e.t, err)
	return r
}

// Stop sends SIGTERM to a replica and expects a clean exit.
func (e *Env) Stop(r *fleet.Replica) {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(e.t.Context(), Patience)
	defer cancel()
	if err := r.Terminate(ctx); err != nil {
		e.t.Fatalf("stopping %s: %v", r.Name, err)
	}
}

// Kubeconfig returns a kubeconfig with a new token for a worker, which it reaches at addr.
func (e *Env) Kubeconfig(worker *controlplane.Cluster, addr string) []byte {
	e.t.Helper()
	kubeconfig, err := fleet.WorkerKubeconfig(e.t.Context(), worker, addr)
	Must(e.t, err)
	return kubeconfig
}

// Create creates objects in a cluster, as its administrator.
func (e *Env) Create(cluster *controlplane.Cluster, objects ...client.Object) {
	e.t.Helper()
	for _, obj := range objects {
		Must(e.t, cluster.Client.Create(e.t.Context(), obj))
	}
}

// Patch applies a [controlplane.MergePatch] in a cluster, as its administrator.
func (e *Env) Patch(cluster *controlplane.Cluster, obj client.Object, patch string, args ...any) {
	e.t.Helper()
	Must(e.t, cluster.Client.Patch(e.t.Context(), obj, controlplane.MergePatch(patch, args...)))
}

// Scrape returns a replica's metrics.
func (e *Env) Scrape(r *fleet.Replica) fleet.Metrics {
	e.t.Helper()
	metrics, err := r.Metrics(e.t.Context())
	Must(e.t, err)
	return metrics
}
