package audit

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/shard"
)

// queueWriteScope covers the writes of the owners of ClusterQueues and Cohorts.
func (e *Evidence) queueWriteScope(r Request) (s scope, ok bool) {
	switch {
	case r.Resource == "cohorts" && r.Verb == "create":
		// The owner of any queue that is in a cohort makes it.
		var keys []shard.Key
		for queue := range e.cohortsByQueue() {
			keys = append(keys, keyof.Queue(queue))
		}
		return anyOf(keys...), true
	case r.Resource == "cohorts":
		return anyOf(keyof.Cohort(r.Name)), true
	case r.Resource == "clusterqueues", r.Resource == "queueforecasts":
		return anyOf(e.poolsOf(r.Name)...), true
	case r.Resource == "queuedworkloads" && r.Query.Get("fieldManager") == "shardfleet-queue":
		spec := specIn(r)
		if r.Code == http.StatusTooManyRequests && spec.ClusterQueue == "" {
			// A server that sheds load refuses a write before it has read the body.
			spec = e.lastSpecBefore(r)
		}
		if len(e.poolsOf(spec.ClusterQueue)) > 1 {
			// The write that moves a Workload names the pool that it goes to.
			return anyOf(keyof.Pool(spec.ClusterQueue, spec.Cohort), keyof.Pool(spec.ClusterQueue, e.lastSpecBefore(r).Cohort)), true
		}
		return anyOf(keyof.Queue(spec.ClusterQueue)), spec.ClusterQueue != ""
	}
	return scope{}, false
}

// poolsOf returns a queue's own key, and those of the cohorts that it has been in or has set out for.
func (e *Evidence) poolsOf(queue string) []shard.Key {
	return append([]shard.Key{keyof.Queue(queue)}, e.cohortsByQueue()[queue]...)
}

func (e *Evidence) cohortsByQueue() map[string][]shard.Key {
	if e.cohorts != nil {
		return e.cohorts
	}
	e.cohorts = map[string][]shard.Key{}
	for _, r := range e.Requests {
		var q v1alpha1.ClusterQueue
		if r.Resource != "clusterqueues" || json.Unmarshal(r.Body, &q) != nil {
			continue
		}
		for _, cohort := range []string{q.Spec.Cohort, q.Status.Cohort} {
			if key := keyof.Cohort(cohort); cohort != "" && !slices.Contains(e.cohorts[r.Name], key) {
				e.cohorts[r.Name] = append(e.cohorts[r.Name], key)
			}
		}
	}
	return e.cohorts
}

// lastSpecBefore returns the last spec with a ClusterQueue that was written to r's Workload before r, if any.
func (e *Evidence) lastSpecBefore(r Request) v1alpha1.QueuedWorkloadSpec {
	for _, earlier := range slices.Backward(e.Requests) {
		if earlier.Resource == r.Resource && earlier.Namespace == r.Namespace && earlier.Name == r.Name && earlier.Start.Before(r.Start) && earlier.Code < http.StatusBadRequest {
			if spec := specIn(earlier); spec.ClusterQueue != "" {
				return spec
			}
		}
	}
	return v1alpha1.QueuedWorkloadSpec{}
}

// specIn returns that of the Workload in a request's body, if there is one.
func specIn(r Request) v1alpha1.QueuedWorkloadSpec {
	var w v1alpha1.QueuedWorkload
	_ = json.Unmarshal(r.Body, &w) // It is then empty.
	return w.Spec
}

// queueReadScope covers the queues, cohorts and offers, which anyone reads, and Workloads that are selected by partition.
func queueReadScope(r Request) (s scope, ok bool) {
	switch r.Resource {
	case "clusterqueues", "localqueues", "cohorts", "workeroffers":
		return scope{}, true
	case "queuedworkloads":
		s, err := selectorScope(r.Query.Get("labelSelector"))
		return s, err == nil
	}
	return scope{}, false
}
