package dispatch

import (
	"cmp"
	"errors"
	"time"

	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// DefaultBackoff is the default of [Options.Backoff].
const DefaultBackoff = 10 * time.Second

// Options configure the controller. Every replica of a fleet should have the same.
type Options struct {
	// Kinds is the kinds of job that the fleet queues.
	Kinds *jobkind.Registry

	// Backoff is how long a Job waits after its first failed start. It doubles with each of the next six.
	Backoff time.Duration
	// CreateNamespaces has a Job's namespace made on a worker that lacks it.
	CreateNamespaces bool
	// CheckSecrets has a Job's Secrets looked for on its worker, which takes the right to read them.
	CheckSecrets bool
}

// complete checks the options and fills in defaults.
func (o Options) complete() (Options, error) {
	if o.Backoff < 0 {
		return o, errors.New("the backoff must not be negative")
	}
	o.Backoff = cmp.Or(o.Backoff, DefaultBackoff)
	return o, nil
}
