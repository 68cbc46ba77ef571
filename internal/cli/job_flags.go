package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/catalog"
	"github.com/shardfleet/shardfleet/internal/jobkind/declared"
)

// jobOptions say which kinds are queued beside the native ones.
type jobOptions struct {
	enabled map[*jobkind.Kind]*bool
	file    string
}

func (o *jobOptions) bind(flags *pflag.FlagSet) {
	o.enabled = map[*jobkind.Kind]*bool{}
	for _, kind := range catalog.BuiltIn {
		if !kind.Native {
			o.enabled[kind] = flags.Bool("enable-"+strings.ToLower(kind.Kind), true, "Queue "+kind.Kind+"s, once the hub has their CRD.")
		}
	}
	flags.StringVar(&o.file, "job-kinds-file", "", "YAML file that defines more kinds to queue. See docs/jobs/kinds.md.")
}

func (o *jobOptions) kinds() (jobkind.Registry, error) {
	kinds := slices.DeleteFunc(slices.Clone(catalog.BuiltIn), func(kind *jobkind.Kind) bool { return !kind.Native && !*o.enabled[kind] })
	if o.file != "" {
		var more jobkind.Registry
		text, err := os.ReadFile(o.file)
		if err == nil {
			more, err = declared.Parse(text)
		}
		if err != nil {
			return nil, fmt.Errorf("--job-kinds-file %s: %w", o.file, err)
		}
		kinds = kinds.Override(more)
	}
	return kinds, kinds.Validate()
}
