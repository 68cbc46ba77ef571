package room

import "time"

const (
	// podListTimeout lets a worker with 100,000 pods be listed, and is how long a hung list keeps Jobs off it.
	podListTimeout = 3 * time.Minute
	// tooManyRetry spares a worker whose Pods are past the bound from being listed again and again.
	tooManyRetry = 5 * time.Minute

	// viewLife, for each node and Job, is how long a view serves for accepting Jobs. That is several times what
	// it costs to work out, and a millisecond on a small worker.
	viewLife = 20 * time.Microsecond
	// podLag is how long after an attempt's end its pods are taken to be gone but for the watch's delay.
	podLag = 10 * time.Second
	// unfitLife is when a shape that nobody may want any more is dropped from the offer.
	unfitLife = 5 * time.Minute

	// Surveys rest for so many times as long as they took, and at least minRest, which bounds their share of a CPU.
	restPerWork = 10
	minRest     = 10 * time.Millisecond
	// idleSurvey catches what no event announces, such as a pod that has become stuck.
	idleSurvey = 5 * time.Second

	// An offer is written at most once in promptOffer, and once in slowOffer if only foreign CPU and memory changed.
	promptOffer = 250 * time.Millisecond
	slowOffer   = 5 * time.Second
	// offerCheck trades reads of an offer against how long one that someone deleted stays away.
	offerCheck = 5 * time.Minute
	// Every replica receives a RemoteCluster, so its usage is written at most once in promptUsage if devices
	// changed, and otherwise once in slowUsage.
	promptUsage = 5 * time.Second
	slowUsage   = 30 * time.Second
	// writeTimeout bounds a survey's requests, and writeRetry follows one that failed.
	writeTimeout = 30 * time.Second
	writeRetry   = time.Second
)
