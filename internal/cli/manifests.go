package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/shardfleet/shardfleet/shard"
)

func newManifestsCommand() *cobra.Command {
	var namespace, account string
	cmd := &cobra.Command{
		Use:               "manifests",
		Short:             "Print the ShardMap CRD and the RBAC that a sharded operator needs",
		Example:           `  shardfleet manifests -n jobset-system --service-account jobset | kubectl apply --server-side -f -`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := shard.Manifests(namespace, account)
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), text)
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "The operator's namespace. Required.")
	cmd.Flags().StringVar(&account, "service-account", "", "The operator's service account. Required.")
	ignoreKubectl(cmd.Flags())
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("namespace"), cmd.MarkFlagRequired("service-account")))
	return cmd
}
