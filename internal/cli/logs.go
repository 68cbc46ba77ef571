package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/internal/cli/inspect/logs"
)

type logsFlags struct {
	workerFlags
	selector         string
	pods, throughHub bool
	opts             logs.Options
}

func newLogsCommand() *cobra.Command {
	var f logsFlags
	cmd := &cobra.Command{
		Use:   "logs job/NAME",
		Short: "Print a Job's logs from its worker",
		Long: `Print the logs of all the pods of a Job or JobSet, from the worker or the hub on which it runs.

A worker is read through the hub, for which the role view in the Job's namespace is enough. If you name a
context for the worker, or have one with the worker's name, it is read directly with those credentials.`,
		Example: `  shardfleet logs job/train -n team-a
  shardfleet logs job/train --follow --tail 10
  shardfleet logs job/train --pods`,
		ValidArgsFunction: f.hub.completeTarget(logs.Kinds),
		RunE:              f.run,
	}
	f.hub.bindInspection(cmd, objectNamespaceUsage)
	f.bindWorker(cmd, "the worker's name, then to the current one of --worker-kubeconfig")
	flags := cmd.Flags()
	flags.StringVarP(&f.opts.Container, "container", "c", "", "Print only this container. Defaults to all, init containers included.")
	flags.StringVarP(&f.selector, "selector", "l", "", "Print only the pods with these labels, such as batch.kubernetes.io/job-completion-index=0.")
	flags.BoolVarP(&f.opts.Follow, "follow", "f", false, "Keep printing, also from pods that start later, until the Job ends.")
	flags.BoolVarP(&f.opts.Previous, "previous", "p", false, "Print the run before the latest, of the containers that have been restarted.")
	flags.Int64Var(&f.opts.Tail, "tail", -1, "How many of each log's last lines to print. -1 prints all.")
	flags.DurationVar(&f.opts.Since, "since", 0, "Print only lines newer than this, such as 5m.")
	flags.BoolVar(&f.opts.Timestamps, "timestamps", false, "Start each line with its time.")
	optionalBool(flags, &f.opts.Prefix, "prefix", "Start each line with its pod and container. Defaults to true if there are several.")
	flags.IntVar(&f.opts.MaxFollowed, "max-log-requests", 50, "The most logs to follow at once.")
	flags.BoolVar(&f.pods, "pods", false, "List the pods and their Events in place of the logs.")
	flags.BoolVar(&f.throughHub, "through-hub", false, "Read through the hub even if you have a context with the worker's name.")
	return cmd
}

func (f *logsFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.complete(); err != nil {
		return err
	}
	target, err := f.hub.target(cmd.Context(), args, logs.Kinds)
	if err != nil {
		return err
	}
	config, err := f.hub.config()
	if err != nil {
		return err
	}
	hub, err := logs.NewCluster("the hub", config, newScheme())
	if err != nil {
		return err
	}

	ctx := cmd.Context()
	source, err := logs.Locate(ctx, hub, target, f.dial)
	if err == nil && f.pods {
		err = source.PrintPods(ctx, f.opts.Selector, cmd.OutOrStdout())
	} else if err == nil {
		err = source.Print(ctx, f.opts, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	switch {
	case ctx.Err() != nil && f.opts.Follow:
		return nil
	case errors.Is(err, logs.ErrNotStarted):
		return fmt.Errorf("%w; `%s explain %s/%s -n %s` says why", err, cmd.Root().DisplayName(), target.Kind.Word, target.Name, target.Namespace)
	}
	return err
}

// complete checks the flags, and fills in the options that no flag sets directly.
func (f *logsFlags) complete() (err error) {
	switch {
	case f.opts.Tail < -1:
		return fmt.Errorf("--tail is %d: use a number of lines, or -1 for all", f.opts.Tail)
	case f.opts.Since < 0:
		return fmt.Errorf("--since is %s: it must not be negative", f.opts.Since)
	case f.opts.MaxFollowed < 1:
		return fmt.Errorf("--max-log-requests is %d: it must be positive", f.opts.MaxFollowed)
	case f.opts.Follow && f.opts.Previous:
		return errors.New("an earlier run's log does not grow: use --follow or --previous")
	case f.pods && f.opts.Follow:
		return errors.New("the list of pods is printed once: use --pods or --follow")
	case f.throughHub && f.hasWorker():
		return errors.New("--through-hub uses no credentials for the worker: leave out --worker-context and --worker-kubeconfig")
	}
	if f.opts.Selector, err = labels.Parse(f.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	return nil
}

// dial reaches a worker as the user, or returns nil if the hub is to.
func (f *logsFlags) dial(worker string) (*logs.Cluster, error) {
	// --as is for the hub, and would mean nothing if the user's own context for the worker were used.
	if f.throughHub || *f.hub.kubectl.Impersonate != "" && !f.hasWorker() {
		return nil, nil
	}
	known, err := f.workerFile()
	if err != nil {
		return nil, err
	}
	context := cmp.Or(f.workerContext, worker)
	if known.Contexts[context] == nil && f.workerContext == "" && f.workerKubeconfig != "" {
		context = cmp.Or(known.CurrentContext, context)
	}
	if known.Contexts[context] == nil && !f.hasWorker() {
		return nil, nil
	} else if known.Contexts[context] == nil {
		return nil, fmt.Errorf("the Job is on worker %q, and your kubeconfig has no context %q: "+
			"name your own access to that worker with --worker-context or --worker-kubeconfig", worker, context)
	}
	config, _, err := f.workerConfig(known, context)
	if err != nil {
		return nil, err
	}
	return logs.NewCluster(fmt.Sprintf("worker %q (context %q)", worker, context), config, newScheme())
}
