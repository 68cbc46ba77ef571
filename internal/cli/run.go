package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/internal/app"
)

func newRunCommand() *cobra.Command {
	var opts runOptions
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run one replica of the fleet",
		Long:  "Run one replica of the fleet. On SIGTERM it hands its partitions to the other replicas and exits.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.Lease.Identity == "" {
				return errors.New("this replica has no identity: set --identity or POD_NAME to a name that no other replica has")
			}
			logger, err := opts.log.logger(cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			logger = logger.WithValues("identity", opts.Lease.Identity)
			log.SetLogger(logger)
			klog.SetLoggerWithOptions(logger, klog.ContextualLogger(true))
			return run(cmd.Context(), &opts)
		},
	}
	opts.bind(cmd.Flags())
	return cmd
}

func run(ctx context.Context, opts *runOptions) error {
	if opts.ShutdownDelay < 0 {
		return fmt.Errorf("--shutdown-delay (%s) must not be negative", opts.ShutdownDelay)
	}
	kinds, err := opts.jobs.kinds()
	if err != nil {
		return err
	}
	hub, err := opts.hubConfig()
	if err != nil {
		return err
	}
	opts.Kinds, opts.Scheme, opts.Version = kinds, newScheme(), version()
	return app.Run(ctx, hub, opts.Options)
}

func (o *runOptions) hubConfig() (*rest.Config, error) {
	if o.qps < 0 || o.burst < 1 {
		return nil, fmt.Errorf("--kube-api-qps (%g) must not be negative, and --kube-api-burst (%d) must be positive", o.qps, o.burst)
	}
	hub, err := o.hub.config()
	if err != nil {
		return nil, err
	}
	hub.UserAgent = fmt.Sprintf("shardfleet/%s (%s)", version(), o.Lease.Identity)
	if hub.QPS, hub.Burst = o.qps, o.burst; o.qps == 0 {
		hub.QPS = -1
	}
	return hub, nil
}
