package dispatch

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// maxNamed is how many Jobs the Drained condition names.
const maxNamed = 3

func (c *controller) setupDrain(mgr manager.Manager) error {
	request := func(w *v1alpha1.QueuedWorkload) reconcile.Request {
		return control.Request(workload.Cluster(w))
	}
	return builder.ControllerManagedBy(mgr).
		Named("drain").
		WatchesRawSource(c.replica.Source(&v1alpha1.RemoteCluster{}, keyof.ClusterRequest)).
		WatchesRawSource(c.workloads.Source(handler.TypedFuncs[*v1alpha1.QueuedWorkload, reconcile.Request]{
			CreateFunc: func(_ context.Context, e event.TypedCreateEvent[*v1alpha1.QueuedWorkload], q control.Queue) {
				q.Add(request(e.Object))
			},
			UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[*v1alpha1.QueuedWorkload], q control.Queue) {
				if workload.Cluster(e.ObjectOld) != workload.Cluster(e.ObjectNew) {
					q.Add(request(e.ObjectOld))
					q.Add(request(e.ObjectNew))
				}
			},
			DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[*v1alpha1.QueuedWorkload], q control.Queue) {
				q.AddAfter(request(e.Object), drainDelay)
			},
		})).
		Complete(c.replica.Reconciler(keyof.ClusterRequest, reconcile.Func(c.reconcileFinalizer)))
}

// reconcileFinalizer holds a RemoteCluster from its first Job until, once deleted, it has none,
// and their dependencies have been collected.
func (c *controller) reconcileFinalizer(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var cluster v1alpha1.RemoteCluster
	if err := c.shared.Get(ctx, req.NamespacedName, &cluster); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	deleted := cluster.DeletionTimestamp != nil
	if deleted != controllerutil.ContainsFinalizer(&cluster, v1alpha1.JobsFinalizer) {
		return reconcile.Result{}, nil
	}
	placed, _, err := c.workloads.Snapshot(ctx, keyof.Cluster(cluster.Name))
	if err != nil {
		return reconcile.Result{}, err
	}
	placed = slices.DeleteFunc(placed, func(w *v1alpha1.QueuedWorkload) bool { return w.Status.Assignment == nil }) // Holds leave nothing there.

	updated, patch := cluster.DeepCopy(), client.MergeFromWithOptions(&cluster, client.MergeFromWithOptimisticLock{})
	switch {
	case !deleted && len(placed) > 0:
		controllerutil.AddFinalizer(updated, v1alpha1.JobsFinalizer)
		if !cluster.Restored() {
			metav1.SetMetaDataAnnotation(&updated.ObjectMeta, v1alpha1.SurveyedAnnotation, string(cluster.UID))
		}
		err = c.hub.Patch(ctx, updated, patch)
	case deleted && len(placed) == 0 && awaitsSweep(&cluster, c.replica.HubTime()) && !c.dependencies.Swept(cluster.Name):
		meta.SetStatusCondition(&updated.Status.Conditions, collecting(&cluster, c.replica.HubTime()))
		if err := remotecluster.IgnoreStale(remotecluster.PatchStatus(ctx, c.hub, &cluster, updated)); err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{RequeueAfter: drainDelay}, nil
	case deleted && len(placed) == 0:
		controllerutil.RemoveFinalizer(updated, v1alpha1.JobsFinalizer)
		err = c.hub.Patch(ctx, updated, patch)
	case deleted:
		meta.SetStatusCondition(&updated.Status.Conditions, notDrained(&cluster, placed, c.replica.HubTime()))
		err = remotecluster.PatchStatus(ctx, c.hub, &cluster, updated)
	}
	return reconcile.Result{}, remotecluster.IgnoreStale(err)
}

// awaitsSweep reports whether a deleted RemoteCluster without Jobs may still wait for its worker's last sweep.
func awaitsSweep(cluster *v1alpha1.RemoteCluster, now time.Time) bool {
	w, drained := describe(cluster), meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.RemoteClusterDrained)
	late := drained != nil && drained.Status == metav1.ConditionTrue && now.Sub(drained.LastTransitionTime.Time) >= sweepPatience
	return !w.Lost() && !w.Abandoned() && !late
}

// collecting keeps, through handovers, the time at which that wait began.
func collecting(cluster *v1alpha1.RemoteCluster, now time.Time) metav1.Condition {
	return metav1.Condition{
		Type: v1alpha1.RemoteClusterDrained, Status: metav1.ConditionTrue, ObservedGeneration: cluster.Generation, LastTransitionTime: metav1.NewTime(now),
		Reason: v1alpha1.ReasonCollecting, Message: "deleting what followed Jobs to the worker",
	}
}

// notDrained says what blocks the deletion of a RemoteCluster, and what would end the wait.
func notDrained(cluster *v1alpha1.RemoteCluster, placed []*v1alpha1.QueuedWorkload, now time.Time) metav1.Condition {
	names := make([]string, len(placed))
	for i, w := range placed {
		names[i] = w.Namespace + "/" + w.Spec.Job.Name
	}
	slices.Sort(names)
	jobs := events.Few(names, maxNamed)

	c := metav1.Condition{Type: v1alpha1.RemoteClusterDrained, Status: metav1.ConditionFalse, ObservedGeneration: cluster.Generation, LastTransitionTime: metav1.NewTime(now)}
	switch w := describe(cluster); {
	case w.Lost() && !w.Abandoned():
		c.Reason, c.Message = v1alpha1.ReasonWorkerLost, "the worker cannot be reached, and has "+jobs+"; set deletionPolicy to Orphan to give them up"
	case w.Leaving == v1alpha1.DeletionWait:
		c.Reason, c.Message = v1alpha1.ReasonJobsRunning, "waiting for "+jobs+" to finish; set deletionPolicy to Evict to requeue them"
	default:
		c.Reason, c.Message = v1alpha1.ReasonJobsLeaving, "waiting for "+jobs+" to leave the worker"
	}
	return c
}
