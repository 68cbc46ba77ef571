// Package node runs clusters whose one node is real: a kubelet, containerd and kube-proxy, in Linux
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
	"sync"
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
	nodeName = "node"
	bridge   = "pods"
	home     = "/var/lib/node"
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

// node is one kubelet and its runtime. Several share the bridge and its addresses, and nothing else.
type node struct {
	group *controlplane.Group
	// cluster is its cluster's name, and dir holds all its files.
	cluster, dir string
	// proxies is set if kube-proxy runs. Only one can, as its rules are the whole network's.
	proxies bool
}

// StartHub starts a cluster with every controller, a scheduler and a node, and waits until it can run
// pods. Nothing can be pulled, so the node is given [ShellImage] and the images in the archives. There is
// no DNS. StartHub may be called once, after Isolate and Use.
func StartHub(ctx context.Context, group *controlplane.Group, archives ...string) (*controlplane.Cluster, error) {
	return node{group, "hub", home + "/hub", true}.start(ctx, archives)
}

// StartWorker is the same for a second cluster, whose Services' addresses lead nowhere.
func StartWorker(ctx context.Context, group *controlplane.Group, archives ...string) (*controlplane.Cluster, error) {
	return node{group, "worker", home + "/worker", false}.start(ctx, archives)
}

// writeShared writes the files that all nodes read.
var writeShared = sync.OnceValue(func() error {
	plugins, err := findNetworkPlugins()
	if err != nil {
		return err
	}
	return errors.Join(os.CopyFS(home, config), os.Symlink(plugins, filepath.Join(home, "cni")))
})

func (n node) start(ctx context.Context, archives []string) (*controlplane.Cluster, error) {
	if !isolated {
		return nil, errors.New("a node would change this machine: call Isolate first")
	}
	if err := errors.Join(writeShared(), os.MkdirAll(n.dir, 0o755)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	var cluster *controlplane.Cluster
	starting, both := errgroup.WithContext(ctx)
	starting.Go(func() error { return n.startRuntime(both, archives) })
	starting.Go(func() (err error) {
		cluster, err = n.group.StartCluster(both, n.cluster, controlplane.Options{
			Address:        address,
			Controllers:    []string{"*"},
			APIServerFlags: []string{"--kubelet-preferred-address-types=InternalIP"},
		})
		return err
	})
	if err := starting.Wait(); err != nil {
		return nil, err
	}
	return cluster, n.join(ctx, cluster)
}

func (n node) socket() string { return n.dir + "/containerd.sock" }

func (n node) startRuntime(ctx context.Context, archives []string) error {
	containerd, err := n.run("containerd", "--config="+home+"/config/containerd.toml", "--address="+n.socket(), "--root="+n.dir+"/images", "--state="+n.dir+"/state")
	if err != nil {
		return err
	}
	own, err := buildImages(ctx, n.dir)
	if err != nil {
		return err
	}
	if err := containerd.Await(ctx, "containerd", func(ctx context.Context) error { return n.ctr(ctx, "version") }); err != nil {
		return err
	}
	for _, archive := range append(own, archives...) {
		if err := n.ctr(ctx, "images", "import", archive); err != nil {
			return err
		}
	}
	return nil
}

// joining has kubelets start in turn, as each replaces the socket for device plugins, whose path is fixed.
var joining sync.Mutex

func (n node) join(ctx context.Context, cluster *controlplane.Cluster) error {
	joining.Lock()
	defer joining.Unlock()
	port, err := n.group.Port()
	if err != nil {
		return err
	}
	settings, err := config.ReadFile("config/kubelet.yaml")
	if err != nil {
		return err
	}
	settings = fmt.Appendf(settings, "\nport: %d\ncontainerRuntimeEndpoint: unix://%s\npodLogsDir: %s/logs\n", port.Port(), n.socket(), n.dir)
	kubeconfig := n.dir + "/kubeconfig"
	if err := errors.Join(cluster.WriteAdminKubeconfig(kubeconfig), os.WriteFile(n.dir+"/kubelet.yaml", settings, 0o600)); err != nil {
		return err
	}
	commands := [][]string{
		{"kubelet", "--config=" + n.dir + "/kubelet.yaml", "--kubeconfig=" + kubeconfig, "--node-ip=" + address.String(), "--root-dir=" + n.dir + "/kubelet", "--cert-dir=" + n.dir + "/pki"},
		{"kube-scheduler", "--kubeconfig=" + kubeconfig, "--leader-elect=false", "--secure-port=0"},
	}
	if n.proxies {
		commands = append(commands, []string{"kube-proxy", "--config=" + home + "/config/kube-proxy.yaml"})
	}
	var running []*process.Process
	for _, args := range commands {
		p, err := n.run(args[0], args[1:]...)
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
		return n.ready(ctx, cluster)
	})
}

func (n node) ready(ctx context.Context, cluster *controlplane.Cluster) error {
	var found corev1.Node
	if err := cluster.Client.Get(ctx, client.ObjectKey{Name: nodeName}, &found); err != nil {
		return err
	}
	isReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	if !slices.ContainsFunc(found.Status.Conditions, isReady) || len(found.Spec.Taints) > 0 {
		return fmt.Errorf("it has the taints %v and the conditions %v", found.Spec.Taints, found.Status.Conditions)
	}
	if !n.proxies {
		return nil
	}
	// kube-proxy's rules are in place once the API server answers at its Service's address.
	dialer := net.Dialer{Timeout: time.Second}
	conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(controlplane.ServiceAddress(), 443).String())
	if err != nil {
		return err
	}
	return conn.Close()
}

func (n node) run(name string, args ...string) (*process.Process, error) {
	cmd := exec.Command(name, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	return n.group.Run(cmd, n.cluster+"-"+name)
}
