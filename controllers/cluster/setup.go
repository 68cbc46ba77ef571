package cluster

import (
	"fmt"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
	"github.com/shardfleet/shardfleet/controllers/internal/syncmap"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=remoteclusters,verbs=list;watch
// +kubebuilder:rbac:groups=shardfleet.dev,resources=remoteclusters/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=namespaces,resourceNames=kube-system,verbs=get
// +kubebuilder:rbac:groups="",namespace=shardfleet-system,resources=secrets,verbs=get;list;watch;update

// statusWriters is how many statuses are written at once, as after a takeover.
const statusWriters = 4

// workerWeight stands for a connection, its watches and its probes, when the fleet is balanced.
const workerWeight = 100

type controller struct {
	opts      Options
	replica   *shard.Replica
	userAgent string
	services  []worker.Service
	onLeave   []func(name string)
	// shared holds every RemoteCluster, and is read for nothing else.
	shared client.Reader
	hubID  atomic.Pointer[types.UID]

	trackers syncmap.Map[string, *tracker]
	statuses remotecluster.Trigger
}

// Setup adds the controller to mgr, for the RemoteClusters in replica's shard. It makes no request.
func Setup(mgr manager.Manager, replica *shard.Replica, opts Options) (worker.Connections, error) {
	opts, err := opts.complete()
	if err != nil {
		return nil, fmt.Errorf("invalid options for workers: %w", err)
	}
	c := &controller{opts: opts, replica: replica, userAgent: mgr.GetConfig().UserAgent, shared: mgr.GetCache()}
	c.Subscribe(c.reportConditions)
	c.OnLeave(deleteMetrics)
	if _, err := shard.ForEach(replica, &v1alpha1.RemoteCluster{}, shard.Task{Key: keyof.ClusterRequest, Run: c.track, Weight: workerWeight}); err != nil {
		return nil, err
	}
	return c, builder.ControllerManagedBy(mgr).
		Named("remotecluster").
		WithOptions(runtimecontroller.Options{MaxConcurrentReconciles: statusWriters}).
		WatchesRawSource(replica.Source(&v1alpha1.RemoteCluster{}, keyof.ClusterRequest)).
		WatchesRawSource(&c.statuses).
		Watches(&v1alpha1.RemoteCluster{}, control.OnChange(c.wakeTrackers)).
		Complete(replica.Reconciler(keyof.ClusterRequest, reconcile.Func(c.reconcileStatus)))
}

func (c *controller) Subscribe(services ...worker.Service) {
	c.services = append(c.services, services...)
}

func (c *controller) OnLeave(forget func(name string)) { c.onLeave = append(c.onLeave, forget) }

// wakeTrackers passes on changes to any RemoteCluster, whichever replica owns it: to its own
// tracker, and to those that reached the same worker.
func (c *controller) wakeTrackers(before, after client.Object, statuses control.Queue) {
	for _, obj := range []client.Object{before, after} {
		cluster, ok := obj.(*v1alpha1.RemoteCluster)
		if !ok {
			continue
		}
		for name, t := range c.trackers.All() {
			if name == cluster.Name {
				t.specChanged.Raise()
			} else if id := t.reached.Load(); id != nil && *id == cluster.Status.ClusterID {
				t.duplicatesChanged.Raise()
				statuses.Add(control.Request(name))
			}
		}
	}
}
