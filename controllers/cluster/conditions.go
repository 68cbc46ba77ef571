package cluster

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
)

// reportConditions is the [worker.Service] that keeps the conditions WithinLimits and DeletionsAccepted.
// Each keeps the message that made it false, so a worker cannot have it written again and again. A new
// connection has seen no trouble yet, so it makes either true only after a while.
func (c *controller) reportConditions(ctx context.Context, session worker.Session) {
	connected := time.Now()
	remotecluster.Poll(ctx, c.replica, c.shared, session, func(ctx context.Context, cluster *v1alpha1.RemoteCluster) error {
		age := time.Since(connected)
		next := cmp.Or(withinLimits(cluster, session.Connection, age), deletionsAccepted(cluster, session.Connection, age))
		if next == nil {
			return nil
		}
		next.ObservedGeneration, next.LastTransitionTime = cluster.Generation, metav1.NewTime(c.replica.HubTime())
		updated := cluster.DeepCopy()
		meta.SetStatusCondition(&updated.Status.Conditions, *next)
		return remotecluster.PatchStatus(ctx, c.replica.Client(), cluster, updated)
	})
}

// withinLimits returns nil unless the condition must change.
func withinLimits(cluster *v1alpha1.RemoteCluster, conn *worker.Connection, age time.Duration) *metav1.Condition {
	const name = v1alpha1.RemoteClusterWithinLimits
	last := conn.LastExcess()
	recent := last != nil && time.Since(last.Time) < excessMemory
	switch reported := meta.IsStatusConditionFalse(cluster.Status.Conditions, name); {
	case recent && !reported:
		return &metav1.Condition{Type: name, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonAnswerTooLarge, Message: last.Message}
	case !recent && reported && age >= excessMemory:
		return &metav1.Condition{Type: name, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonAnswersAccepted, Message: "no answer has been too large for five minutes"}
	}
	return nil
}

// deletionsAccepted returns nil unless the condition must change.
func deletionsAccepted(cluster *v1alpha1.RemoteCluster, conn *worker.Connection, age time.Duration) *metav1.Condition {
	const name = v1alpha1.RemoteClusterDeletionsAccepted
	refused, settled := conn.RefusedDeletion()
	switch reported := meta.IsStatusConditionFalse(cluster.Status.Conditions, name); {
	case refused != "" && !reported:
		return &metav1.Condition{Type: name, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonDeletionRefused, Message: refused}
	case refused == "" && reported && (settled || age >= worker.RefusalMemory):
		return &metav1.Condition{Type: name, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonNoneRefused, Message: "the worker no longer refuses a deletion"}
	}
	return nil
}
