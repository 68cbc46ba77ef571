package dashboard

import "time"

const (
	// snapshotLife is how long all tabs are given the same snapshot.
	snapshotLife = time.Second
	// readTimeout is how long the hub may take before the page says that it is gone.
	readTimeout = 5 * time.Second
	// jobTimeout bounds the reading of one Job's explanation or logs.
	jobTimeout = 12 * time.Second
	// sampleInterval is how often the hub is read for the plots while no tab is open.
	sampleInterval = 15 * time.Second
	// plotStep is the least time between two points of a plot, and plotSpan how far a plot goes back.
	plotStep = 5 * time.Second
	plotSpan = time.Hour
)
