package audit

import (
	"cmp"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/catalog"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// dispatchScope covers what a worker's owner asks of the hub: a Job or Workload that was placed on that
// worker or holds room there, by its name, and the worker's offer. Any replica may list and watch offers.
func (e *Evidence) dispatchScope(r Request) (s scope, ok bool) {
	if r.Worker == "" && r.Resource == "workeroffers" {
		if r.Verb == "list" || r.Verb == "watch" {
			return scope{}, true
		}
		return anyOf(keyof.Cluster(r.Name)), true
	}
	if r.Worker != "" || r.Resource != "queuedworkloads" && jobKindOf(r) == nil {
		return scope{}, false
	}
	keys := e.placements()[types.NamespacedName{Namespace: r.Namespace, Name: r.Name}]
	if r.IsWrite() {
		return anyOf(keys...), len(keys) > 0 && r.Query.Get("fieldManager") == "shardfleet-cluster"
	}
	// The owners of its namespace and its queue may read it by name as well.
	keys = append(slices.Clip(keys), e.queues[types.NamespacedName{Namespace: r.Namespace, Name: r.Name}]...)
	return anyOf(append(keys, shard.NamespaceKey(r.Namespace))...), len(keys) > 0
}

// placements returns, for Workloads and their Jobs, the workers that a queue's owner has ever chosen.
func (e *Evidence) placements() map[types.NamespacedName][]shard.Key {
	if e.workers != nil {
		return e.workers
	}
	e.workers, e.queues = map[types.NamespacedName][]shard.Key{}, map[types.NamespacedName][]shard.Key{}
	for _, r := range e.Requests {
		var w v1alpha1.QueuedWorkload
		if r.Resource != "queuedworkloads" || r.Query.Get("fieldManager") != "shardfleet-queue" || json.Unmarshal(r.Body, &w) != nil {
			continue
		}
		if worker := cmp.Or(workload.Cluster(&w), workload.HeldCluster(&w)); worker != "" {
			own, job := types.NamespacedName{Namespace: r.Namespace, Name: r.Name}, types.NamespacedName{Namespace: r.Namespace, Name: w.Spec.Job.Name}
			e.queues[own] = append(e.queues[own], keyof.Pool(w.Spec.ClusterQueue, w.Spec.Cohort))
			e.workers[own] = append(e.workers[own], keyof.Cluster(worker))
			e.workers[job] = append(e.workers[job], keyof.Cluster(worker))
		}
	}
	return e.workers
}

// jobKindOf is nil unless r is for a built-in kind of job.
func jobKindOf(r Request) *jobkind.Kind {
	if i := slices.IndexFunc(catalog.BuiltIn, func(kind *jobkind.Kind) bool { return kind.Resource == r.Resource }); i >= 0 {
		return catalog.BuiltIn[i]
	}
	return nil
}
