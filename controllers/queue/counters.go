package queue

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/internal/assign"
)

// counters counts the events of a pool's queues. It lives in the pool's memory, and so goes when the pool moves.
type counters struct {
	mu      sync.Mutex // guards byQueue
	byQueue map[string]*queueCounters
}

type queueCounters struct {
	wait                prometheus.Histogram
	assignments         prometheus.Counter
	evictions, reclaims *prometheus.CounterVec
}

func (c *counters) of(queue string) *queueCounters {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byQueue == nil {
		c.byQueue = map[string]*queueCounters{}
	}
	if c.byQueue[queue] == nil {
		c.byQueue[queue] = newQueueCounters(queue)
	}
	return c.byQueue[queue]
}

func newQueueCounters(queue string) *queueCounters {
	t := &queueCounters{
		wait: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:        "shardfleet_queue_wait_seconds",
			Help:        "Time from a Job's creation, which is known to the second, to its first assignment.",
			Buckets:     []float64{1, 2, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600},
			ConstLabels: prometheus.Labels{"queue": queue},
		}),
		assignments: prometheus.NewCounter(prometheus.CounterOpts{
			Name:        "shardfleet_queue_assignments_total",
			Help:        "Assignments that a ClusterQueue has made.",
			ConstLabels: prometheus.Labels{"queue": queue},
		}),
		evictions: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name:        "shardfleet_queue_evictions_total",
			Help:        "Evictions of a ClusterQueue's Jobs that it or its cohort has asked for. The reason is Preempted, Reclaimed or QueueStopped.",
			ConstLabels: prometheus.Labels{"queue": queue},
		}, []string{"reason"}),
		reclaims: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name:        "shardfleet_queue_reclaims_total",
			Help:        "Evictions of a ClusterQueue's Jobs to give borrowed room back, by the queue that needed it.",
			ConstLabels: prometheus.Labels{"queue": queue},
		}, []string{"by"}),
	}
	// A counter that starts at zero lets rate see its first event.
	for _, reason := range []string{v1alpha1.EvictionPreempted, v1alpha1.EvictionReclaimed, v1alpha1.EvictionQueueStopped} {
		t.evictions.WithLabelValues(reason)
	}
	return t
}

func (t *queueCounters) collect(out chan<- prometheus.Metric) {
	t.wait.Collect(out)
	t.assignments.Collect(out)
	t.evictions.Collect(out)
	t.reclaims.Collect(out)
}

// observe logs and counts what a step wrote.
func (c *counters) observe(ctx context.Context, now time.Time, out *assign.Outcome) {
	for _, w := range out.Assigned {
		log.FromContext(ctx).V(1).Info("Assigned", "workload", klog.KObj(w), "attempt", w.Status.Attempt, "cluster", w.Status.Assignment.Cluster)
		t := c.of(w.Spec.ClusterQueue)
		if t.assignments.Inc(); w.Status.Attempt == 1 {
			t.wait.Observe(max(0, now.Sub(w.Spec.Created.Time).Seconds()))
		}
	}
	for _, w := range out.Evicted {
		eviction := w.Status.Assignment.Eviction
		log.FromContext(ctx).V(1).Info("Evicting", "workload", klog.KObj(w), "reason", eviction.Reason)
		t := c.of(w.Spec.ClusterQueue)
		if t.evictions.WithLabelValues(eviction.Reason).Inc(); eviction.Reason == v1alpha1.EvictionReclaimed {
			t.reclaims.WithLabelValues(eviction.Queue).Inc()
		}
	}
}
