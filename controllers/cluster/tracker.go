package cluster

import (
	"context"
	"errors"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/internal/kubeconfig"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/shard"
)

// tracker is everything that a replica keeps for one RemoteCluster.
type tracker struct {
	*controller
	key  shard.Key
	warm func()

	specChanged       notify.Signal
	duplicatesChanged notify.Signal
	// reached is the ID of the last cluster to answer, and latest is the outcome of the last attempt.
	reached atomic.Pointer[types.UID]
	latest  atomic.Pointer[observation]
	// renewal is nil unless this replica owns the worker and renews its token.
	renewal atomic.Pointer[renewal]
}

// track runs until the RemoteCluster or its key goes, and leaves nothing behind.
func (c *controller) track(ctx context.Context, key shard.Key, warm func()) {
	t := &tracker{controller: c, key: key, warm: warm, specChanged: notify.New(), duplicatesChanged: notify.New()}
	c.trackers.Store(key.Name, t)
	defer c.trackers.Delete(key.Name)
	defer func() {
		for _, forget := range c.onLeave {
			forget(key.Name)
		}
	}()

	stopFollowing := func() {}
	defer func() { stopFollowing() }()
	var followed *v1alpha1.RemoteCluster
	for {
		cluster := &v1alpha1.RemoteCluster{}
		// The cache has synced, so this fails only if the object is gone, and then ctx is about to end.
		err := c.shared.Get(ctx, client.ObjectKey{Name: key.Name}, cluster)
		if err == nil && (followed == nil || targetOf(followed) != targetOf(cluster)) {
			if !meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.RemoteClusterActive) {
				warm() // There is no connection to take over, so a dead worker need not delay a handover.
			}
			followed = cluster
			stopFollowing()
			stopFollowing = control.Go(ctx, func(ctx context.Context) { t.follow(ctx, cluster) })
		}
		if !t.specChanged.Wait(ctx.Done()) {
			return
		}
	}
}

// follow runs one connector for each version of the kubeconfig, unless it brings only a renewed token.
// A new one starts at once, with no backoff, and the previous observation stands until its first
// attempt has ended.
func (t *tracker) follow(ctx context.Context, cluster *v1alpha1.RemoteCluster) {
	source := targetOf(cluster).source
	secretChanged := notify.New()
	disconnect := func() {}
	defer func() { disconnect() }()
	if source.RenewToken {
		stopRenewing := control.Go(ctx, func(ctx context.Context) {
			t.replica.WhileOwner(ctx, t.key, func(owned context.Context) { t.renew(owned, targetOf(cluster), secretChanged) })
		})
		defer stopRenewing()
	}

	var current *connector
	var lastVersion string
	t.watchKubeConfig(ctx, source, func(secretVersion string, config *kubeconfig.Config, err error) {
		if secretVersion != lastVersion {
			lastVersion = secretVersion
			secretChanged.Raise()
		}
		switch {
		case err != nil:
			disconnect()
			current = nil
			reason := v1alpha1.ReasonBadKubeConfig
			if errors.Is(err, kubeconfig.ErrUnsafe) {
				reason = v1alpha1.ReasonUnsafeKubeConfig
			}
			t.publish(ctx, observation{targetOf(cluster), secretVersion, outcome{reason: reason, message: err.Error()}})
		case current == nil || !current.adopt(ctx, secretVersion, config):
			current = &connector{tracker: t, cluster: cluster, config: config, secretVersion: secretVersion}
			disconnect()
			disconnect = control.Go(ctx, current.run)
		}
	})
}

// publish makes an observation the latest. Calls never overlap.
func (t *tracker) publish(ctx context.Context, now observation) {
	defer t.warm()
	before := t.latest.Swap(&now)
	if before != nil && *before == now {
		return
	}
	if before == nil || before.outcome != now.outcome {
		log.FromContext(ctx).Info("The worker's state changed", "reason", now.reason, "message", now.message)
	}
	active.WithLabelValues(t.key.Name).Set(control.OneIf(now.reason == v1alpha1.ReasonConnected))
	t.statuses.Enqueue(t.key.Name)
}
