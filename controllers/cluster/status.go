package cluster

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
)

// target is the part of a RemoteCluster that a connection depends on.
type target struct {
	uid    types.UID
	source v1alpha1.KubeConfigSource
}

func targetOf(cluster *v1alpha1.RemoteCluster) target {
	return target{cluster.UID, ptr.Deref(cluster.Spec.KubeConfig, v1alpha1.KubeConfigSource{})}
}

// outcome is how an attempt to connect ended.
type outcome struct {
	// clusterID is empty if no cluster answered.
	clusterID types.UID
	// origin is empty unless it connected.
	origin          string
	reason, message string
}

type observation struct {
	target
	secretVersion string
	outcome
}

// reconcileStatus never calls a worker.
func (c *controller) reconcileStatus(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var cluster v1alpha1.RemoteCluster
	if err := c.shared.Get(ctx, req.NamespacedName, &cluster); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	// This list is no older than cluster, so of two that claim one worker, the later sees the earlier.
	var all v1alpha1.RemoteClusterList
	if err := c.shared.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	updated := cluster.DeepCopy()
	var connection *observation
	var token *renewal
	if t := c.trackers.Get(cluster.Name); t != nil {
		connection, token = t.latest.Load(), t.renewal.Load()
	}
	updated.Status = nextStatus(&cluster, c.replica.Name(), connection, all.Items, c.replica.HubTime())
	setTokenRenewed(updated, token, c.replica.HubTime())
	return reconcile.Result{}, remotecluster.IgnoreStale(remotecluster.PatchStatus(ctx, c.replica.Client(), &cluster, updated))
}

// nextStatus leaves Active as it is until there is an observation of the current spec, so that a
// new owner does not flap it.
func nextStatus(cluster *v1alpha1.RemoteCluster, shard string, seen *observation, all []v1alpha1.RemoteCluster, now time.Time) v1alpha1.RemoteClusterStatus {
	status := *cluster.Status.DeepCopy()
	status.Shard = shard
	active := metav1.Condition{Type: v1alpha1.RemoteClusterActive, ObservedGeneration: cluster.Generation, LastTransitionTime: metav1.NewTime(now)}
	switch {
	case seen != nil && seen.target == targetOf(cluster):
		status.ClusterID = cmp.Or(seen.clusterID, status.ClusterID)
		status.Origin = cmp.Or(seen.origin, status.Origin)
		if status.ObservedSecretVersion = ""; seen.source.RenewToken {
			status.ObservedSecretVersion = seen.secretVersion
		}
		active.Status, active.Reason, active.Message = metav1.ConditionFalse, seen.reason, seen.message
		if seen.reason == v1alpha1.ReasonConnected {
			active.Status = metav1.ConditionTrue
			if !mayActivate(cluster, seen.clusterID, all) {
				active.Status, active.Reason, active.Message = metav1.ConditionUnknown, v1alpha1.ReasonConnecting, "making sure that no other RemoteCluster serves the worker"
			}
		}
	case meta.FindStatusCondition(status.Conditions, active.Type) == nil:
		active.Status, active.Reason, active.Message = metav1.ConditionUnknown, v1alpha1.ReasonConnecting, "waiting for the worker's first answer"
	default:
		return status
	}
	meta.SetStatusCondition(&status.Conditions, active)
	return status
}
