// Package brake keeps a worker's unclaimed copies from collection when the hub may have lost its records,
// as after a restore from a backup, and lists them on the RemoteCluster so that their Jobs can adopt them.
package brake

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/collect"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
	"github.com/shardfleet/shardfleet/shard"
)

var braked = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "shardfleet_worker_collection_braked",
	Help: "Whether the brake keeps Jobs on the worker that the hub has no record of.",
}, []string{"cluster"})

type controller struct {
	replica    *shard.Replica
	collection *collect.Controller
}

// Setup subscribes the brake to the workers. cache holds every RemoteCluster.
func Setup(replica *shard.Replica, workers worker.Connections, cache client.Reader, collection *collect.Controller) {
	c := controller{replica, collection}
	workers.Subscribe(func(ctx context.Context, session worker.Session) {
		connected := time.Now()
		remotecluster.Poll(ctx, replica, cache, session, func(ctx context.Context, cluster *v1alpha1.RemoteCluster) error {
			return c.apply(ctx, cluster, connected)
		})
	})
	workers.OnLeave(func(name string) { braked.DeleteLabelValues(name) })
}

// apply decides on the unclaimed copies of all kinds together.
func (c controller) apply(ctx context.Context, cluster *v1alpha1.RemoteCluster, connected time.Time) error {
	if gauge := braked.WithLabelValues(cluster.Name); meta.IsStatusConditionFalse(cluster.Status.Conditions, v1alpha1.RemoteClusterCollecting) {
		gauge.Set(1)
	} else {
		gauge.Set(0)
	}
	unclaimed, complete := c.collection.Survey(cluster.Name)
	if !complete {
		return nil
	}
	d := decide(state{Cluster: cluster, Unclaimed: unclaimed, Connected: connected, Now: time.Now(), HubTime: c.replica.HubTime()})
	updated := cluster.DeepCopy()
	updated.Status = d.Status
	if err := remotecluster.PatchStatus(ctx, c.replica.Client(), cluster, updated); err != nil {
		return err
	}
	if incident := updated.Status.Collection.Incident; incident != cluster.Status.Collection.Incident {
		log.FromContext(ctx).Info("The brake on collection changed", "incident", incident, "unclaimed", len(unclaimed))
	}
	for _, u := range d.Condemned {
		c.collection.Condemn(cluster.Name, u)
	}
	if !updated.Restored() {
		return nil
	}
	// This lets the queues go on, so it comes after the list that tells them which Jobs run here.
	surveyed := updated.DeepCopy()
	surveyed.Annotations[v1alpha1.SurveyedAnnotation] = string(cluster.UID)
	return c.replica.Client().Patch(ctx, surveyed, client.MergeFromWithOptions(updated, client.MergeFromWithOptimisticLock{}))
}
