package queue

import (
	"time"

	"github.com/shardfleet/shardfleet/controllers/dispatch"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// Options configure the controller. Every replica of a fleet should have the same.
type Options struct {
	// Kinds is the kinds of job that the fleet queues.
	Kinds jobkind.Registry

	// Backoff is how long a Job on the hub waits after its first failed start. It doubles with each of
	// the next six. The default is that of a Job on a worker, [dispatch.DefaultBackoff].
	Backoff time.Duration
}

// complete checks the options and fills in defaults.
func (o Options) complete() (Options, error) {
	err := control.Default(&o.Backoff, dispatch.DefaultBackoff, "backoff")
	return o, err
}
