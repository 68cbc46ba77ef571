package worker

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Session is a connection that has reached the worker of a RemoteCluster.
type Session struct {
	*Connection
	// Name and UID are the RemoteCluster's.
	Name string
	UID  types.UID
	// ClusterID is that of the cluster which answered.
	ClusterID types.UID
	// Origin is the value of the origin label on this hub's objects.
	Origin string
	// Copies tells of changes to this hub's copies there.
	Copies *Changes
}

// Service works on one worker until ctx ends, and must then return promptly. It runs while the
// replica owns the worker or is warming it, and starts afresh with each new connection.
type Service func(ctx context.Context, session Session)

// Connections is how a controller reaches the workers in its replica's shard.
type Connections interface {
	// Subscribe has services run on every session. Call it before the replica runs.
	Subscribe(services ...Service)
}

// Registry lets controllers share the one connection that a replica keeps to each of its workers.
type Registry struct {
	services []Service
}

// Subscribe has services run on every session. Call it before the replica runs.
func (r *Registry) Subscribe(services ...Service) { r.services = append(r.services, services...) }

// Serve runs each service on a goroutine of its own, and returns when all have.
func (r *Registry) Serve(ctx context.Context, session Session) {
	var running sync.WaitGroup
	for _, service := range r.services {
		running.Go(func() { service(ctx, session) })
	}
	running.Wait()
}
