// Package placement tests that Jobs go where room is really free, against each worker's real scheduler.
package placement
