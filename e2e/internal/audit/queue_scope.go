package audit

import (
	"encoding/json"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/keyof"
)

// queueWriteScope covers the writes of a ClusterQueue's owner.
func queueWriteScope(r Request) (s scope, ok bool) {
	switch {
	case r.Resource == "clusterqueues":
		return anyOf(keyof.Queue(r.Name)), true
	case r.Resource == "queuedworkloads" && r.Query.Get("fieldManager") == "shardfleet-queue":
		var w v1alpha1.QueuedWorkload
		err := json.Unmarshal(r.Body, &w)
		return anyOf(keyof.Queue(w.Spec.ClusterQueue)), err == nil
	}
	return scope{}, false
}

// queueReadScope covers the queues, which everyone reads, and Workloads that are selected by partition.
func queueReadScope(r Request) (s scope, ok bool) {
	switch r.Resource {
	case "clusterqueues", "localqueues":
		return scope{}, true
	case "queuedworkloads":
		s, err := selectorScope(r.Query.Get("labelSelector"))
		return s, err == nil
	}
	return scope{}, false
}
