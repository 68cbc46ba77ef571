package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

// exitUnhealthy is not 1, which every failure gives, a mistyped flag included.
const exitUnhealthy = 2

func newStatusCommand() *cobra.Command {
	var (
		flags  hubFlags
		output outputFormat
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the replicas, their shares, and anything unhealthy",
		Long: `Show the replicas, their shares, and anything unhealthy.

The exit code is 0 if the fleet is healthy, 2 if it is not, and 1 if that could not be told.`,
		Example: `  shardfleet status
  shardfleet status -o json | jq .problems`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			hub, fleet, err := flags.findFleet(cmd.Context(), flags.namespace)
			if err != nil {
				return err
			}
			reader := inspect.NewReader(hub, fleet)
			if fleet.Name != fleetName {
				reader = inspect.NewOperatorReader(hub, fleet)
			}
			facts, err := reader.Once(cmd.Context())
			if err != nil {
				return err
			}
			report := inspect.Assess(facts)
			switch err := present(cmd.OutOrStdout(), output, report); {
			case err != nil || report.Health == inspect.Healthy:
				return err
			case report.Health == inspect.Unhealthy:
				return exitWith(cmd, exitUnhealthy)
			default:
				return errors.New("the fleet's health is unknown, as not everything could be read")
			}
		},
	}
	flags.bindInspection(cmd, fleetNamespaceUsage)
	cmd.Flags().StringVar(&flags.fleet, "fleet", fleetName, "The fleet's name, to show an operator that is sharded with the library.")
	output.bind(cmd)
	return cmd
}
