package virtualnode

import (
	"errors"
	"time"

	"github.com/shardfleet/shardfleet/internal/kube/control"
)

// Defaults for Options.
const (
	DefaultSummaryInterval = 5 * time.Second
	DefaultRenewInterval   = 10 * time.Second
)

// Options configure the controller. Every replica of a fleet should have the same.
type Options struct {
	// SummaryInterval is the least time between two changes to a worker's summary.
	SummaryInterval time.Duration
	// RenewInterval is the time between renewals of a virtual node's Lease. With the time that a
	// failover takes, it must stay below the hub's --node-monitor-grace-period.
	RenewInterval time.Duration
}

// complete checks the options and fills in defaults.
func (o Options) complete() (Options, error) {
	err := errors.Join(
		control.Default(&o.SummaryInterval, DefaultSummaryInterval, "summary interval"),
		control.Default(&o.RenewInterval, DefaultRenewInterval, "renew interval"),
	)
	return o, err
}
