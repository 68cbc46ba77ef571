package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardfleet/shardfleet/internal/cli/dashboard"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

func newDashboardCommand() *cobra.Command {
	var (
		flags   hubFlags
		address string
	)
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Serve a live, read-only page about the fleet on this machine",
		Long: `Serve a live, read-only page about the fleet on this machine, and print its URL.

The hub is read with your credentials, and whoever can connect to this machine's loopback can see the page.`,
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
			hub, fleet, err := flags.findFleet(ctx, flags.namespace)
			if err != nil {
				return err
			}
			kubeconfig, err := loader(flags.kubeconfig, "").RawConfig()
			if err != nil {
				return err
			}

			reader := inspect.NewReader(hub, fleet)
			go reader.Follow(ctx)
			fmt.Fprintln(cmd.ErrOrStderr(), "Serving the dashboard until Ctrl-C, at")
			fmt.Fprintf(cmd.OutOrStdout(), "http://%s/\n", listener.Addr())
			return dashboard.Serve(ctx, listener, cmp.Or(flags.context, kubeconfig.CurrentContext), reader.Latest)
		},
	}
	flags.bindInspection(cmd, fleetNamespaceUsage)
	cmd.Flags().StringVar(&address, "address", "127.0.0.1:8024", "Loopback address to listen on. Port 0 takes any that is free.")
	return cmd
}
