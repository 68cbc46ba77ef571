// Package workload is the life of a QueuedWorkload: its phases, the transitions between them, the order
// of a queue, and the policy for starts. The owners of its namespace, its queue and its worker decide
// when a transition is due, and change a Workload's status in no other way.
//
//	               Respecify
//	Suspended <---------------> Waiting <-------------------------------+
//	                             |   ^                                  |
//	                      Assign |   | WaitForQuota, Release            | Release, FailStart,
//	                             v   |                                  | Decline
//	                            Reserved ----------- Evict ---------+   |
//	                             |                                  |   |
//	                      Charge |                                  v   |
//	                             v                                 Stopping
//	                            Starting ----------- Evict ---------^
//	                             |   ^                              |
//	                 MarkStarted |   | RestartTimeout               |
//	                             v   |                              |
//	                            Running ------------ Evict ---------+
//
// Finish leads from any phase to Succeeded or Failed, which are final. A Job for the hub skips Reserved,
// as its pods are charged instead. An attempt of which nothing runs may end without Stopping.
// HoldRoom, PlanHold and DropHold change no phase: they clear room for a Workload that waits.
// Nor do Meter and ForgetSpent, which keep the record of what attempts have used.
package workload

// +kubebuilder:rbac:groups=shardfleet.dev,resources=queuedworkloads,verbs=get;list;watch;create;update;delete

// Field managers, which show in audit logs which owner wrote.
const (
	NamespaceManager = "shardfleet-namespace"
	QueueManager     = "shardfleet-queue"
	ClusterManager   = "shardfleet-cluster"
)
