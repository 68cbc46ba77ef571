// Package operator runs examples/jobset-operator on a cluster that has nothing of Shardfleet but what
// shard.Manifests prints. Its functions end the test when they fail.
package operator

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/shard"
)

const (
	// Name names the fleet and its service account.
	Name = "jobset"
	// Namespace holds them.
	Namespace = "jobset-system"

	// Sharded is the example's command.
	Sharded = "examples/jobset-operator"
	// Unsharded is the same with stock leader election.
	Unsharded = Sharded + "/unsharded"
)

//go:embed account.yaml
var account string

// A Site is one cluster, and the operator's processes on it.
type Site struct {
	Hub *controlplane.Cluster
	// Replicas is all that were ever started.
	Replicas []*fleet.Replica

	t     testing.TB
	group *controlplane.Group
}

// Start starts a cluster with the operator's account, and no replica.
func Start(t testing.TB, opts controlplane.Options) *Site {
	t.Helper()
	group, err := controlplane.Start(t.Context(), fleettest.Dir(t), os.Stderr)
	fleettest.Must(t, err)
	s := &Site{t: t, group: group}
	t.Cleanup(func() {
		group.Close()
		fleettest.CheckLogs(t, s.Replicas)
	})
	s.Hub, err = group.StartCluster(t.Context(), "hub", opts)
	fleettest.Must(t, err)

	printed, errPrinted := shard.Manifests(Namespace, Name)
	role, errRole := binaries.JobSet.Source(t.Context(), "config/components/rbac/role.yaml")
	path := group.StatePath("operator.yaml")
	fleettest.Must(t, errors.Join(errPrinted, errRole, os.WriteFile(path, []byte(account+printed), 0o600)))
	fleettest.Must(t, errors.Join(s.Hub.ApplyFile(t.Context(), role), s.Hub.ApplyFile(t.Context(), path), s.Hub.InstallCRDs(t.Context(), controlplane.JobSet)))
	return s
}

// Build returns the path of [Sharded] or [Unsharded].
func Build(t testing.TB, command string) string {
	t.Helper()
	path, err := binaries.Local(t.Context(), os.Stderr, command)
	fleettest.Must(t, err)
	return path
}

// Launch starts a process with the environment of a pod, and does not wait for it.
func (s *Site) Launch(binary string) *fleet.Replica {
	t, ctx := s.t, s.t.Context()
	t.Helper()
	r := &fleet.Replica{ReplicaSpec: fleet.ReplicaSpec{Name: fmt.Sprintf("%s-%d", Name, len(s.Replicas))}}
	token, err := s.Hub.Token(ctx, Namespace, Name)
	fleettest.Must(t, err)
	r.Credential, err = s.Hub.CredentialID(ctx, token)
	kubeconfig := s.group.StatePath(r.Name + ".kubeconfig")
	fleettest.Must(t, errors.Join(err, clientcmd.WriteToFile(*s.Hub.Kubeconfig(s.Hub.Addr, token), kubeconfig)))

	cmd := exec.Command(binary, "--kubeconfig="+kubeconfig, "--webhooks=false")
	cmd.Env = []string{"POD_NAMESPACE=" + Namespace, "POD_NAME=" + r.Name, "GORACE=atexit_sleep_ms=0"}
	serve := func(flag string) string {
		addr, err := s.group.Port()
		fleettest.Must(t, err)
		cmd.Args = append(cmd.Args, flag+"="+addr.String())
		return "http://" + addr.String()
	}
	r.MetricsURL, r.ProbeURL, r.PprofURL = serve("--metrics-bind-address")+"/metrics", serve("--health-probe-bind-address"), serve("--pprof-bind-address")
	r.Process, err = s.group.Run(cmd, r.Name)
	fleettest.Must(t, err)
	s.Replicas = append(s.Replicas, r)
	return r
}

// Running returns the processes that have not exited.
func (s *Site) Running() []*fleet.Replica {
	return slices.DeleteFunc(slices.Clone(s.Replicas), func(r *fleet.Replica) bool { return !r.Running() })
}

// Settle waits until the given replicas are ready, and share all partitions with no handover under way.
func (s *Site) Settle(replicas ...*fleet.Replica) (a fleet.Assignment) {
	s.t.Helper()
	fleettest.Eventually(s.t, "the replicas to settle", func(ctx context.Context) error {
		var shardMap v1alpha1.ShardMap
		errMap := s.Hub.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: Name}, &shardMap)
		a = fleet.Assignment{ShardMapSpec: shardMap.Spec, Owned: map[string]partition.Set{}}
		for _, entry := range a.Shards {
			owned, err := partition.Parse(string(entry.Owned))
			if err != nil || entry.Warming != "" {
				return errors.Join(err, fmt.Errorf("%s is warming %q", entry.Name, entry.Warming))
			}
			a.Owned[entry.Name] = owned
		}
		total := 0
		for _, r := range replicas {
			if err := r.Alive(); err != nil {
				return await.Final(fmt.Errorf("%s: %w", r.Name, err))
			}
			if err := errors.Join(errMap, r.Ready(ctx)); err != nil || a.Owned[r.Name].Empty() {
				return errors.Join(err, fmt.Errorf("%s is not at work", r.Name))
			}
			total += a.Owned[r.Name].Len()
		}
		if total != partition.Count {
			return fmt.Errorf("they own %d partitions", total)
		}
		return nil
	})
	return a
}
