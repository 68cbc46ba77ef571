package intake

import "time"

const (
	// A Job is queued for showAfter before its status says so, which spares a shorter wait a write. On a hub
	// where more than calmChanges Workloads change in a second, it is showAfterInBurst.
	showAfter        = 2 * time.Second
	showAfterInBurst = 20 * time.Second
	calmChanges      = 20
	// catchUp is how long the cache is given to show a write. Shorter repeats more writes that must conflict.
	catchUp = 5 * time.Second
	// retryAfter follows a lost race. The winner's event usually comes sooner.
	retryAfter = time.Second
	// Retries after an error back off between these, trading a Job's wait against load on a failing hub.
	firstRetry   = 20 * time.Millisecond
	slowestRetry = 10 * time.Second

	// No watch covers the pods of a Job on the hub, so these trade lists against noticing late. One that is not
	// ready is looked at ever less often between firstLook and slowestLook, and one that ends at either poll.
	firstLook    = 5 * time.Second
	slowestLook  = 2 * time.Minute
	stoppingPoll = time.Second
	stayingPoll  = 5 * time.Second
	// gateGrace is how long a Job keeps its queue's room, idle, while all its pods wait for a ClusterQuota.
	gateGrace = 20 * time.Second

	// statusDelay gathers the changes to a LocalQueue into one write, and countsRest spaces those that change
	// only figures. Both trade a fresh status against writes.
	statusDelay = 2 * time.Second
	countsRest  = 6 * time.Second
	// markGrace is how long a namespace keeps the label of a default LocalQueue that is not there. The webhook
	// sets it before the queue is stored. Longer keeps the namespace's Jobs dependent on the fleet.
	markGrace = 5 * time.Second
	// discoveryInterval trades asking whether the hub has a kind's CRD against noticing it late.
	discoveryInterval = 5 * time.Second
	discoveryTimeout  = 10 * time.Second
)
