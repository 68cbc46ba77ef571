package config

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/shard"
)

func tuningKey(reconcile.Request) shard.Key {
	return keyof.Config(v1alpha1.ClusterTuningType)
}

// tuningInstaller creates a CustomConfig for ClusterTuning when one is needed and the operator has
// made none. A manifest could not hold it, as it must come after its CRD is served.
type tuningInstaller struct {
	shared client.Reader
	hub    client.Client
}

func (r tuningInstaller) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	for _, from := range []client.Reader{r.shared, r.hub} {
		if needed, err := tuningUnregistered(ctx, from); !needed {
			return reconcile.Result{}, err
		}
	}
	err := r.hub.Create(ctx, &v1alpha1.CustomConfig{
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.ClusterTuningType},
		Spec: v1alpha1.CustomConfigSpec{
			TargetType:          v1alpha1.TargetType{Group: v1alpha1.GroupVersion.Group, Version: v1alpha1.GroupVersion.Version, Resource: "clustertunings"},
			AllowedSelectorKeys: []v1alpha1.PrioritySelectorKeys{{Keys: []string{"region", corev1.LabelTopologyRegion}}},
		},
	})
	if err != nil {
		err = fmt.Errorf("registering ClusterTuning: %w", err)
	}
	return reconcile.Result{}, err
}

func tuningUnregistered(ctx context.Context, from client.Reader) (bool, error) {
	var configs v1alpha1.CustomConfigList
	if err := from.List(ctx, &configs); err != nil {
		return false, err
	}
	if slices.ContainsFunc(configs.Items, func(c v1alpha1.CustomConfig) bool { return c.Spec.TargetType.Name() == v1alpha1.ClusterTuningType }) {
		return false, nil
	}
	var tunings v1alpha1.ClusterTuningList
	err := from.List(ctx, &tunings, client.Limit(1))
	return len(tunings.Items) > 0, err
}
