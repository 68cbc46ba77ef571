package quota

import "time"

// DefaultRecountInterval is the default of [Options.RecountInterval].
const DefaultRecountInterval = 5 * time.Minute

// Options configure the controller. Every replica of a fleet should have the same.
type Options struct {
	// RecountInterval is the time between full recounts, which write only what has changed.
	RecountInterval time.Duration
}
