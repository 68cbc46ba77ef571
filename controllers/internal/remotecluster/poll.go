package remotecluster

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/shard"
)

const (
	// pollInterval is short, since a pass makes no request unless the RemoteCluster is to change.
	pollInterval = 500 * time.Millisecond
	passTimeout  = 30 * time.Second
)

// Poll calls pass twice a second while the replica owns the session's worker, until ctx ends. pass gets
// the cache's own RemoteCluster, and must not change it.
func Poll(ctx context.Context, replica *shard.Replica, cache client.Reader, session worker.Session, pass func(context.Context, *v1alpha1.RemoteCluster) error) {
	once := func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, passTimeout)
		defer cancel()
		cluster := &v1alpha1.RemoteCluster{}
		if err := cache.Get(ctx, client.ObjectKey{Name: session.Name}, cluster, client.UnsafeDisableDeepCopy); err != nil || cluster.UID != session.UID {
			return err
		}
		return pass(ctx, cluster)
	}
	replica.WhileOwner(ctx, keyof.Cluster(session.Name), func(ctx context.Context) {
		for notify.Sleep(ctx.Done(), pollInterval) {
			if err := IgnoreStale(once(ctx)); err != nil && ctx.Err() == nil && !errors.Is(err, shard.ErrFenced) {
				log.FromContext(ctx).Error(err, "Cannot write the RemoteCluster")
			}
		}
	})
}
