package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/dashboard"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/cli/inspect/logs"
)

func newDashboardCommand() *cobra.Command {
	var (
		flags      hubFlags
		address    string
		namespaces []string
	)
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Serve a live, read-only page about the fleet on this machine",
		Long: `Serve a live, read-only page about the fleet on this machine, and print its URL.

The hub is read with your credentials, and whoever can connect to this machine's loopback can see the page,
Jobs' logs included. If you may not list the Jobs of all namespaces, it shows those of -n or of your context.`,
		Example: `  shardfleet dashboard
  shardfleet dashboard --address 127.0.0.1:0`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listener, err := dashboard.Listen(address)
			if err != nil {
				return fmt.Errorf("--address: %w", err)
			}
			defer listener.Close()
			ctx, cancel := context.WithCancel(cmd.Context())
			defer cancel()
			source, err := flags.dashboardSource(ctx, cmd.Root().DisplayName(), namespaces)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.ErrOrStderr(), "Serving the dashboard until Ctrl-C, at")
			fmt.Fprintf(cmd.OutOrStdout(), "http://%s/\n", listener.Addr())
			return dashboard.Serve(ctx, listener, source)
		},
	}
	flags.bindInspection(cmd, fleetNamespaceUsage)
	cmd.Flags().StringVar(&address, "address", "127.0.0.1:8024", "Loopback address to listen on. Port 0 takes any that is free.")
	cmd.Flags().StringSliceVar(&namespaces, "namespaces", nil, "Show the Jobs and quotas of only these namespaces.")
	return cmd
}

// dashboardSource follows the hub until ctx ends.
func (f *hubFlags) dashboardSource(ctx context.Context, program string, namespaces []string) (dashboard.Source, error) {
	hub, fleet, err := f.findFleet(ctx, f.namespace)
	if err != nil {
		return dashboard.Source{}, err
	}
	if len(namespaces) == 0 && apierrors.IsForbidden(hub.List(ctx, &v1alpha1.QueuedWorkloadList{}, client.Limit(1))) {
		own, err := f.objectNamespace()
		if err == nil && hub.Get(ctx, fleet, &v1alpha1.ShardMap{}) != nil { // By -n, a tenant means its own namespace.
			fleet.Namespace, err = namespaceOfFleet(ctx, hub, fleet.Name, "")
		}
		if err != nil {
			return dashboard.Source{}, err
		}
		namespaces = []string{own}
	}
	for _, name := range namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return dashboard.Source{}, fmt.Errorf("%.80q is not the name of a namespace", name)
		}
	}
	kubeconfig, err := loader(f.kubeconfig, "").RawConfig()
	if err != nil {
		return dashboard.Source{}, err
	}
	config, err := f.config()
	if err != nil {
		return dashboard.Source{}, err
	}
	relay, err := logs.NewCluster("the hub", config, newScheme())
	if err != nil {
		return dashboard.Source{}, err
	}

	reader, jobs := inspect.NewReader(hub, fleet, namespaces...), dashboard.JobReader{Hub: hub, Relay: relay, Fleet: fleet, Program: program}
	go reader.Follow(ctx)
	return dashboard.Source{
		Hub: cmp.Or(f.context, kubeconfig.CurrentContext), Namespaces: namespaces, Read: reader.Latest, Explain: jobs.Explain, Logs: jobs.Logs,
	}, nil
}
