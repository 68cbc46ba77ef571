package dispatch

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/room"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/brake"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/collect"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/dependency"
	"github.com/shardfleet/shardfleet/controllers/internal/syncmap"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=clusterqueues,verbs=list;watch
// +kubebuilder:rbac:groups=shardfleet.dev,resources=remoteclusters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=shardfleet.dev,resources=remoteclusters/status,verbs=patch

type controller struct {
	opts    Options
	replica *shard.Replica
	// hub is not cached, and its writes are fenced.
	hub client.Client
	// shared holds every RemoteCluster and ClusterQueue.
	shared    client.Reader
	workloads *workloadcache.Cache
	rooms     *room.Controller
	metrics   metrics
	// dependencies gives workers what Jobs name.
	dependencies *dependency.Controller
	// dispatchers has one for each connected worker.
	dispatchers syncmap.Map[string, *dispatcher]
}

// Setup adds the controller to mgr, for the workers in replica's shard. It makes no request.
func Setup(mgr manager.Manager, replica *shard.Replica, workers worker.Connections, opts Options) error {
	opts, err := opts.complete()
	if err != nil {
		return fmt.Errorf("invalid options for dispatch: %w", err)
	}
	workloads, err := workloadcache.ByCluster(replica)
	if err != nil {
		return err
	}
	c := &controller{
		opts: opts, replica: replica, hub: client.WithFieldOwner(replica.Client(), workload.ClusterManager),
		shared: mgr.GetCache(), workloads: workloads,
	}
	c.dependencies, err = dependency.Setup(mgr, replica, workers, workloads, dependency.Options{
		CreateNamespaces: opts.CreateNamespaces, CheckSecrets: opts.CheckSecrets, Interval: opts.CollectInterval,
		Reserved: []string{replica.Namespace(), opts.ConfigNamespace},
	})
	if err != nil {
		return err
	}
	c.rooms = &room.Controller{Replica: replica, Hub: c.hub, Shared: c.shared, Workloads: workloads, Kinds: opts.Kinds}
	workers.Subscribe(c.serve)
	collection := &collect.Controller{Replica: replica, Workloads: workloads, Interval: opts.CollectInterval, MaxWatches: opts.CollectWatches}
	collection.Setup(workers)
	brake.Setup(replica, workers, c.shared, collection)
	_, err = shard.ForEach(replica, &v1alpha1.RemoteCluster{}, shard.Task{Key: keyof.ClusterRequest, Run: c.metrics.keep})
	return errors.Join(err, runtimemetrics.Registry.Register(backlogCollector{c}), c.setupRouter(mgr, collection), c.setupDrain(mgr))
}

// placedOn returns the cached Workloads that are placed on a worker or hold room there, or none if they have
// yet to be listed. They then arrive as events.
func (c *controller) placedOn(ctx context.Context, worker string) []*v1alpha1.QueuedWorkload {
	workloads, _, _ := c.workloads.Snapshot(ctx, keyof.Cluster(worker))
	return workloads
}
