package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/discovery"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/join"
)

const defaultLeaveTimeout = 5 * time.Minute

var deletionPolicies = []string{string(v1alpha1.DeletionWait), string(v1alpha1.DeletionEvict), string(v1alpha1.DeletionOrphan)}

type leaveCommand struct {
	joinTarget
	opts join.LeaveOptions
}

func newLeaveCommand() *cobra.Command {
	var c leaveCommand
	cmd := &cobra.Command{
		Use:   "leave NAME [--worker-context CONTEXT]",
		Short: "Take a worker out of the fleet",
		Long: `Take a worker out of the fleet: delete its RemoteCluster, wait until its Jobs have left, and remove the
Secret that join made. Then remove this hub's account and configuration from the worker.

If the worker is not named or cannot be reached, it says what is left there. Run it again to finish.`,
		Example: `  shardfleet leave worker-1 --worker-context eu-1

  # Requeue its Jobs instead of waiting for them.
  shardfleet leave worker-1 --worker-context eu-1 --deletion-policy Evict

  # The cluster is gone for good.
  shardfleet leave worker-1 --deletion-policy Orphan`,
		Args:              oneWorkerName,
		ValidArgsFunction: c.completeWorker,
		RunE: func(cmd *cobra.Command, args []string) error {
			c.opts.Name, c.opts.Out = args[0], cmd.OutOrStdout()
			return c.run(cmd.Context())
		},
	}
	c.bind(cmd, defaultLeaveTimeout)
	cmd.Flags().StringVar((*string)(&c.opts.DeletionPolicy), "deletion-policy", "",
		"What becomes of running Jobs: Wait, Evict or Orphan. Defaults to the RemoteCluster's.")
	cmd.Flags().StringVar(&c.opts.Origin, "origin", "",
		"The replicas' --origin. Defaults to the one in a RemoteCluster's status, and then to the hub's cluster ID.")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("deletion-policy", cobra.FixedCompletions(deletionPolicies, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (c *leaveCommand) validate() error {
	if policy := string(c.opts.DeletionPolicy); policy != "" && !slices.Contains(deletionPolicies, policy) {
		return fmt.Errorf("--deletion-policy %q: use Wait, Evict or Orphan", policy)
	}
	if problems := validation.IsValidLabelValue(c.opts.Origin); len(problems) > 0 {
		return fmt.Errorf("--origin %q is not a label value: %s", c.opts.Origin, problems[0])
	}
	return errors.Join(c.timeout.validate(), join.ValidateName(c.opts.Name))
}

func (c *leaveCommand) run(ctx context.Context) (err error) {
	if err := c.validate(); err != nil {
		return err
	}
	ctx, cancel := c.timeout.start(ctx)
	defer cancel()
	if c.opts.Hub, err = c.hub.client(); err != nil {
		return err
	}
	if c.hasWorker() {
		config, _, err := c.worker()
		if err != nil {
			return err
		}
		if c.opts.Worker, err = newClient(config); err == nil {
			c.opts.WorkerKinds, err = discovery.NewDiscoveryClientForConfig(config)
		}
		if err != nil {
			return fmt.Errorf("loading the worker's kubeconfig: %w", err)
		}
	}
	if c.opts.Namespace, err = fleetNamespace(ctx, c.opts.Hub, c.hub.namespace); err != nil {
		return err
	}
	return join.Leave(ctx, c.opts)
}
