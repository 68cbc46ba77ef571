package cluster

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/shard"
)

const (
	// patrolInterval paces the passes, which make no request unless the RemoteCluster is to change.
	patrolInterval = 500 * time.Millisecond
	patrolTimeout  = 30 * time.Second
)

// patrol keeps the brake and the reports of excesses and refusals, until ctx ends.
func (s *session) patrol(ctx context.Context, conn *worker.Connection, all collectors) {
	connected := time.Now()
	pass := func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, patrolTimeout)
		defer cancel()
		cluster := &v1alpha1.RemoteCluster{}
		if err := s.shared.Get(ctx, client.ObjectKey{Name: s.key.Name}, cluster, client.UnsafeDisableDeepCopy); err != nil || cluster.UID != s.cluster.UID {
			return err
		}
		if err := s.reportExcess(ctx, cluster, conn.LastExcess(), connected); err != nil {
			return err
		}
		if err := s.reportRefusals(ctx, cluster, conn, connected); err != nil {
			return err
		}
		return s.applyBrake(ctx, cluster, all, connected)
	}

	for notify.Sleep(ctx.Done(), patrolInterval) {
		owned, release, err := s.replica.Acquire(ctx, s.key)
		if err != nil {
			continue // This replica is only warming.
		}
		err = client.IgnoreNotFound(pass(owned))
		if err != nil && owned.Err() == nil && !apierrors.IsConflict(err) && !errors.Is(err, shard.ErrFenced) {
			log.FromContext(ctx).Error(err, "Cannot write the RemoteCluster")
		}
		release()
	}
}
