package room

import (
	"context"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=workeroffers,verbs=get;create;update
// +kubebuilder:rbac:groups=shardfleet.dev,resources=remoteclusters/status,verbs=patch

// Controller is what the arbiters of a replica share.
type Controller struct {
	Replica *shard.Replica
	// Hub is not cached, and its writes are fenced. Shared holds every RemoteCluster.
	Hub       client.Client
	Shared    client.Reader
	Workloads *workloadcache.Cache
	Kinds     jobkind.Registry
}

// Start returns the arbiter of a session, which works until ctx ends. wake must be quick: it is called for
// each Workload about which an answer has changed.
func (c *Controller) Start(ctx context.Context, running *sync.WaitGroup, session worker.Session, wake func(client.ObjectKey)) *Arbiter {
	ownerLabels := []string{v1alpha1.JobUIDLabel}
	for _, kind := range c.Kinds {
		if !slices.Contains(ownerLabels, kind.PodLabel) {
			ownerLabels = append(ownerLabels, kind.PodLabel)
		}
	}
	a := newArbiter(session.Name, ownerLabels)
	a.nodes, a.now, a.wake = session.Nodes.Snapshot, c.Replica.HubTime, wake
	a.hub = func() *hubState {
		workloads, _, err := c.Workloads.Snapshot(ctx, keyof.Cluster(session.Name))
		cluster := c.cluster(ctx, session)
		if err != nil || cluster == nil {
			return nil
		}
		return &hubState{workloads, cluster.Spec.Autoscaling}
	}
	session.Nodes.Subscribe(a.changed)
	for _, copies := range session.Copies {
		copies.Subscribe(func(_ []worker.Change, listed bool) {
			if listed {
				a.changed.Raise() // The worker may have begun to serve the kind.
			}
		})
	}
	running.Go(func() { a.pods.follow(ctx, session.Connection) })
	running.Go(func() {
		c.Replica.WhileOwner(ctx, keyof.Cluster(session.Name), func(owned context.Context) {
			(&publisher{Controller: c, session: session, arbiter: a}).run(owned)
		})
	})
	return a
}

// cluster returns the cache's own RemoteCluster, or nil if the session's is gone.
func (c *Controller) cluster(ctx context.Context, session worker.Session) *v1alpha1.RemoteCluster {
	cluster := &v1alpha1.RemoteCluster{}
	if err := c.Shared.Get(ctx, client.ObjectKey{Name: session.Name}, cluster, client.UnsafeDisableDeepCopy); err != nil || cluster.UID != session.UID {
		return nil
	}
	return cluster
}
