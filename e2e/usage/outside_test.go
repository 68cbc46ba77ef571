package usage

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
)

// hours is of GPUs.
type hours struct {
	Total, Borrowed, Lost float64
	// gpus is how many the attempts began with, in all.
	gpus float64
}

// attempt is a Workload that holds GPUs.
type attempt struct {
	namespace, queue string
	gpus, hours      float64
	reclaimed        bool
}

// countFromOutside replays the writes of Workloads that the hub accepted, at the times when it received them. It
// reads no time that the fleet wrote. It returns the hours by namespace.
func countFromOutside(t *testing.T, evidence *audit.Evidence) map[string]hours {
	t.Helper()
	writes := slices.DeleteFunc(slices.Clone(evidence.Requests), func(r audit.Request) bool {
		return r.Resource != "queuedworkloads" || r.Verb != "update" || r.Code != http.StatusOK
	})

	sums, running := map[string]hours{}, map[types.UID]*attempt{}
	var last time.Time
	for _, r := range writes {
		held := map[string]float64{}
		for _, a := range running {
			held[a.queue] += a.gpus
		}
		for _, a := range running {
			used, sum := a.gpus*r.Start.Sub(last).Hours(), sums[a.namespace]
			a.hours += used
			sum.Total += used
			sum.Borrowed += used * max(0, 1-float64(quotas[a.queue])/held[a.queue])
			sums[a.namespace] = sum
		}
		last = r.Start

		var w v1alpha1.QueuedWorkload
		must(t, json.Unmarshal(r.Body, &w))
		a, given := running[w.UID], w.Status.Assignment
		if given != nil && w.Status.Outcome == nil && (given.Cluster == nil || given.CopyUID != "") {
			gpus := given.PodSets[0].Usage.Name(gpu, "").AsApproximateFloat64()
			if sum := sums[w.Namespace]; a == nil {
				sum.gpus += gpus
				a, sums[w.Namespace] = &attempt{namespace: w.Namespace, queue: w.Spec.ClusterQueue}, sum
			}
			a.gpus = gpus
			a.reclaimed = given.Eviction != nil && given.Eviction.Reason == v1alpha1.EvictionReclaimed
			running[w.UID] = a
		} else if delete(running, w.UID); a != nil && a.reclaimed {
			sum := sums[a.namespace]
			sum.Lost += a.hours
			sums[a.namespace] = sum
		}
	}
	if len(running) > 0 {
		t.Fatalf("by the audit log, %d Jobs still run", len(running))
	}
	return sums
}
