package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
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
	"github.com/shardfleet/shardfleet/controllers/queue"
	"github.com/shardfleet/shardfleet/controllers/quota"
	"github.com/shardfleet/shardfleet/controllers/virtualnode"
	"github.com/shardfleet/shardfleet/controllers/webhook"
	"github.com/shardfleet/shardfleet/coordinator"
	"github.com/shardfleet/shardfleet/lease"
	"github.com/shardfleet/shardfleet/shard"
)

func newRunCommand() *cobra.Command {
	var opts runOptions
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run one replica of the fleet",
		Long:  "Run one replica of the fleet. On SIGTERM it hands its partitions to the other replicas and exits.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.lease.Identity == "" {
				return errors.New("this replica has no identity: set --identity or POD_NAME to a name that no other replica has")
			}
			logger, err := opts.log.logger(cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			logger = logger.WithValues("identity", opts.lease.Identity)
			log.SetLogger(logger)
			klog.SetLoggerWithOptions(logger, klog.ContextualLogger(true))
			return run(cmd.Context(), &opts)
		},
	}
	opts.bind(cmd.Flags())
	return cmd
}

func run(ctx context.Context, opts *runOptions) error {
	if opts.shutdownDelay < 0 {
		return fmt.Errorf("--shutdown-delay (%s) must not be negative", opts.shutdownDelay)
	}
	kinds, err := opts.jobs.kinds()
	if err != nil {
		return err
	}
	kinds.EnableIn(&opts.cluster, &opts.dispatch, &opts.queue)
	opts.admission.Kinds = kinds
	opts.queue.Backoff = opts.dispatch.Backoff
	opts.admission.Stopping = ctx.Done()
	hub, err := opts.hubConfig()
	if err != nil {
		return err
	}
	member, err := lease.New(hub, opts.lease)
	if err != nil {
		return err
	}
	mgr, err := opts.newManager(hub)
	if err != nil {
		return err
	}
	replica, err := shard.New(mgr, member, opts.shard)
	if err != nil {
		return err
	}
	connections, err := cluster.Setup(mgr, replica, opts.cluster)
	if err != nil {
		return err
	}
	err = errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("shard", replica.Ready),
		coordinator.Setup(mgr, member),
		webhook.Setup(mgr, replica, opts.admission),
		virtualnode.Setup(mgr, replica, connections, opts.nodes),
		config.Setup(mgr, replica, connections, opts.config),
		quota.Setup(mgr, replica, opts.quota),
		queue.Setup(mgr, replica, opts.queue),
		dispatch.Setup(mgr, replica, connections, opts.dispatch),
	)
	if err != nil {
		return err
	}
	log.FromContext(ctx).Info("Starting", "version", version(), "namespace", replica.Namespace())
	lingering, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(opts.shutdownDelay, stop) })()
	return replica.Run(lingering)
}

func (o *runOptions) hubConfig() (*rest.Config, error) {
	if o.qps < 0 || o.burst < 1 {
		return nil, fmt.Errorf("--kube-api-qps (%g) must not be negative, and --kube-api-burst (%d) must be positive", o.qps, o.burst)
	}
	hub, err := loadHub(o.kubeconfig, o.context)
	if err != nil {
		return nil, err
	}
	hub.UserAgent = fmt.Sprintf("shardfleet/%s (%s)", version(), o.lease.Identity)
	if hub.QPS, hub.Burst = o.qps, o.burst; o.qps == 0 {
		hub.QPS = -1
	}
	return hub, nil
}

func (o *runOptions) newManager(hub *rest.Config) (manager.Manager, error) {
	scheme, err := newScheme()
	if err != nil {
		return nil, err
	}
	return manager.New(hub, manager.Options{
		Scheme: scheme,
		// A stray read must not start a watch on every Pod or Secret.
		Cache: cache.Options{DefaultTransform: cache.TransformStripManagedFields(), ReaderFailOnMissingInformer: true},
		// However long the hub is away, a replica waits for it.
		Controller:             runtimeconfig.Controller{CacheSyncTimeout: math.MaxInt64 / 2},
		Metrics:                o.metrics(),
		HealthProbeBindAddress: o.probeAddress,
		PprofBindAddress:       o.pprofAddress,
	})
}

// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

func (o *runOptions) metrics() metricsserver.Options {
	opts := metricsserver.Options{BindAddress: o.metricsAddress, SecureServing: o.secureMetrics}
	if o.secureMetrics {
		opts.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	return opts
}
