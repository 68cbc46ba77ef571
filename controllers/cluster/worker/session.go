package worker

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
)

// Connections is how a controller reaches the workers in its replica's shard. Call its methods before
// the replica runs.
type Connections interface {
	// Subscribe has each service run on every session, on a goroutine of its own.
	//
	// A session starts once the worker has answered a probe, and ends when a probe or the watch on its
	// Jobs fails, its kubeconfig changes, or it leaves the shard. A worker that cannot be reached has no
	// session: its RemoteCluster's Active condition says why. Two sessions of one worker never overlap.
	Subscribe(services ...Service)
	// OnLeave has forget called when a worker has been deleted or has left the shard, and its last
	// session has ended.
	OnLeave(forget func(name string))
}

// Service works on one worker until ctx ends. It must then return promptly, since a reconnection or a
// handover waits for it. It also runs while the replica is only warming the worker, so ctx permits no
// writes: see shard.Replica.WhileOwner. It cannot end the session, and must retry its own failures.
type Service func(ctx context.Context, session Session)

// Session is a connection that has reached the worker of a RemoteCluster. Every request fails once
// its services have returned.
type Session struct {
	*Connection
	// Name and UID are the RemoteCluster's.
	Name string
	UID  types.UID
	// ClusterID is that of the cluster which answered.
	ClusterID types.UID
	// Origin is the value of the origin label on this hub's objects.
	Origin string
	// Copies has a watch for each kind of job that is enabled.
	Copies []*Copies
	// Nodes has the watch on the worker's Nodes.
	Nodes *Nodes
}
