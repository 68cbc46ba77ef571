package cli

import (
	"github.com/spf13/pflag"

	"github.com/shardfleet/shardfleet/controllers/quota"
)

func bindQuotaFlags(flags *pflag.FlagSet, opts *quota.Options) {
	flags.DurationVar(&opts.RecountInterval, "quota-recount-interval", quota.DefaultRecountInterval, "Time between full recounts of each namespace, which write only what has changed.")
}
