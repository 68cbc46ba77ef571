package dispatch

import (
	"errors"
	"time"

	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// DefaultBackoff is the default of [Options.Backoff].
const DefaultBackoff = 10 * time.Second

// Options configure the controller. Every replica of a fleet should have the same.
type Options struct {
	// Kinds is the kinds of job that the fleet queues.
	Kinds jobkind.Registry

	// Backoff is how long a Job waits after its first failed start. It doubles with each of the next six.
	Backoff time.Duration
	// CreateNamespaces has a Job's namespace made on a worker that lacks it.
	CreateNamespaces bool
	// CheckSecrets has a Job's Secrets looked for on its worker. Without it, none follows a Job.
	CheckSecrets bool
	// ConfigNamespace is where workers get their configuration. Nothing follows a Job there.
	ConfigNamespace string

	// CollectInterval is how often every copy is checked against the hub. Zero leaves it to events.
	CollectInterval time.Duration
	// CollectWatches is how many copies on each worker have their hub Job watched, so that they go as
	// soon as it does. The rest wait for CollectInterval.
	CollectWatches int
}

// complete checks the options and fills in defaults.
func (o Options) complete() (Options, error) {
	err := errors.Join(
		control.Default(&o.Backoff, DefaultBackoff, "backoff"),
		control.Default(&o.CollectInterval, 0, "collect interval"),
		control.Default(&o.CollectWatches, 0, "number of collect watches"),
	)
	return o, err
}
