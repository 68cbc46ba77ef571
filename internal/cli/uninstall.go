package cli

import (
	"fmt"
	"regexp"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/cli/uninstall"
)

const defaultUninstallTimeout = 5 * time.Minute

type uninstallOptions struct {
	hub       hubFlags
	confirmed bool
	timeout   timeoutFlag
}

func newUninstallCommand() *cobra.Command {
	var opts uninstallOptions
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Stop the fleet, and remove what would block the hub without it",
		Long: `Stop the fleet, and remove what would block the hub without it. The Helm chart runs this when it is uninstalled.

It deletes the webhook configurations, the policies' bindings, the APIService, the StatefulSet, managed ResourceQuotas,
QuotaShares and virtual nodes, releases every waiting pod, and removes the fleet's finalizers. Jobs on workers keep running.
Quotas, queues and queued Jobs stay, and a later install carries on with them. It is safe to interrupt, and to run again.`,
		Example:           "  shardfleet uninstall --context hub --yes",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return opts.run(cmd) },
	}
	opts.hub.bind(cmd, fleetNamespaceUsage)
	cmd.Flags().BoolVar(&opts.confirmed, "yes", false, "Go ahead. Without this, nothing is changed.")
	opts.timeout.bind(cmd, defaultUninstallTimeout)
	return cmd
}

func (o *uninstallOptions) run(cmd *cobra.Command) error {
	if err := o.timeout.validate(); err != nil {
		return err
	}
	ctx, cancel := o.timeout.start(cmd.Context())
	defer cancel()
	config, err := o.hub.config()
	if err != nil {
		return err
	}
	hub, err := newClient(config)
	if err != nil {
		return err
	}
	namespace, err := fleetNamespace(ctx, hub, o.hub.namespace)
	if err != nil {
		return err
	}
	if !o.confirmed {
		return fmt.Errorf("this would stop the fleet in namespace %q of %s, lift every quota and release every waiting pod: add --yes to go ahead",
			namespace, withoutUser(config.Host))
	}
	if err := uninstall.Run(ctx, hub, client.ObjectKey{Namespace: namespace, Name: fleetName}, cmd.OutOrStdout()); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), "The fleet is uninstalled. Jobs on workers run on. To get queued Jobs back, see docs/admin/install.md.")
	return nil
}

// withoutUser drops the name and password that a server's address may hold. The address need have no scheme.
func withoutUser(server string) string { return userInfo.ReplaceAllString(server, "$1") }

var userInfo = regexp.MustCompile(`^(\w+://)?[^/]*@`)
