package audit

import (
	"slices"

	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/shard"
)

// dependencyScope covers what a worker's owner reads on the hub for a Job: single objects of a namespace that
// has had a Job placed on that worker, and the selectors of all Services.
func (e *Evidence) dependencyScope(r Request) (s scope, ok bool) {
	switch {
	case r.Worker != "" || r.IsWrite() || r.Namespace == fleet.Namespace:
		return scope{}, false
	case r.Resource == "services" && r.Namespace == "":
		return scope{}, true
	case r.Verb != "get" || !slices.Contains([]string{"configmaps", "secrets", "serviceaccounts", "services"}, r.Resource):
		return scope{}, false
	}
	var keys []shard.Key
	for name, workers := range e.placements() {
		if name.Namespace == r.Namespace {
			keys = append(keys, workers...)
		}
	}
	return anyOf(keys...), len(keys) > 0
}
