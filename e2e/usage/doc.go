// Package usage compares what shardfleet usage prints with a count from the hub's audit log.
package usage
