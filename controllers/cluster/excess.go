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

// excessMemory is how long a worker must keep within the limits before it is said to.
const excessMemory = 5 * time.Minute

// reportExcess keeps the condition WithinLimits. Its message is that of the excess which made it false,
// so a worker cannot have it written again and again.
func (s *session) reportExcess(ctx context.Context, cluster *v1alpha1.RemoteCluster, last *worker.Excess, connected time.Time) error {
	within := metav1.Condition{Type: v1alpha1.RemoteClusterWithinLimits, ObservedGeneration: cluster.Generation, LastTransitionTime: metav1.NewTime(s.replica.HubTime())}
	switch reported, recent := meta.IsStatusConditionFalse(cluster.Status.Conditions, within.Type), last != nil && time.Since(last.Time) < excessMemory; {
	case recent && !reported:
		within.Status, within.Reason, within.Message = metav1.ConditionFalse, v1alpha1.ReasonAnswerTooLarge, last.Message
	case reported && !recent && time.Since(connected) >= excessMemory:
		within.Status, within.Reason, within.Message = metav1.ConditionTrue, v1alpha1.ReasonAnswersAccepted, "no answer has been too large for five minutes"
	default:
		return nil
	}
	updated := cluster.DeepCopy()
	meta.SetStatusCondition(&updated.Status.Conditions, within)
	return remotecluster.PatchStatus(ctx, s.replica.Client(), cluster, updated)
}
