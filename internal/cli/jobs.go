package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// watchInterval is how often --watch looks at what its watch has brought.
const watchInterval = time.Second

var jobsFormats = []string{"wide", "name", string(outputJSON), string(outputYAML)}

type jobsFlags struct {
	hubFlags
	allNamespaces, watch bool
	queue, output        string
}

func newJobsCommand() *cobra.Command {
	var f jobsFlags
	cmd := &cobra.Command{
		Use:   "jobs",
		Short: "List queued Jobs of all kinds, in queue order",
		Long: `List queued Jobs of all kinds: those that run, then those that wait, in their queues' order, and then the rest.

A position counts the waiting Jobs of every namespace in the ClusterQueue. explain says what a start supposes, or why there is none.`,
		Example: `  shardfleet jobs
  shardfleet jobs -A --queue research --watch
  shardfleet jobs -o json | jq '.jobs[] | select(.state == "Waiting")'`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.bindInspection(cmd, "The Jobs' namespace. Defaults to the context's.")
	flags := cmd.Flags()
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "List the Jobs of all namespaces.")
	flags.StringVar(&f.queue, "queue", "", "List only the Jobs whose LocalQueue or ClusterQueue has this name.")
	flags.BoolVarP(&f.watch, "watch", "w", false, "After the list, print each Job again when it changes.")
	flags.StringVarP(&f.output, "output", "o", "", "Output format: wide, name, json or yaml.")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(jobsFormats, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (f *jobsFlags) run(cmd *cobra.Command) error {
	if f.output != "" && !slices.Contains(jobsFormats, f.output) {
		return fmt.Errorf("-o cannot take %q: use wide, name, json or yaml", f.output)
	}
	hub, namespace, err := f.connect()
	if err != nil {
		return err
	}
	if f.allNamespaces {
		namespace = ""
	}
	reader, printer := inspect.NewJobReader(hub, namespace), newJobPrinter(cmd.OutOrStdout(), f)
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	read := reader.Once
	if f.watch {
		go reader.Follow(ctx)
		read = reader.Latest
	}

	var warned []inspect.Unread
	for first := true; ; first = false {
		facts, err := read(ctx)
		if err == nil && first {
			err = facts.JobsErr()
		}
		if err != nil {
			return err
		}
		for _, u := range facts.UnreadKinds {
			if !slices.Contains(warned, u) {
				cmd.PrintErrln(inspect.Plain("Could not read " + u.What + ": " + u.Why))
			}
		}
		warned = facts.UnreadKinds
		jobs := slices.DeleteFunc(inspect.Jobs(facts), func(j inspect.Job) bool { return f.queue != "" && j.LocalQueue != f.queue && j.ClusterQueue != f.queue })
		if first && len(jobs) == 0 && !printer.encodes() {
			cmd.PrintErrln("No queued Jobs found.")
		}
		if facts.JobsErr() == nil {
			err = printer.print(jobs, facts.Now)
		}
		if err != nil || !f.watch || !notify.Sleep(ctx.Done(), watchInterval) {
			return err
		}
	}
}

// jobPrinter prints each Job once, and again whenever it has changed.
type jobPrinter struct {
	*jobsFlags
	out io.Writer
	// table keeps its columns' widths from one print to the next.
	table interface {
		io.Writer
		Flush() error
	}
	hasHeader bool
	// printed is by namespace and Workload.
	printed map[[2]string]inspect.Job
}

func newJobPrinter(out io.Writer, f *jobsFlags) *jobPrinter {
	return &jobPrinter{jobsFlags: f, out: out, table: printers.GetNewTabWriter(out)}
}

func (p *jobPrinter) encodes() bool {
	return p.output == string(outputJSON) || p.output == string(outputYAML)
}

// news returns the Jobs that have changed since the last call, and then those that have gone, in the state Deleted.
func (p *jobPrinter) news(jobs []inspect.Job) (news []inspect.Job) {
	// Every Job that joins a queue changes the length of its line, which is no news about the others.
	gist := func(j inspect.Job) string {
		var start time.Time
		if j.Estimate != nil && j.Estimate.Start != nil {
			start = j.Estimate.Start.Time
		}
		return fmt.Sprintln(j.State, j.Reason, j.LocalQueue, j.Worker, j.GPUs, j.Priority, j.Position, start.Unix())
	}
	gone := p.printed
	p.printed = make(map[[2]string]inspect.Job, len(jobs))
	for _, j := range jobs {
		key := [2]string{j.Namespace, j.Workload}
		if last, known := gone[key]; !known || gist(last) != gist(j) {
			news = append(news, j)
		}
		p.printed[key] = j
		delete(gone, key)
	}
	for _, j := range gone {
		j.State, j.Reason, j.Message, j.Standing = "Deleted", "", "", inspect.Standing{}
		news = append(news, j)
	}
	return news
}

func (p *jobPrinter) print(jobs []inspect.Job, now time.Time) error {
	if p.encodes() && !p.watch {
		return encode(p.out, outputFormat(p.output), map[string][]inspect.Job{"jobs": jobs})
	}
	columns := inspect.JobTable{Namespaces: p.allNamespaces, Wide: p.output == "wide"}
	for _, j := range p.news(jobs) {
		switch {
		case p.encodes():
			if p.output == string(outputYAML) {
				fmt.Fprintln(p.out, "---")
			}
			if err := encode(p.out, outputFormat(p.output), j); err != nil {
				return err
			}
		case p.output == "name":
			fmt.Fprintln(p.table, inspect.Plain(strings.ToLower(j.Kind)+"/"+j.Name))
		default:
			if !p.hasHeader {
				fmt.Fprintln(p.table, strings.Join(columns.Header(), "\t"))
				p.hasHeader = true
			}
			fmt.Fprintln(p.table, strings.Join(columns.Row(j, now), "\t"))
		}
	}
	return p.table.Flush()
}
