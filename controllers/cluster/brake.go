package cluster

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/internal/collect"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
)

// applyBrake decides on the unclaimed copies of all kinds together.
func (s *session) applyBrake(ctx context.Context, cluster *v1alpha1.RemoteCluster, all collectors, connected time.Time) error {
	braked.WithLabelValues(s.key.Name).Set(oneIf(meta.IsStatusConditionFalse(cluster.Status.Conditions, v1alpha1.RemoteClusterCollecting)))

	state := collect.Worker{Cluster: cluster, Connected: connected, Now: time.Now(), HubTime: s.replica.HubTime()}
	for _, collector := range all {
		found, complete := collector.Survey()
		if !complete {
			return nil
		}
		state.Unclaimed = append(state.Unclaimed, found...)
	}
	decision := collect.Decide(state)
	if !equality.Semantic.DeepEqual(cluster.Status, decision.Status) {
		updated := cluster.DeepCopy()
		updated.Status = decision.Status
		if err := remotecluster.PatchStatus(ctx, s.replica.Client(), cluster, updated); err != nil {
			return err
		}
		if incident := updated.Status.Collection.Incident; incident != cluster.Status.Collection.Incident {
			log.FromContext(ctx).Info("The brake on collection changed", "incident", incident, "unclaimed", len(state.Unclaimed))
		}
		cluster = updated
	}
	for _, u := range decision.Condemned {
		for _, collector := range all {
			collector.Condemn(u)
		}
	}
	if !cluster.Restored() {
		return nil
	}
	// This lets the queues go on, so it comes after the list that tells them which Jobs run here.
	surveyed := cluster.DeepCopy()
	surveyed.Annotations[v1alpha1.SurveyedAnnotation] = string(cluster.UID)
	return s.replica.Client().Patch(ctx, surveyed, client.MergeFromWithOptions(cluster, client.MergeFromWithOptimisticLock{}))
}
