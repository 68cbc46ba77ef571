package config

import (
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/config/internal/deliver"
	"github.com/shardfleet/shardfleet/controllers/config/internal/register"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=customconfigs,verbs=list;watch;create;patch
// +kubebuilder:rbac:groups=shardfleet.dev,resources=customconfigs/status,verbs=update
// +kubebuilder:rbac:groups=shardfleet.dev,resources=configplans,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=shardfleet.dev,resources=clustertunings,verbs=list;watch
// +kubebuilder:rbac:groups=shardfleet.dev,resources=clustertunings/status,verbs=patch
// +kubebuilder:rbac:groups=shardfleet.dev,resources=remoteclusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=shardfleet.dev,resources=remoteclusters/status,verbs=patch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list;watch

// Setup adds the controller to mgr, for the CustomConfigs and the workers in replica's shard. It
// makes no request.
func Setup(mgr manager.Manager, replica *shard.Replica, workers worker.Connections, opts Options) error {
	opts, err := opts.complete()
	if err != nil {
		return fmt.Errorf("invalid options for configuration: %w", err)
	}
	kinds, err := register.NewKinds(replica.Fence(mgr.GetConfig()))
	if err != nil {
		return err
	}
	types := &register.Controller{Replica: replica, Cache: mgr.GetCache(), Kinds: kinds, Groups: opts.Groups, DryRun: opts.DryRun}
	if _, err := shard.ForEach(replica, &v1alpha1.CustomConfig{}, shard.Task{Key: keyof.ConfigRequest, Run: types.Run}); err != nil {
		return err
	}
	delivery := &deliver.Service{Replica: replica, Cache: mgr.GetCache(), Namespace: opts.Namespace}
	workers.Subscribe(delivery.Deliver, delivery.Tune)

	// Types and workers have loops of their own. These handlers wake them, and enqueue nothing.
	return builder.ControllerManagedBy(mgr).
		Named("config").
		Watches(&v1alpha1.CustomConfig{}, control.OnChange(func(_, _ client.Object, _ control.Queue) { types.Changes.WakeAll() })).
		Watches(&v1alpha1.ConfigPlan{}, control.OnChange(func(_, _ client.Object, _ control.Queue) {
			types.Changes.WakeAll()
			delivery.Changes.WakeAll()
		})).
		Watches(&v1alpha1.RemoteCluster{}, control.OnChange(func(before, after client.Object, _ control.Queue) {
			if affectsConfig(before, after) {
				types.Changes.WakeAll()
				delivery.Changes.Wake(after.GetName())
			}
		})).
		WatchesRawSource(replica.Source(&v1alpha1.ClusterTuning{}, tuningKey)).
		WatchesRawSource(replica.Source(&v1alpha1.CustomConfig{}, tuningKey)).
		Complete(replica.Reconciler(tuningKey, tuningInstaller{mgr.GetCache(), replica.Client()}))
}

func affectsConfig(before, after client.Object) bool {
	a, okA := before.(*v1alpha1.RemoteCluster)
	b, okB := after.(*v1alpha1.RemoteCluster)
	return !okA || !okB || a.UID != b.UID || !maps.Equal(a.Labels, b.Labels) || !slices.Equal(a.Status.Configs, b.Status.Configs)
}
