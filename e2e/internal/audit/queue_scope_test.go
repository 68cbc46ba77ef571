package audit

import (
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/controllers/keyof"
)

func TestAThrottledAssignmentBelongsToItsWorkloadsQueue(t *testing.T) {
	var now time.Time
	write := func(name, manager, body string, code int) Request {
		now = now.Add(time.Second)
		return Request{
			Verb: "update", Resource: "queuedworkloads", Namespace: "team", Name: name,
			Query: url.Values{"fieldManager": {manager}}, Body: []byte(body), Code: code, Start: now,
		}
	}
	e := &Evidence{Requests: []Request{
		write("train", "shardfleet-namespace", `{"spec": {"clusterQueue": "batch"}}`, http.StatusOK),
		write("other", "shardfleet-namespace", `{"spec": {"clusterQueue": "urgent"}}`, http.StatusOK),
	}}

	s, err := e.scope(write("train", "shardfleet-queue", "", http.StatusTooManyRequests))
	if want := []int{keyof.Queue("batch").Partition()}; err != nil || !slices.Equal(s.partitions, want) {
		t.Errorf("got the partitions %v (%v), want %v", s.partitions, err, want)
	}
	if _, err := e.scope(write("unknown", "shardfleet-queue", "", http.StatusTooManyRequests)); err == nil {
		t.Error("a write to a Workload that was in no queue is allowed")
	}
	if _, err := e.scope(write("train", "shardfleet-queue", "", http.StatusOK)); err == nil {
		t.Error("a write that was stored is allowed without naming its queue")
	}
}
