// Prefetch builds the programs that tests run, so that a first build shows its progress and does not
// count against a test's timeout.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
)

func main() {
	for _, program := range []binaries.Program{
		binaries.Etcd, binaries.APIServer, binaries.ControllerManager, binaries.Scheduler, binaries.Kubectl, binaries.KWOK,
		binaries.JobSet, binaries.PyTorch, binaries.Ray, binaries.Trainer, binaries.MPI,
	} {
		if _, err := program.Path(context.Background(), os.Stderr); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}
