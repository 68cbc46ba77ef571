package dispatch

import "time"

const (
	// coalesce lets a copy's changes that come close together cost one write, and delays each by as much.
	coalesce = 200 * time.Millisecond
	// calmCoalesce replaces it while a worker's copies change less than calmChanges times a second. A Job's room is
	// idle for that long after it has ended.
	calmCoalesce, calmChanges = 30 * time.Millisecond, 30
	// A worker is in a burst once it is startSlack starts ahead of calmStarts a second. Lower has slow Jobs diagnosed later.
	calmStarts, startSlack = 2, 10
	// drainDelay lets Jobs that leave together cost one write of the Drained condition.
	drainDelay = time.Second
	// sweepPatience trades how long a deleted RemoteCluster stays against leaving Secrets on a slow worker.
	sweepPatience = time.Minute
	// Retries of a failed Job back off between these, trading its wait against load on a failing cluster.
	firstRetry   = 50 * time.Millisecond
	slowestRetry = 10 * time.Second
	// roundTimeout trades patience with a slow worker against holding a goroutine for one Job.
	roundTimeout = time.Minute
	// firstReport is when a started copy is read if its controller says nothing. Sooner would read most copies twice.
	firstReport = time.Second
	// noHoldRest trades planning a hold that cannot be served again and again against noticing late that it can.
	noHoldRest = 10 * time.Second
	// retentionCheck trades sorting a worker's Workloads against how far it can pass maxRetained.
	retentionCheck = 30 * time.Second
)
