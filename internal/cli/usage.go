package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardfleet/shardfleet/internal/cli/usage"
)

var usageFormats = []string{"table", "json", "csv"}

func newUsageCommand() *cobra.Command {
	var (
		flags                hubFlags
		question             usage.Question
		since, until, output string
	)
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Show the GPU-hours and other resource-hours that queued Jobs have used",
		Long: `Show the GPU-hours and other resource-hours that queued Jobs have used.

Own hours were within a queue's quota, and borrowed ones beyond it. Lost hours are the part of both
that went to attempts which were evicted. Days are in UTC, and the last few minutes may be missing.

It covers all namespaces if you may list UsageLedgers, and otherwise one that you may view.`,
		Example: `  shardfleet usage --since 30d --by queue
  shardfleet usage -n team-a --by flavor
  shardfleet usage --since 7d --by namespace,day -o csv`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if !slices.Contains(usageFormats, output) {
				return fmt.Errorf("-o cannot take %q: use table, json or csv", output)
			}
			if err := usage.CheckGroupings(question.By); err != nil {
				return err
			}
			if question.Period, err = usage.ParsePeriod(since, until, time.Now()); err != nil {
				return err
			}
			hub, err := flags.client()
			if err != nil {
				return err
			}
			question.Namespace = flags.namespace
			if question.Home, err = flags.objectNamespace(); err != nil {
				return err
			}
			report, err := usage.Read(cmd.Context(), hub, question)
			if err != nil {
				return err
			}
			if report.Namespace != question.Namespace {
				cmd.PrintErrf("This is only namespace %q, as you may not list UsageLedgers.\n", report.Namespace)
			}
			switch output {
			case "csv":
				return report.WriteCSV(cmd.OutOrStdout())
			case "json":
				return encode(cmd.OutOrStdout(), outputJSON, report)
			}
			return present(cmd.OutOrStdout(), "", report)
		},
	}
	flags.bindInspection(cmd, "The only namespace to cover. Defaults to all, or to the context's if you may not read all.")
	cmd.Flags().StringVar(&since, "since", "30d", "The first day, as a date such as 2026-01-01, or as a number of days up to the last.")
	cmd.Flags().StringVar(&until, "until", "", "The last day, as a date. Defaults to today.")
	cmd.Flags().StringSliceVar(&question.By, "by", []string{"queue"}, "What to break the hours down by: any of queue, namespace, flavor and day.")
	cmd.Flags().StringVarP(&output, "output", "o", "table", "Output format: table, json or csv.")
	for name, values := range map[string][]string{"by": usage.Groupings, "output": usageFormats} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
	}
	return cmd
}
