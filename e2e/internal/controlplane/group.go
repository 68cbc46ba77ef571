// Package controlplane runs real Kubernetes control planes on loopback.
package controlplane

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/port"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
)

// startTimeout bounds a program's start, but not its build. It allows for a very busy machine.
const startTimeout = 3 * time.Minute

// A Group is an etcd and the clusters that share it. It is safe for concurrent use.
type Group struct {
	dir      string
	progress io.Writer
	etcdURL  string

	mu       sync.Mutex // guards cleanups and paths
	cleanups []func()
	paths    map[binaries.Program]string
}

// Start starts etcd. The group keeps logs in dir/logs and all else in dir/state, and reports builds
// to progress.
func Start(ctx context.Context, dir string, progress io.Writer) (*Group, error) {
	g := &Group{dir: dir, progress: progress, paths: map[binaries.Program]string{}}
	for _, sub := range []string{"logs", "state"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
			return nil, err
		}
	}
	if err := g.startEtcd(ctx); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Group) startEtcd(ctx context.Context) error {
	clients, err := g.Port()
	if err != nil {
		return err
	}
	peers, err := g.Port()
	if err != nil {
		return err
	}
	g.etcdURL = "http://" + clients.String()
	peerURL := "http://" + peers.String()
	data := g.StatePath("etcd")
	g.onClose(func() { _ = os.RemoveAll(data) })
	etcd, err := g.run(ctx, binaries.Etcd, "etcd",
		"--data-dir="+data,
		"--listen-client-urls="+g.etcdURL,
		"--advertise-client-urls="+g.etcdURL,
		"--listen-peer-urls="+peerURL,
		"--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster=default="+peerURL,
		"--unsafe-no-fsync",
		"--log-level=error",
	)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return etcd.Await(ctx, "etcd", func(ctx context.Context) error {
		_, err := Get(ctx, http.DefaultClient, g.etcdURL+"/health")
		return err
	})
}

// Close kills every process of the group, newest first, and waits for them. Logs are kept.
func (g *Group) Close() {
	g.mu.Lock()
	cleanups := g.cleanups
	g.cleanups = nil
	g.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

func (g *Group) onClose(cleanup func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cleanups = append(g.cleanups, cleanup)
}

// StatePath returns where to keep a file that only the group's processes read.
func (g *Group) StatePath(name string) string { return filepath.Join(g.dir, "state", name) }

func (g *Group) logPath(name string) string { return filepath.Join(g.dir, "logs", name+".log") }

// Port reserves a loopback port until the group closes.
func (g *Group) Port() (*port.Reservation, error) {
	r, err := port.Reserve()
	if err != nil {
		return nil, err
	}
	g.onClose(r.Release)
	return r, nil
}

// Run starts cmd, logging to logs/<name>.log. It is killed when the group closes.
func (g *Group) Run(cmd *exec.Cmd, name string) (*process.Process, error) {
	p, err := process.Start(cmd, g.logPath(name))
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	g.onClose(p.Kill)
	return p, nil
}

func (g *Group) run(ctx context.Context, program binaries.Program, name string, args ...string) (*process.Process, error) {
	path, err := g.Find(ctx, program)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...)
	// An empty environment keeps the user's KUBECONFIG, ETCD_* and ~/.kwok out of the control plane.
	// GOGC spends memory to save CPU, which is what a machine with many control planes lacks, up to a limit that only the largest runs reach.
	cmd.Env = []string{"HOME=" + g.StatePath(""), "GOGC=300", "GOMEMLIMIT=10GiB"}
	return g.Run(cmd, name)
}

// UseInstalled makes the group run the program that is on PATH, and not the pinned one.
func (g *Group) UseInstalled(program binaries.Program) error {
	path, err := program.Installed()
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.paths[program] = path
	return nil
}

// Find returns a program's path, building it if need be.
func (g *Group) Find(ctx context.Context, program binaries.Program) (string, error) {
	g.mu.Lock()
	path, known := g.paths[program]
	g.mu.Unlock()
	if known {
		return path, nil
	}
	path, err := program.Path(ctx, g.progress)
	if err != nil {
		return "", err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.paths[program] = path
	return path, nil
}

// Get returns the body at url. Any status but 200 is an error.
func Get(ctx context.Context, c *http.Client, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := c.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s: %s", url, resp.Status, body)
	}
	return body, nil
}
