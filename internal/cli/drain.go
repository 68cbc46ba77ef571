package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/shardfleet/shardfleet/internal/cli/drain"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/cli/join"
)

func newCordonCommand() *cobra.Command {
	return withWorkerArgument(&cobra.Command{
		Use:     "cordon WORKER",
		Short:   "Place no more Jobs on a worker",
		Long:    "Place no more Jobs on a worker. Those that are there stay.",
		Example: "  shardfleet cordon worker-1",
	}, func(ctx context.Context, worker drain.Worker) error { return worker.Cordon(ctx) })
}

func newUncordonCommand() *cobra.Command {
	return withWorkerArgument(&cobra.Command{
		Use:     "uncordon WORKER",
		Short:   "Let a worker take Jobs again",
		Long:    "Let a worker take Jobs again. This ends a drain, and also lifts a cordon of the worker's virtual node.",
		Example: "  shardfleet uncordon worker-1",
	}, func(ctx context.Context, worker drain.Worker) error { return worker.Uncordon(ctx) })
}

func newDrainCommand() *cobra.Command {
	var (
		evict   bool
		timeout timeoutFlag
	)
	cmd := withWorkerArgument(&cobra.Command{
		Use:   "drain WORKER [--evict]",
		Short: "Empty a worker for maintenance",
		Long: `Cordon a worker, and wait until it has no Job. Finished Jobs keep their logs there.

The cordon and --evict are stored on the RemoteCluster, so they outlast this command, until uncordon.`,
		Example: `  # Let its Jobs finish.
  shardfleet drain worker-1

  # Give them two hours, and then requeue the rest.
  shardfleet drain worker-1 --timeout 2h || shardfleet drain worker-1 --evict`,
	}, func(ctx context.Context, worker drain.Worker) error {
		if err := timeout.validate(); err != nil {
			return err
		}
		ctx, cancel := timeout.start(ctx)
		defer cancel()
		return worker.Drain(ctx, evict)
	})
	timeout.bind(cmd, 0)
	cmd.Flags().BoolVar(&evict, "evict", false, "Take its Jobs back into their queues, which costs them no attempt, instead of letting them finish.")
	return cmd
}

// withWorkerArgument completes a command whose one argument names a worker.
func withWorkerArgument(cmd *cobra.Command, run func(context.Context, drain.Worker) error) *cobra.Command {
	var flags hubFlags
	flags.bind(cmd, "Has no effect, as workers are in no namespace.")
	cobra.CheckErr(cmd.Flags().MarkHidden("namespace"))
	cmd.Args = oneWorkerName
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return flags.completeObjects(cmd.Context(), inspect.KindCluster, "", typed)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hub, err := flags.client()
		if err := errors.Join(join.ValidateName(args[0]), err); err != nil {
			return err
		}
		return run(cmd.Context(), drain.Worker{Name: args[0], Hub: hub, Out: cmd.OutOrStdout(), Program: cmd.Root().DisplayName()})
	}
	return cmd
}
