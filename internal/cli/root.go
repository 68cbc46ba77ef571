// Package cli is the shardfleet command line.
package cli

import (
	"runtime/debug"

	"github.com/spf13/cobra"
)

// New returns the root command.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:          "shardfleet",
		Short:        "A sharded fleet of Kubernetes controllers",
		Version:      version(),
		SilenceUsage: true,
	}
	root.AddCommand(
		newRunCommand(),
		newStatusCommand(),
		newJobsCommand(),
		newTopCommand(),
		newExplainCommand(),
		newLogsCommand(),
		newUsageCommand(),
		newDashboardCommand(),
		newJoinCommand(),
		newLeaveCommand(),
		newCordonCommand(),
		newUncordonCommand(),
		newDrainCommand(),
		newImportCommand(),
		newUninstallCommand(),
		newManifestsCommand(),
	)
	return root
}

// stamped is the version that a build of the image sets with the linker's -X flag.
var stamped string

func version() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
