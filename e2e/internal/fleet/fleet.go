// Package fleet runs Shardfleet on one machine: a hub, workers, and replicas as separate processes.
// The demo uses it directly, and tests through package fleettest.
package fleet

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

const (
	// Namespace holds the fleet's own objects, on the hub and on workers.
	Namespace = "shardfleet-system"
	// Name is the name of the ShardMap and of the service account.
	Name = "shardfleet"
)

//go:embed audit.yaml
var auditPolicy []byte

// Options describes a fleet's clusters.
type Options struct {
	// Hub and Worker say what the hub and each worker run.
	Hub, Worker controlplane.Options
	// Workers is how many workers to start. They are named worker-1, worker-2 and so on.
	Workers int
	// ReplicaFlags are passed to every replica.
	ReplicaFlags []string
	// Binary is the program that replicas run. The default is a build of cmd/shardfleet.
	Binary string
	// Manifests holds the folders hub and worker. The default is the chart's.
	Manifests string
}

// A Fleet is a hub and workers with the product's manifests installed. It starts with no replica
// running and no worker joined.
type Fleet struct {
	Hub     *controlplane.Cluster
	Workers []*controlplane.Cluster
	// Group owns every process, and can start further clusters.
	Group *controlplane.Group

	binary       func() (string, error)
	replicaFlags []string
	webhooks     *balancer

	mu       sync.Mutex // guards replicas and launched
	replicas []*Replica
	launched map[string]int // how often each name has been started
}

// Manifests returns the folder of this checkout's manifests for the hub and for workers.
func Manifests() (string, error) {
	root, err := binaries.Repository()
	return filepath.Join(root, binaries.ManifestsDir), err
}

// Start starts the clusters, keeping their files in dir and reporting builds to progress.
func Start(ctx context.Context, dir string, progress io.Writer, opts Options) (*Fleet, error) {
	manifests, err := Manifests()
	if err != nil {
		return nil, err
	}
	group, err := controlplane.Start(ctx, dir, progress)
	if err != nil {
		return nil, err
	}
	f := &Fleet{
		Workers:      make([]*controlplane.Cluster, opts.Workers),
		Group:        group,
		binary:       func() (string, error) { return binaries.Local(ctx, progress, "cmd/shardfleet") },
		replicaFlags: opts.ReplicaFlags,
		launched:     map[string]int{},
	}
	if opts.Binary != "" {
		f.binary = func() (string, error) { return opts.Binary, nil }
	}
	// Those that have exited too: someone may run the same command line again, which serves on the same ports.
	if f.webhooks, err = startBalancer(f.Replicas); err != nil {
		group.Close()
		return nil, err
	}
	if err := f.startClusters(ctx, cmp.Or(opts.Manifests, manifests), opts); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Fleet) startClusters(ctx context.Context, manifests string, opts Options) error {
	// Found first, so that a build is reported once and not by every cluster.
	programs := []binaries.Program{binaries.APIServer, binaries.ControllerManager}
	if opts.Hub.Nodes+opts.Worker.Nodes > 0 {
		programs = append(programs, binaries.Scheduler, binaries.KWOK)
	}
	for _, program := range programs {
		if _, err := f.Group.Find(ctx, program); err != nil {
			return err
		}
	}

	starting, ctx := errgroup.WithContext(ctx)
	start := func(cluster **controlplane.Cluster, name, role string, opts controlplane.Options) {
		if opts.AuditPolicy == nil {
			opts.AuditPolicy = auditPolicy
		}
		starting.Go(func() (err error) {
			if *cluster, err = f.Group.StartCluster(ctx, name, opts); err != nil {
				return err
			}
			return (*cluster).ApplyDir(ctx, filepath.Join(manifests, role))
		})
	}
	start(&f.Hub, "hub", "hub", opts.Hub)
	for i := range f.Workers {
		start(&f.Workers[i], WorkerName(i), "worker", opts.Worker)
	}
	return starting.Wait()
}

// WorkerName returns the name of Workers[i].
func WorkerName(i int) string { return fmt.Sprintf("worker-%d", i+1) }

// Clusters returns the hub and then the workers.
func (f *Fleet) Clusters() []*controlplane.Cluster {
	return append([]*controlplane.Cluster{f.Hub}, f.Workers...)
}

// Close kills every process of the fleet and waits for them.
func (f *Fleet) Close() {
	f.Group.Close()
	f.webhooks.close()
}
