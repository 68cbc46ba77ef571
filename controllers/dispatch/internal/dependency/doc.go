// Package dependency has what a Job names follow it to a worker, and collects that after its last user.
//
// The users of a dependency are the unfinished copies that have its label, whichever hub made them. These two
// orders keep it for a Job that starts during its collection, even while two replicas own the worker:
//
//   - A start labels the copy, then changes or creates the dependency, and only then resumes the copy.
//   - Collection reads the dependency, then lists its users, and deletes only the version that it read.
//
// So either the list shows the copy, or the change defeats the deletion, or the start makes the object again.
// Owner references would not do: the garbage collector takes a copy's dependents while its pods still stop,
// and leaves them for as long as a finished copy is kept.
package dependency
