package audit

import (
	"strings"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/shard"
)

// configScope reports false for a request that is not about configuration on the hub.
func (e *Evidence) configScope(r Request) (scope, bool) {
	switch {
	case r.Worker != "":
		return scope{}, false
	case !r.IsWrite() && (r.Resource == "customconfigs" || r.Resource == "configplans" || r.Resource == "clustertunings"):
		return scope{}, true
	case r.Resource == "customconfigs":
		return anyOf(keyof.Config(r.Name)), true
	}

	var keys []shard.Key
	add := func(configType string, customConfigs ...string) {
		resource, _, _ := strings.Cut(configType, ".")
		if r.Resource == resource || r.Name == configType && (r.Resource == "configplans" || r.Resource == "customresourcedefinitions") {
			for _, name := range customConfigs {
				keys = append(keys, keyof.Config(name))
			}
		}
	}
	add(v1alpha1.ClusterTuningType, v1alpha1.ClusterTuningType)
	for configType, customConfigs := range e.Configs {
		add(configType, customConfigs...)
	}
	return anyOf(keys...), len(keys) > 0
}
