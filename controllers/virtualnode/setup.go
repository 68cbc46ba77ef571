package virtualnode

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
	"github.com/shardfleet/shardfleet/controllers/internal/workloadcache"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=remoteclusters,verbs=list;watch
// +kubebuilder:rbac:groups=shardfleet.dev,resources=remoteclusters/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=nodes/status,verbs=patch
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=kube-node-lease,resources=leases,verbs=create;patch

// writers is how many workers each reconciler serves at once, as after a takeover.
const writers = 4

// Setup adds the controller to mgr, for the RemoteClusters in replica's shard. It makes no request.
func Setup(mgr manager.Manager, replica *shard.Replica, workers worker.Connections, opts Options) error {
	opts, err := opts.complete()
	if err != nil {
		return fmt.Errorf("invalid options for virtual nodes: %w", err)
	}
	summaries := &summarizer{replica: replica, shared: mgr.GetCache(), interval: opts.SummaryInterval}
	workers.Subscribe(summaries.serve)

	workloads, err := workloadcache.ByCluster(replica)
	if err != nil {
		return err
	}
	nodes := &publisher{replica: replica, shared: mgr.GetCache(), workloads: workloads}
	leases := &heartbeat{replica: replica, interval: opts.RenewInterval, nodeChanged: nodes.trigger.Enqueue}
	_, err = shard.ForEach(replica, &v1alpha1.RemoteCluster{}, shard.Task{
		Key: keyof.ClusterRequest,
		Select: func(_ context.Context, obj client.Object) (bool, error) {
			remote, ok := obj.(*v1alpha1.RemoteCluster)
			return ok && wantsNode(remote), nil
		},
		Run: leases.run,
	})

	add := func(name string, trigger *remotecluster.Trigger, reconciler reconcile.Reconciler) error {
		return builder.ControllerManagedBy(mgr).
			Named(name).
			WithOptions(controller.Options{MaxConcurrentReconciles: writers}).
			WatchesRawSource(replica.Source(&v1alpha1.RemoteCluster{}, keyof.ClusterRequest)).
			WatchesRawSource(trigger).
			Complete(replica.Reconciler(keyof.ClusterRequest, reconciler))
	}
	return errors.Join(err, add("nodesummary", &summaries.trigger, summaries), add("virtualnode", &nodes.trigger, nodes))
}
