package audit

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
)

// queueWriteScope covers the writes of a ClusterQueue's owner.
func (e *Evidence) queueWriteScope(r Request) (s scope, ok bool) {
	switch {
	case r.Resource == "clusterqueues":
		return anyOf(keyof.Queue(r.Name)), true
	case r.Resource == "queuedworkloads" && r.Query.Get("fieldManager") == "shardfleet-queue":
		queue := queueIn(r)
		if r.Code == http.StatusTooManyRequests {
			// A server that sheds load refuses a write before it has read the body.
			queue = cmp.Or(queue, e.lastQueueBefore(r))
		}
		return anyOf(keyof.Queue(queue)), queue != ""
	}
	return scope{}, false
}

// lastQueueBefore returns the ClusterQueue that r's Workload last had, if any.
func (e *Evidence) lastQueueBefore(r Request) string {
	for _, earlier := range slices.Backward(e.Requests) {
		if earlier.Resource == r.Resource && earlier.Namespace == r.Namespace && earlier.Name == r.Name && !earlier.Start.After(r.Start) {
			if queue := queueIn(earlier); queue != "" {
				return queue
			}
		}
	}
	return ""
}

// queueIn returns the ClusterQueue of the Workload in a request's body, if there is one.
func queueIn(r Request) string {
	var w v1alpha1.QueuedWorkload
	if json.Unmarshal(r.Body, &w) != nil {
		return ""
	}
	return w.Spec.ClusterQueue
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
