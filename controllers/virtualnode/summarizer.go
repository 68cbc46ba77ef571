package virtualnode

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
	"github.com/shardfleet/shardfleet/controllers/internal/syncmap"
	"github.com/shardfleet/shardfleet/controllers/virtualnode/internal/summary"
	"github.com/shardfleet/shardfleet/shard"
)

// summarizer keeps status.summary and the Summarized condition.
type summarizer struct {
	replica  *shard.Replica
	shared   client.Reader
	interval time.Duration
	trigger  remotecluster.Trigger
	// surveys has the latest of each connected worker, by its RemoteCluster's name.
	surveys syncmap.Map[string, *survey]
}

// survey is what one connection learnt of a worker's Nodes: a summary, or why there is none.
type survey struct {
	cluster types.UID
	summary *v1alpha1.NodeSummary
	failure *worker.Error
}

// serve runs on each connection to a worker, and leaves the writing to Reconcile.
func (s *summarizer) serve(ctx context.Context, session worker.Session) {
	summary.Follow(ctx, session.Nodes, s.interval, func(nodes *v1alpha1.NodeSummary, failure *worker.Error) {
		s.surveys.Store(session.Name, &survey{session.UID, nodes, failure})
		s.trigger.Enqueue(session.Name)
	})
	s.surveys.Delete(session.Name)
}

// Reconcile never calls a worker. Without a survey it leaves the status alone, so that neither a
// handover nor a reconnection disturbs placement.
func (s *summarizer) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var cluster v1alpha1.RemoteCluster
	if err := s.shared.Get(ctx, req.NamespacedName, &cluster); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	latest := s.surveys.Get(req.Name)
	if latest == nil || latest.cluster != cluster.UID {
		return reconcile.Result{}, nil
	}
	err := remotecluster.PatchStatus(ctx, s.replica.Client(), &cluster, withSurvey(&cluster, latest, s.replica.HubTime()))
	return reconcile.Result{}, remotecluster.IgnoreStale(err)
}

// withSurvey returns a copy of cluster whose status reports the survey.
func withSurvey(cluster *v1alpha1.RemoteCluster, latest *survey, now time.Time) *v1alpha1.RemoteCluster {
	cluster = cluster.DeepCopy()
	summarized := metav1.Condition{Type: v1alpha1.RemoteClusterSummarized, ObservedGeneration: cluster.Generation, LastTransitionTime: metav1.NewTime(now)}
	if failure := latest.failure; failure == nil {
		cluster.Status.Summary = latest.summary.DeepCopy()
		summarized.Status, summarized.Reason, summarized.Message = metav1.ConditionTrue, v1alpha1.ReasonNodesListed, "watching the worker's Nodes"
	} else {
		summarized.Status, summarized.Reason, summarized.Message = metav1.ConditionFalse, failure.Reason, failure.Message
		if failure.Reason == v1alpha1.ReasonPermissionDenied {
			// This may last for good, and an old summary would go on turning Jobs away.
			cluster.Status.Summary = nil
			summarized.Message = fmt.Sprintf("%s. Until then, Jobs are placed there whatever their size", failure.Message)
		}
	}
	meta.SetStatusCondition(&cluster.Status.Conditions, summarized)
	return cluster
}
