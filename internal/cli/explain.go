package cli

import (
	"github.com/spf13/cobra"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/cli/inspect/explain"
)

func newExplainCommand() *cobra.Command {
	var (
		flags     hubFlags
		output    outputFormat
		namespace string
	)
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Say who owns an object, where it runs, and why it waits",
		Long: `Say who owns an object, where it runs, why it waits, and what to do.

KIND is one of ` + inspect.Words(explain.Kinds) + `,
or a configured kind of job. The role view in a namespace is enough for its Jobs and pods: whatever
else you may not read is listed and left out.`,
		Example: `  shardfleet explain job/train -n team-a
  shardfleet explain namespace team-a
  shardfleet explain cluster/worker-1 -o json`,
		ValidArgsFunction: flags.completeTarget(explain.Kinds),
		RunE: func(cmd *cobra.Command, args []string) error {
			target, err := flags.target(cmd.Context(), args, explain.Kinds)
			if err != nil {
				return err
			}
			hub, fleet, err := flags.findFleet(cmd.Context(), namespace)
			if err != nil {
				return err
			}
			explanation, err := explain.Explain(cmd.Context(), hub, explain.Question{Target: target, Fleet: fleet, Program: cmd.Root().DisplayName()})
			if err != nil {
				return err
			}
			if err := present(cmd.OutOrStdout(), output, explanation); err != nil || explanation.State != explain.Unknown {
				return err
			}
			return exitWith(cmd, 1)
		},
	}
	flags.bindInspection(cmd, objectNamespaceUsage)
	output.bind(cmd)
	cmd.Flags().StringVar(&namespace, "fleet-namespace", "", fleetNamespaceUsage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("fleet-namespace", flags.completeNamespaces))
	return cmd
}
