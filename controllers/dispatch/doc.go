// Package dispatch runs admitted Jobs on workers. The replica that owns a worker makes and starts each
// Job's copy there, shows the copy's status on the hub's Job, and removes the copy when the Job has
// ended or must give way.
//
// Each connection has a queue and goroutines of its own, so a worker that hangs delays no other. What
// must be done without a connection, for a lost or deleted worker, calls only the hub.
//
// Packages collect and brake subscribe to the same workers, and deal with the copies that no Job wants.
// Package dependency gives a worker what a Job names.
package dispatch
