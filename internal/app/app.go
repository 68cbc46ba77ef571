// Package app wires one replica: its Lease, its shard and every controller.
package app

import (
	"context"
	"errors"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	runtimeconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/shardfleet/shardfleet/controllers/cluster"
	"github.com/shardfleet/shardfleet/controllers/config"
	"github.com/shardfleet/shardfleet/controllers/dispatch"
	"github.com/shardfleet/shardfleet/controllers/logs"
	"github.com/shardfleet/shardfleet/controllers/queue"
	"github.com/shardfleet/shardfleet/controllers/quota"
	"github.com/shardfleet/shardfleet/controllers/usage"
	"github.com/shardfleet/shardfleet/controllers/virtualnode"
	"github.com/shardfleet/shardfleet/controllers/webhook"
	"github.com/shardfleet/shardfleet/coordinator"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/lease"
	"github.com/shardfleet/shardfleet/shard"
)

// Options configure a replica. Run fills in what the controllers' options share, such as Kinds.
type Options struct {
	Version string
	Scheme  *runtime.Scheme
	Kinds   jobkind.Registry

	MetricsAddress, ProbeAddress, PprofAddress string
	SecureMetrics                              bool
	// ShutdownDelay is how long the replica keeps working, unready, after it is told to stop.
	ShutdownDelay time.Duration

	Lease       lease.Options
	Shard       shard.Options
	Cluster     cluster.Options
	Config      config.Options
	Dispatch    dispatch.Options
	Logs        logs.Options
	Queue       queue.Options
	Quota       quota.Options
	Usage       usage.Options
	VirtualNode virtualnode.Options
	Webhook     webhook.Options
}

// Run runs a replica until ctx ends and its partitions have been handed over.
func Run(ctx context.Context, hub *rest.Config, opts Options) error {
	opts.Cluster.Kinds, opts.Dispatch.Kinds, opts.Queue.Kinds, opts.Webhook.Kinds = opts.Kinds, opts.Kinds, opts.Kinds, opts.Kinds
	opts.Queue.Backoff = opts.Dispatch.Backoff
	opts.Dispatch.ConfigNamespace = opts.Config.Namespace
	opts.Webhook.Stopping = ctx.Done()

	member, err := lease.New(hub, opts.Lease)
	if err != nil {
		return err
	}
	mgr, err := opts.newManager(hub)
	if err != nil {
		return err
	}
	replica, err := shard.New(mgr, member, opts.Shard)
	if err != nil {
		return err
	}
	workers, err := cluster.Setup(mgr, replica, opts.Cluster)
	if err != nil {
		return err
	}
	if opts.Webhook.Logs, err = logs.Setup(mgr, replica, opts.Cluster, opts.Logs); err != nil {
		return err
	}
	err = errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("shard", replica.Ready),
		coordinator.Setup(mgr, member),
		webhook.Setup(mgr, replica, opts.Webhook),
		virtualnode.Setup(mgr, replica, workers, opts.VirtualNode),
		config.Setup(mgr, replica, workers, opts.Config),
		quota.Setup(mgr, replica, opts.Quota),
		queue.Setup(mgr, replica, opts.Queue),
		usage.Setup(mgr, replica, opts.Usage),
		dispatch.Setup(mgr, replica, workers, opts.Dispatch),
	)
	if err != nil {
		return err
	}
	log.FromContext(ctx).Info("Starting", "version", opts.Version, "namespace", replica.Namespace())
	lingering, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(opts.ShutdownDelay, stop) })()
	return replica.Run(lingering)
}

func (o Options) newManager(hub *rest.Config) (manager.Manager, error) {
	return manager.New(hub, manager.Options{
		Scheme: o.Scheme,
		// A stray read must not start a watch on every Pod or Secret.
		Cache: cache.Options{DefaultTransform: cache.TransformStripManagedFields(), ReaderFailOnMissingInformer: true},
		// However long the hub is away, a replica waits for it.
		Controller:             runtimeconfig.Controller{CacheSyncTimeout: math.MaxInt64 / 2},
		Metrics:                o.metrics(),
		HealthProbeBindAddress: o.ProbeAddress,
		PprofBindAddress:       o.PprofAddress,
	})
}

// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

func (o Options) metrics() metricsserver.Options {
	opts := metricsserver.Options{BindAddress: o.MetricsAddress, SecureServing: o.SecureMetrics}
	if o.SecureMetrics {
		opts.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	return opts
}
