// Package fit holds the fleet's judgement of what fits on a worker against that of the worker's own scheduler.
package fit
