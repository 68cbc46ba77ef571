package cluster

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/internal/renew"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// renewal is the state of one target's token.
type renewal struct {
	target
	renew.State
}

// renew renews the token until ctx ends, which must permit fenced writes.
func (t *tracker) renew(ctx context.Context, target target, secretChanged notify.Signal) {
	defer deleteRenewalMetrics(t.key.Name)
	defer t.renewal.Store(nil)

	var cluster v1alpha1.RemoteCluster
	if t.shared.Get(ctx, client.ObjectKey{Name: t.key.Name}, &cluster) != nil {
		return // It is gone.
	}
	renew.Run(ctx, renew.Options{
		Hub:        t.replica.Client(),
		HubTime:    t.replica.HubTime,
		Secret:     client.ObjectKey{Namespace: t.replica.Namespace(), Name: target.source.SecretName},
		Changed:    secretChanged,
		Policy:     t.opts.KubeConfig,
		Connection: t.connectionOptions(),
		Lifetime:   t.opts.TokenLifetime,
		MaxAge:     t.opts.TokenMaxAge,
		Backoff:    newBackoff(),
		Proven:     meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.RemoteClusterTokenRenewed),
		Report: func(state renew.State) {
			before := t.renewal.Swap(&renewal{target, state})
			if state.Failure != nil && (before == nil || before.Failure == nil || *before.Failure != *state.Failure) {
				log.FromContext(ctx).Error(state.Failure, "Cannot renew the worker's token", "reason", state.Failure.Reason)
			}
			setRenewal(t.key.Name, state)
			t.statuses.Enqueue(t.key.Name)
		},
	})
}

// setTokenRenewed leaves the condition as it is until the owner has looked at the current spec's token.
func setTokenRenewed(cluster *v1alpha1.RemoteCluster, seen *renewal, now time.Time) {
	if !targetOf(cluster).source.RenewToken {
		meta.RemoveStatusCondition(&cluster.Status.Conditions, v1alpha1.RemoteClusterTokenRenewed)
		return
	}
	if seen == nil || seen.target != targetOf(cluster) {
		return
	}
	expiry := "the token is valid until " + seen.Expires.Format(time.RFC3339)
	condition := metav1.Condition{
		Type: v1alpha1.RemoteClusterTokenRenewed, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonRenewed, Message: expiry,
		ObservedGeneration: cluster.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	if seen.Failure != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, seen.Failure.Reason, seen.Failure.Message
		if !seen.Expires.IsZero() {
			condition.Message += "; " + expiry
		}
	}
	meta.SetStatusCondition(&cluster.Status.Conditions, condition)
}
