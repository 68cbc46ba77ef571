package install

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/node"
)

// With none of these flags, the test builds the image and starts both clusters.
var (
	hubKubeconfig    = flag.String("hub-kubeconfig", "", "the absolute path of a kubeconfig, whose current context is the cluster to install on")
	workerKubeconfig = flag.String("worker-kubeconfig", "", "the same for a second cluster, whose address the first one's pods can reach")
	namedImage       = flag.String("image", "", "an image that the first can pull, with a tag or a digest")
	namedShellImage  = flag.String("shell-image", "busybox:1.37", "with those three, an image with busybox that the worker can pull")
)

const (
	builtRepository = "shardfleet.invalid/shardfleet"
	builtVersion    = "v0.0.0-install-test"
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := setUp(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func usesNamedClusters() bool { return *hubKubeconfig+*workerKubeconfig+*namedImage != "" }

func setUp() error {
	for program, source := range map[string]string{"helm": "kubernetes-helm", "kubectl": "kubernetes-client"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s is not on PATH: it is in conda-forge's %s", program, source)
		}
	}
	if !usesNamedClusters() {
		return node.Isolate(build)
	}
	if *hubKubeconfig == "" || *workerKubeconfig == "" || *namedImage == "" {
		return errors.New("to use clusters of your own, give all of -hub-kubeconfig, -worker-kubeconfig and -image")
	}
	return nil
}

// build does whatever might fetch modules, as the node's namespaces have no way out.
func build() error {
	ctx := context.Background()
	if _, err := binaries.Etcd.Path(ctx, os.Stderr); err != nil {
		return err
	}
	archive, err := builtArchive()
	if err != nil {
		return err
	}
	return binaries.Image(ctx, os.Stderr, builtRepository, builtVersion, archive)
}

func builtArchive() (string, error) {
	root, err := binaries.Repository()
	return filepath.Join(root, "bin", "e2e", "image.tar"), err
}

// startClusters returns the kubeconfigs of a hub and a worker, each with a real node.
func startClusters(t *testing.T, dir string) (hub, worker string) {
	archive, err := builtArchive()
	fleettest.Must(t, err)
	group, err := controlplane.Start(t.Context(), dir, os.Stderr)
	fleettest.Must(t, err)
	t.Cleanup(group.Close)
	fleettest.Must(t, node.Use(group))

	hub, worker = group.StatePath("hub.kubeconfig"), group.StatePath("worker.kubeconfig")
	starting, ctx := errgroup.WithContext(t.Context())
	starting.Go(func() error {
		c, err := node.StartHub(ctx, group, archive)
		if err != nil {
			return err
		}
		return c.WriteAdminKubeconfig(hub)
	})
	starting.Go(func() error {
		c, err := node.StartWorker(ctx, group)
		if err != nil {
			return err
		}
		return c.WriteAdminKubeconfig(worker)
	})
	fleettest.Must(t, starting.Wait())
	return hub, worker
}
