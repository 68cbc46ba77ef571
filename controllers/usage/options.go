package usage

import (
	"cmp"
	"fmt"
	"time"
)

// DefaultInterval is the default of [Options].
const DefaultInterval = 5 * time.Minute

// Options configure the controller.
type Options struct {
	// Interval is the time between counts of a namespace whose Jobs run. It trades writes against how fresh
	// the figures are, and has no bearing on their accuracy.
	Interval time.Duration
}

// complete checks the options and fills in defaults.
func (o Options) complete() (Options, error) {
	if o.Interval = cmp.Or(o.Interval, DefaultInterval); o.Interval < time.Second || o.Interval > maxInterval {
		return o, fmt.Errorf("the usage interval (%s) must be from 1s to %s", o.Interval, maxInterval)
	}
	return o, nil
}
