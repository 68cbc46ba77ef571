package cli

import (
	"github.com/spf13/cobra"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

func newTopCommand() *cobra.Command {
	var (
		flags  hubFlags
		output outputFormat
	)
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show which GPUs are busy, held and idle, and each queue against its guarantee",
		Long: `Show which GPUs are busy, held and idle, by worker and flavor, and each queue against its guarantee.
Where GPUs are idle while Jobs wait, it says why.

If you may not read ClusterQueues, it shows the LocalQueues of one namespace.`,
		Example: `  shardfleet top
  shardfleet top -o json | jq .totals`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			hub, namespace, err := flags.connect()
			if err != nil {
				return err
			}
			capacity, err := inspect.ReadCapacity(cmd.Context(), hub, namespace)
			if err != nil {
				return err
			}
			return present(cmd.OutOrStdout(), output, capacity)
		},
	}
	flags.bindInspection(cmd, "The namespace to show if you may not read ClusterQueues. Defaults to the context's.")
	output.bind(cmd)
	return cmd
}
