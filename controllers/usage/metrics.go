package usage

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/usage/internal/tally"
)

var (
	bySlot = []string{"queue", "flavor", "resource"}

	ownSeconds = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "shardfleet_usage_own_seconds_total",
		Help: "What Jobs have held within their queue's quota, in base units times seconds. It rises with each count of a namespace.",
	}, bySlot)
	borrowedSeconds = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "shardfleet_usage_borrowed_seconds_total",
		Help: "What Jobs have held beyond their queue's quota, in base units times seconds.",
	}, bySlot)
	lostSeconds = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "shardfleet_usage_lost_seconds_total",
		Help: "The part of own and borrowed use that went to attempts which were evicted, in base units times seconds.",
	}, bySlot)
	failures = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "shardfleet_usage_failed_counts_total",
		Help: "Counts of a namespace's use that failed. Each is retried, and misses nothing.",
	})
)

func record(slot tally.Slot, use tally.Use) {
	for counter, hours := range map[*prometheus.CounterVec]v1alpha1.Hours{ownSeconds: use.Own, borrowedSeconds: use.Borrowed, lostSeconds: use.Lost} {
		counter.WithLabelValues(slot.Queue, slot.Flavor, string(slot.Resource)).Add(max(0, float64(hours)*time.Hour.Seconds()))
	}
}

// startCounters lets rate see the first use of each of a queue's slots.
func startCounters(queue *v1alpha1.ClusterQueue) {
	for _, flavor := range queue.Spec.Flavors {
		for name := range flavor.Quota {
			record(tally.Slot{Queue: queue.Name, Flavor: flavor.Name, Resource: name}, tally.Use{})
		}
	}
}

func dropCounters(queue string) {
	for _, counter := range []*prometheus.CounterVec{ownSeconds, borrowedSeconds, lostSeconds} {
		counter.DeletePartialMatch(prometheus.Labels{"queue": queue})
	}
}
