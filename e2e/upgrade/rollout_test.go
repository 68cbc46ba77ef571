package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/history"
)

const (
	delivered    = "clustertunings.shardfleet.dev"
	configKey    = "config.json"
	stableConfig = `{"burst":300}`
	canaryConfig = `{"burst":400}`
)

func tuning() *v1alpha1.ClusterTuning {
	return &v1alpha1.ClusterTuning{ObjectMeta: named("", "default")}
}

// beginRollout leaves a new config on one worker of the two.
func (f *fixture) beginRollout() {
	first := tuning()
	first.Spec.Config.Burst = 300
	f.Create(f.Hub, first)
	f.awaitRollout("Complete", stableConfig, stableConfig)
	f.Patch(f.Hub, tuning(), `{"spec": {"config": %s, "rollout": {"canary": 1}}}`, canaryConfig)
	f.awaitRollout("Canary", canaryConfig, stableConfig)
}

func (f *fixture) finishRollout() {
	f.awaitRollout("Canary", canaryConfig, stableConfig)
	f.Patch(f.Hub, tuning(), `{"spec": {"rollout": null}}`)
	f.awaitRollout("Complete", canaryConfig, canaryConfig)
}

func (f *fixture) awaitRollout(reason string, configs ...string) {
	f.t.Helper()
	fleettest.Eventually(f.t, "the rollout to be "+reason, func(ctx context.Context) error {
		for i, worker := range f.Workers {
			var configMap corev1.ConfigMap
			if err := worker.Client.Get(ctx, client.ObjectKey{Namespace: fleet.Namespace, Name: delivered}, &configMap); err != nil {
				return err
			}
			if got := configMap.Data[configKey]; got != configs[i] {
				return fmt.Errorf("%s has %s, want %s", worker.Name, got, configs[i])
			}
		}
		target := tuning()
		if err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(target), target); err != nil {
			return err
		}
		if c := meta.FindStatusCondition(target.Status.Conditions, "RolledOut"); c == nil || c.Reason != reason {
			return fmt.Errorf("its status is %+v", target.Status)
		}
		return nil
	})
}

// judgeRollout expects each worker to have had the stable config and then the new one, with no gap and no way back.
func judgeRollout(changes []history.Change) (err error) {
	had := map[string][]string{}
	for _, c := range changes {
		if configMap, ok := c.Object.(*corev1.ConfigMap); ok && configMap.Name == delivered {
			config := configMap.Data[configKey]
			if c.Gone {
				config = "nothing"
			}
			had[c.Cluster] = slices.Compact(append(had[c.Cluster], config))
		}
	}
	if len(had) == 0 {
		return errors.New("no config was delivered")
	}
	for worker, configs := range had {
		if !slices.Equal(configs, []string{stableConfig, canaryConfig}) {
			err = errors.Join(err, fmt.Errorf("%s has had %v", worker, configs))
		}
	}
	return err
}
