// Package logs serves the aggregated API through which a tenant reads a Job's pods, Events and logs on
// its worker, with no credentials but the hub's.
//
// The API server picks the replica, and replicas never call each other, so each serves every request. It
// reads the one Workload that the request names and that Workload's pods, watches neither, and keeps nothing.
package logs
