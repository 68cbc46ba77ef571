// Package node runs a cluster whose one node is real: a kubelet, containerd and kube-proxy, in Linux
// namespaces that keep them from the machine. It needs root, and finds its programs on PATH.
package node

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
)

// startTimeout allows for a very busy machine.
const startTimeout = 3 * time.Minute

// The namespaces are new each time, so these can be fixed. The files in config/ repeat them.
const (
	nodeName   = "node"
	bridge     = "pods"
	home       = "/var/lib/node"
	kubeconfig = home + "/kubeconfig"
)

var address = netip.MustParseAddr("10.244.0.1")

//go:embed config
var config embed.FS

// isolated is set once Isolate has returned nil.
var isolated bool

// Address returns the node's own address, at which pods reach what listens beside it.
func Address() netip.Addr { return address }

// Use makes a group's clusters run the kubelet's release of Kubernetes, and not the pinned one.
func Use(group *controlplane.Group) error {
	return errors.Join(group.UseInstalled(binaries.APIServer), group.UseInstalled(binaries.ControllerManager), group.UseInstalled(binaries.Scheduler))
}

// Start starts a cluster with every controller, a scheduler and the node, and waits until it can run
// pods. Nothing can be pulled, so the node is given the images in the archives. There is no DNS. Start
// may be called once, after Isolate and Use.
func Start(ctx context.Context, group *controlplane.Group, name string, archives ...string) (*controlplane.Cluster, error) {
	if !isolated {
		return nil, errors.New("a node would change this machine: call Isolate first")
	}
	plugins, err := findNetworkPlugins()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.CopyFS(home, config), os.Symlink(plugins, filepath.Join(home, "cni"))); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	var cluster *controlplane.Cluster
	starting, both := errgroup.WithContext(ctx)
	starting.Go(func() error { return startRuntime(both, group, archives) })
	starting.Go(func() (err error) {
		cluster, err = group.StartCluster(both, name, controlplane.Options{
			Address:        address,
			Controllers:    []string{"*"},
			APIServerFlags: []string{"--kubelet-preferred-address-types=InternalIP"},
		})
		return err
	})
	if err := starting.Wait(); err != nil {
		return nil, err
	}
	return cluster, join(ctx, group, cluster)
}

func startRuntime(ctx context.Context, group *controlplane.Group, archives []string) error {
	containerd, err := run(group, "containerd", "--config="+home+"/config/containerd.toml")
	if err != nil {
		return err
	}
	sandbox, err := buildSandbox(ctx)
	if err != nil {
		return err
	}
	if err := containerd.Await(ctx, "containerd", func(ctx context.Context) error { return ctr(ctx, "version") }); err != nil {
		return err
	}
	for _, archive := range append([]string{sandbox}, archives...) {
		if err := ctr(ctx, "images", "import", archive); err != nil {
			return err
		}
	}
	return nil
}

func join(ctx context.Context, group *controlplane.Group, cluster *controlplane.Cluster) error {
	if err := cluster.WriteAdminKubeconfig(kubeconfig); err != nil {
		return err
	}
	var running []*process.Process
	for _, args := range [][]string{
		{"kubelet", "--config=" + home + "/config/kubelet.yaml", "--kubeconfig=" + kubeconfig, "--node-ip=" + address.String()},
		{"kube-proxy", "--config=" + home + "/config/kube-proxy.yaml"},
		{"kube-scheduler", "--kubeconfig=" + kubeconfig, "--leader-elect=false", "--secure-port=0"},
	} {
		p, err := run(group, args[0], args[1:]...)
		if err != nil {
			return err
		}
		running = append(running, p)
	}
	return await.Until(ctx, "the node", func(ctx context.Context) error {
		for _, p := range running {
			if err := p.Alive(); err != nil {
				return await.Final(err)
			}
		}
		return ready(ctx, cluster)
	})
}

func ready(ctx context.Context, cluster *controlplane.Cluster) error {
	var node corev1.Node
	if err := cluster.Client.Get(ctx, client.ObjectKey{Name: nodeName}, &node); err != nil {
		return err
	}
	isReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	if !slices.ContainsFunc(node.Status.Conditions, isReady) || len(node.Spec.Taints) > 0 {
		return fmt.Errorf("it has the taints %v and the conditions %v", node.Spec.Taints, node.Status.Conditions)
	}
	// kube-proxy's rules are in place once the API server answers at its Service's address.
	dialer := net.Dialer{Timeout: time.Second}
	conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(controlplane.ServiceAddress(), 443).String())
	if err != nil {
		return err
	}
	return conn.Close()
}

func run(group *controlplane.Group, name string, args ...string) (*process.Process, error) {
	cmd := exec.Command(name, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	return group.Run(cmd, name)
}
