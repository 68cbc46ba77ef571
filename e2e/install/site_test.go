package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/node"
)

// Every name has the product's in it, so that what a killed run leaves stops the next one.
const (
	// name is that of the release, the quota, the queues and the worker.
	name              = "shardfleet-test"
	releaseNamespace  = "shardfleet-test"
	jobNamespace      = "shardfleet-test-jobs"
	researchNamespace = "shardfleet-test-research"
	// roleLabel says what a namespace of the test's is for.
	roleLabel = "e2e.shardfleet.dev/role"
)

// A site is a hub and a worker that had no trace of Shardfleet, and will have none after the test.
type site struct {
	hub, worker       *cluster
	image, shellImage string
	root, dir         string // the checkout, and the test's own folder
	program           func() (string, error)
	joined            bool
}

func newSite(t *testing.T) *site {
	root, err := binaries.Repository()
	fleettest.Must(t, err)
	s := &site{image: *namedImage, shellImage: *namedShellImage, root: root, dir: fleettest.Dir(t)}
	s.program = sync.OnceValues(func() (string, error) { return binaries.Local(t.Context(), os.Stderr, "cmd/shardfleet") })
	hub, worker := *hubKubeconfig, *workerKubeconfig
	if !usesNamedClusters() {
		hub, worker = startClusters(t, s.dir)
		s.image, s.shellImage = builtRepository+":"+builtVersion, node.ShellImage
	}
	s.hub, s.worker = connect(t, hub), connect(t, worker)
	if err := s.untouched(t.Context()); err != nil {
		t.Fatalf("the test needs clusters without Shardfleet, and has changed nothing: %v", err)
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*fleettest.Patience)
		defer cancel()
		if t.Failed() {
			s.describe(ctx, t)
		}
		if !t.Failed() || usesNamedClusters() {
			fleettest.Must(t, s.clear(ctx))
		}
	})
	return s
}

func (s *site) untouched(ctx context.Context) error {
	for _, c := range []*cluster{s.hub, s.worker} {
		found, err := c.traces(ctx)
		if err != nil {
			return err
		}
		if len(found) > 0 {
			return fmt.Errorf("the cluster of %s has %s", c.kubeconfig, strings.Join(found, ", "))
		}
	}
	return nil
}

// clear removes what the test made, however far it came. A finalizer that nobody will remove makes it fail.
func (s *site) clear(ctx context.Context) error {
	_, err := s.helm(ctx, "uninstall", name, "--ignore-not-found", "--timeout=1m")
	if err != nil {
		// The hook cannot run if the image is at fault, and a webhook must not be left without its replicas.
		_, forced := s.helm(ctx, "uninstall", name, "--no-hooks")
		err = errors.Join(err, forced)
	}
	if s.joined {
		err = errors.Join(err, s.shardfleet(ctx, "leave", name, "--worker-kubeconfig="+s.worker.kubeconfig))
	}
	onWorker := make(chan error, 1)
	go func() { onWorker <- s.worker.remove(ctx, s.worker.made) }()
	err = errors.Join(err, s.hub.remove(ctx, s.hub.made))

	crds, listing := s.hub.releasedCRDs(ctx)
	var objects []client.Object
	for i := range crds {
		objects = append(objects, &crds[i])
	}
	if err := errors.Join(err, listing, s.hub.remove(ctx, objects), <-onWorker); err != nil {
		return err
	}
	return await.Until(ctx, "the last traces to go", s.untouched)
}

// describe saves what explains a failure, while the cluster is still there.
func (s *site) describe(ctx context.Context, t *testing.T) {
	for file, args := range map[string][]string{
		"pods.txt":     {"describe", "pods"},
		"events.txt":   {"events"},
		"objects.yaml": {"get", "shardfleet", "--all-namespaces", "--output=yaml"},
		"pods.log":     {"logs", "--selector=app.kubernetes.io/instance=" + name, "--prefix", "--tail=-1", "--ignore-errors"},
	} {
		out, err := s.kubectl(ctx, s.hub, append(args, "--namespace="+releaseNamespace)...)
		if err = errors.Join(err, os.WriteFile(filepath.Join(s.dir, file), []byte(out), 0o600)); err != nil {
			t.Log(err)
		}
	}
}

func (s *site) helm(ctx context.Context, args ...string) (string, error) {
	return output(s.command(ctx, "helm", append(args, "--kubeconfig="+s.hub.kubeconfig, "--namespace="+releaseNamespace)...))
}

func (s *site) kubectl(ctx context.Context, c *cluster, args ...string) (string, error) {
	return output(s.command(ctx, "kubectl", append(args, "--kubeconfig="+c.kubeconfig)...))
}

// shardfleet runs the command line against the hub.
func (s *site) shardfleet(ctx context.Context, args ...string) error {
	program, err := s.program()
	if err == nil {
		_, err = output(s.command(ctx, program, append(args, "--kubeconfig="+s.hub.kubeconfig)...))
	}
	return err
}

// command keeps the user's environment, which a credential plugin needs, but for Helm's own variables,
// which could name another cluster.
func (s *site) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "HELM_") })
	for _, variable := range []string{"HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"} {
		cmd.Env = append(cmd.Env, variable+"="+filepath.Join(s.dir, "home"))
	}
	return cmd
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return string(out), err
}
