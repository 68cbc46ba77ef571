package cli

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/shardfleet/shardfleet/controllers/dispatch"
)

func bindDispatchFlags(flags *pflag.FlagSet, opts *dispatch.Options) {
	flags.DurationVar(&opts.Backoff, "start-backoff", dispatch.DefaultBackoff,
		"How long a Job waits after its first failed start. It doubles with each of the next six.")
	flags.BoolVar(&opts.CreateNamespaces, "create-worker-namespaces", false,
		"Create a Job's namespace on a worker that lacks it. The worker's account needs the right to.")
	flags.BoolVar(&opts.CheckSecrets, "check-worker-secrets", false,
		"Look for a Job's Secrets on its worker, and report those missing at once. The worker's account needs the right to get Secrets.")
	flags.DurationVar(&opts.CollectInterval, "collect-interval", time.Minute,
		"How often every Job on a worker is checked against the hub; 0 leaves collection to events.")
	flags.IntVar(&opts.CollectWatches, "collect-watches", 100,
		"How many Jobs on each worker have their hub Job watched; the rest wait for --collect-interval.")
}
