package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

// joinTarget is the flags that join and leave share.
type joinTarget struct {
	workerFlags
	timeout timeoutFlag
}

func (f *joinTarget) bind(cmd *cobra.Command, timeout time.Duration) {
	f.hub.bind(cmd, fleetNamespaceUsage)
	f.bindWorker(cmd, "the current one of --worker-kubeconfig")
	f.timeout.bind(cmd, timeout)
}

// worker returns the user's way to the worker, and its entry in the kubeconfig.
func (f *joinTarget) worker() (*rest.Config, *clientcmdapi.Cluster, error) {
	file, err := f.workerFile()
	if err != nil {
		return nil, nil, err
	}
	config, entry, err := f.workerConfig(file, cmp.Or(f.workerContext, file.CurrentContext))
	if err != nil {
		return nil, nil, err
	}
	// They would be of a token's shortened life, which join reports, and of deprecated kinds that leave lists.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	return config, entry, nil
}

// completeWorker offers the names of the hub's RemoteClusters.
func (f *joinTarget) completeWorker(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return f.hub.completeObjects(cmd.Context(), inspect.KindCluster, "", typed)
}

func oneWorkerName(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("expected one argument, the worker's name, but got %d", len(args))
	}
	return nil
}
