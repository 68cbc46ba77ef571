// Package dependencies tests that what a Job names follows it to a worker, and goes after the last Job.
package dependencies
