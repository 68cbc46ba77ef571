package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/join"
)

const defaultJoinTimeout = 2 * time.Minute

type joinCommand struct {
	joinTarget
	opts   join.Options
	output outputFormat
	only   string
}

func newJoinCommand() *cobra.Command {
	var c joinCommand
	cmd := &cobra.Command{
		Use:   "join NAME --worker-context CONTEXT",
		Short: "Add a worker to the fleet",
		Long: `Add a worker to the fleet: make an account for this hub on the worker, store its token in a Secret on
the hub, make the RemoteCluster, and wait until that is Active. The fleet renews the token from then on.
Your own credentials are not stored.

Run it again to repair the account or its token, or to change a setting. What you do not mention stays.`,
		Example: `  shardfleet join worker-1 --worker-context eu-1 --labels region=eu

  # The hub reaches the worker at another address than you do.
  shardfleet join worker-1 --worker-context eu-1 --server https://eu-1.internal.example.com

  # With GitOps: commit the manifests, and then add the credentials, which stay out of Git.
  shardfleet join worker-1 --dry-run -o yaml --only worker > eu-1/shardfleet.yaml
  shardfleet join worker-1 --dry-run -o yaml --only hub > hub/worker-1.yaml
  shardfleet join worker-1 --worker-context eu-1 --credentials-only`,
		Args:              oneWorkerName,
		ValidArgsFunction: c.completeWorker,
		RunE: func(cmd *cobra.Command, args []string) error {
			c.opts.Name = args[0]
			return c.run(cmd)
		},
	}
	c.output.bind(cmd)

	flags, address, rights := cmd.Flags(), &c.opts.Address, &c.opts.Rights
	optionalString(flags, &address.Server, "server", "URL at which the hub reaches the worker. Defaults to the one that you use.")
	optionalString(flags, &address.ProxyURL, "proxy-url", "HTTP, HTTPS or SOCKS5 proxy through which the hub reaches the worker; '' for none. Defaults to your kubeconfig's.")
	optionalString(flags, &address.TLSServerName, "tls-server-name", "Name that the hub expects in the worker's certificate. Defaults to your kubeconfig's.")
	optionalString(flags, &address.CertificateAuthority, "certificate-authority", "File of the certificate authority that the hub trusts for the worker. Defaults to your kubeconfig's.")
	c.bind(cmd, defaultJoinTimeout) // It comes after those four, which take the place of kubectl's.

	flags.StringToStringVar(&c.opts.Labels, "labels", nil, "Labels of the RemoteCluster, by which queues and configs select it: region=eu,tier=gold.")
	optionalBool(flags, &c.opts.VirtualNode, "virtual-node", "Show the worker as a Node on the hub.")
	optionalBool(flags, &rights.CreateNamespaces, "create-worker-namespaces", "Let the account make Jobs' namespaces. On unless set to false.")
	optionalBool(flags, &rights.CopyConfigMaps, "copy-configmaps", "Let the account make the ConfigMaps that Jobs name. On unless set to false.")
	optionalBool(flags, &rights.CopyServiceAccounts, "copy-service-accounts", "Let the account make the ServiceAccounts that Jobs name. On unless set to false.")
	optionalBool(flags, &rights.CopyServices, "copy-services", "Let the account make the Services that select Jobs' pods. On unless set to false.")
	optionalBool(flags, &rights.CopySecrets, "copy-secrets", "Let the account make the exported Secrets that Jobs name. On unless set to false.")
	optionalBool(flags, &rights.CheckSecrets, "check-worker-secrets", "Let the account get Secrets. On unless set to false, which leaves it no right to Secrets at all.")
	optionalString(flags, &rights.ConfigNamespace, "config-namespace", "Namespace in which the account may write ConfigMaps, for replicas with the flag of this name.")
	flags.StringSliceVar(&rights.JobResources, "job-resources", nil, "Kinds of job that the account may run beside the built-in ones, such as tfjobs.kubeflow.org.")

	flags.BoolVar(&c.opts.DryRun, "dry-run", false, "Write nothing. With -o, print the manifests, which hold no credentials.")
	flags.StringVar(&c.only, "only", "", "With --dry-run and -o, print only the manifests for the hub, or for the worker.")
	flags.BoolVar(&c.opts.CredentialsOnly, "credentials-only", false, "Write only the Secret, for a worker whose manifests have been applied.")
	flags.BoolVar(&c.opts.Wait, "wait", true, "Wait until the worker is Active.")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("only", cobra.FixedCompletions([]cobra.Completion{forHub, forWorker}, cobra.ShellCompDirectiveNoFileComp)))
	for _, name := range []string{
		"labels", "virtual-node", "config-namespace", "job-resources", "create-worker-namespaces", "check-worker-secrets",
		"copy-configmaps", "copy-service-accounts", "copy-services", "copy-secrets",
	} {
		cmd.MarkFlagsMutuallyExclusive("credentials-only", name)
	}
	return cmd
}

func (c *joinCommand) printsManifests() bool { return c.opts.DryRun && c.output != "" }

func (c *joinCommand) validate() error {
	switch {
	case c.only != "" && c.only != forHub && c.only != forWorker:
		return fmt.Errorf("--only %q: use hub or worker", c.only)
	case c.only != "" && !c.printsManifests():
		return errors.New("--only chooses the manifests to print: add --dry-run -o yaml")
	case c.opts.CredentialsOnly && c.printsManifests():
		return errors.New("credentials are never printed: drop --credentials-only, or -o")
	case !c.hasWorker() && !c.printsManifests():
		return errors.New("name the worker with --worker-context or --worker-kubeconfig")
	}
	return errors.Join(c.timeout.validate(), c.opts.Validate())
}

func (c *joinCommand) run(cmd *cobra.Command) error {
	if err := c.validate(); err != nil {
		return err
	}
	ctx, cancel := c.timeout.start(cmd.Context())
	defer cancel()
	hub, err := c.hub.client()
	if err != nil {
		return err
	}
	c.opts.Hub = hub

	if c.printsManifests() {
		if c.opts.Out = io.Discard; c.hasWorker() {
			if _, err := c.join(ctx); err != nil {
				return err
			}
		}
		return c.printManifests(ctx, cmd.OutOrStdout())
	}
	if c.opts.Out = cmd.OutOrStdout(); c.output != "" {
		c.opts.Out = cmd.ErrOrStderr()
	}
	cluster, err := c.join(ctx)
	if err != nil || c.output == "" {
		return err
	}
	cluster.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("RemoteCluster"))
	cluster.ManagedFields = nil
	return encode(cmd.OutOrStdout(), c.output, cluster)
}

func (c *joinCommand) join(ctx context.Context) (*v1alpha1.RemoteCluster, error) {
	config, entry, err := c.worker()
	if err != nil {
		return nil, err
	}
	c.opts.UserCluster = entry
	if c.opts.Worker, err = newClient(config); err != nil {
		return nil, fmt.Errorf("loading the worker's kubeconfig: %w", err)
	}
	if c.opts.Namespace, err = fleetNamespace(ctx, c.opts.Hub, c.hub.namespace); err != nil {
		return nil, err
	}
	return join.Join(ctx, c.opts)
}

// optionalString adds a flag that leaves *value nil unless it is given.
func optionalString(flags *pflag.FlagSet, value **string, name, usage string) {
	flags.Func(name, usage, func(given string) error {
		*value = &given
		return nil
	})
}

// optionalBool adds a flag that leaves *value nil unless it is given.
func optionalBool(flags *pflag.FlagSet, value **bool, name, usage string) {
	flags.BoolFunc(name, usage, func(given string) error {
		parsed, err := strconv.ParseBool(given)
		*value = &parsed
		return err
	})
}
