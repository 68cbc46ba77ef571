package cluster

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
)

// reportRefusals keeps the condition DeletionsAccepted. A new connection knows of no refusal until
// the deletion has been tried again, so its silence counts only after a while.
func (s *session) reportRefusals(ctx context.Context, cluster *v1alpha1.RemoteCluster, conn *worker.Connection, connected time.Time) error {
	accepted := metav1.Condition{Type: v1alpha1.RemoteClusterDeletionsAccepted, ObservedGeneration: cluster.Generation, LastTransitionTime: metav1.NewTime(s.replica.HubTime())}
	refused, settled := conn.RefusedDeletion()
	switch reported := meta.IsStatusConditionFalse(cluster.Status.Conditions, accepted.Type); {
	case refused != "" && !reported:
		accepted.Status, accepted.Reason, accepted.Message = metav1.ConditionFalse, v1alpha1.ReasonDeletionRefused, refused
	case refused == "" && reported && (settled || time.Since(connected) >= worker.RefusalMemory):
		accepted.Status, accepted.Reason, accepted.Message = metav1.ConditionTrue, v1alpha1.ReasonNoneRefused, "the worker no longer refuses a deletion"
	default:
		return nil
	}
	updated := cluster.DeepCopy()
	meta.SetStatusCondition(&updated.Status.Conditions, accepted)
	return remotecluster.PatchStatus(ctx, s.replica.Client(), cluster, updated)
}
