// Package differential gives the same seeded cohorts and Jobs to Kueue and, through shardfleet import,
// to a fleet, and compares what they admit.
package differential
