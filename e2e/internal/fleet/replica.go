package fleet

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
)

// ReplicaSpec says how to start a replica. Starting a Replica's spec again acts as a restarted
// container; clearing PodUID first acts as a replaced pod.
type ReplicaSpec struct {
	// Name is the replica's identity.
	Name string
	// PodUID defaults to a new one.
	PodUID string
	// HubAddr is where the replica reaches the hub, if not directly.
	HubAddr string
	// Binary is the program to run, if not the fleet's.
	Binary string
	// Flags come last, so they override any other.
	Flags []string
}

// ReplicaName returns the name that a StatefulSet would give to its i-th replica.
func ReplicaName(i int) string { return fmt.Sprintf("%s-%d", Name, i) }

// A Replica is one process of `shardfleet run`.
type Replica struct {
	ReplicaSpec
	*process.Process

	// Credential is the ID of this process's own token, by which the hub's audit log knows it.
	Credential string
	// MetricsURL serves Prometheus metrics. ProbeURL and PprofURL have no path.
	MetricsURL, ProbeURL, PprofURL string
	// WebhookAddr is the host and port of the replica's own webhook server.
	WebhookAddr string
}

// StartReplica starts a replica as the product's service account. It does not wait for it.
func (f *Fleet) StartReplica(ctx context.Context, spec ReplicaSpec) (*Replica, error) {
	binary, err := f.binary()
	if err != nil {
		return nil, err
	}
	spec.PodUID = cmp.Or(spec.PodUID, string(uuid.NewUUID()))
	r := &Replica{ReplicaSpec: spec}
	files := f.nextFileName(spec.Name)

	token, err := f.Hub.Token(ctx, Namespace, Name)
	if err != nil {
		return nil, err
	}
	if r.Credential, err = f.Hub.CredentialID(ctx, token); err != nil {
		return nil, err
	}
	kubeconfig := f.Group.StatePath(files + ".kubeconfig")
	if err := clientcmd.WriteToFile(*f.Hub.Kubeconfig(cmp.Or(spec.HubAddr, f.Hub.Addr), token), kubeconfig); err != nil {
		return nil, err
	}

	args := []string{"run", "--kubeconfig=" + kubeconfig, "--namespace=" + Namespace, "--identity=" + spec.Name, "--pod-uid=" + spec.PodUID}
	for _, server := range []struct {
		flag, path string
		url        *string
	}{
		{"--metrics-bind-address", "/metrics", &r.MetricsURL},
		{"--health-probe-bind-address", "", &r.ProbeURL},
		{"--pprof-bind-address", "", &r.PprofURL},
	} {
		addr, err := f.Group.Port()
		if err != nil {
			return nil, err
		}
		args = append(args, server.flag+"="+addr.String())
		*server.url = "http://" + addr.String() + server.path
	}
	webhooks, err := f.Group.Port()
	if err != nil {
		return nil, err
	}
	r.WebhookAddr = webhooks.String()
	args = append(args, "--webhook-bind-address="+r.WebhookAddr, "--webhook-url="+f.webhooks.url(), "--metrics-secure=false")

	cmd := exec.Command(cmp.Or(spec.Binary, binary), slices.Concat(args, f.replicaFlags, spec.Flags)...)
	// The user's environment must not lend the replica an identity or a proxy. The race detector
	// would otherwise add a second to every exit.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}
	if r.Process, err = f.Group.Run(cmd, files); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.replicas = append(f.replicas, r)
	return r, nil
}

// nextFileName gives each process of one identity files of its own.
func (f *Fleet) nextFileName(identity string) string {
	name := cmp.Or(identity, "nameless")
	f.mu.Lock()
	defer f.mu.Unlock()
	f.launched[name]++
	if n := f.launched[name]; n > 1 {
		return fmt.Sprintf("%s.%d", name, n)
	}
	return name
}

// Replicas returns every replica ever started, oldest first.
func (f *Fleet) Replicas() []*Replica {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.replicas)
}

// Running returns the replicas that have not exited.
func (f *Fleet) Running() []*Replica {
	return slices.DeleteFunc(f.Replicas(), func(r *Replica) bool { return !r.Running() })
}

// Healthy returns nil if the replica's liveness probe passes.
func (r *Replica) Healthy(ctx context.Context) error {
	_, err := controlplane.Get(ctx, http.DefaultClient, r.ProbeURL+"/healthz")
	return err
}

// Ready returns nil if the replica's readiness probe passes.
func (r *Replica) Ready(ctx context.Context) error {
	_, err := controlplane.Get(ctx, http.DefaultClient, r.ProbeURL+"/readyz")
	return err
}
