package queue

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

var (
	byQueue = []string{"queue"}
	bySlot  = []string{"queue", "flavor", "resource"}

	quotaDesc     = prometheus.NewDesc("shardfleet_queue_quota", "A flavor's quota, in base units.", bySlot, nil)
	reservedDesc  = prometheus.NewDesc("shardfleet_queue_reserved", "What reserving Jobs hold of a flavor, in base units.", bySlot, nil)
	usedDesc      = prometheus.NewDesc("shardfleet_queue_used", "What admitted Jobs hold of a flavor, in base units.", bySlot, nil)
	pendingDesc   = prometheus.NewDesc("shardfleet_queue_pending_workloads", "Jobs that wait in a ClusterQueue, other than suspended ones.", byQueue, nil)
	reservingDesc = prometheus.NewDesc("shardfleet_queue_reserving_workloads", "Jobs that hold room in a ClusterQueue, the admitted included.", byQueue, nil)
	admittedDesc  = prometheus.NewDesc("shardfleet_queue_admitted_workloads", "Jobs that a ClusterQueue has admitted.", byQueue, nil)
	activeDesc    = prometheus.NewDesc("shardfleet_queue_active", "1 if a ClusterQueue is Active, else 0.", byQueue, nil)
)

// counters counts one queue's events. It lives in the queue's memory, and so goes when the queue moves.
type counters struct {
	wait        prometheus.Histogram
	assignments prometheus.Counter
	evictions   *prometheus.CounterVec
}

func newCounters(queue string) *counters {
	t := &counters{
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
			Help:        "Evictions that a ClusterQueue has asked for. The reason is Preempted or QueueStopped.",
			ConstLabels: prometheus.Labels{"queue": queue},
		}, []string{"reason"}),
	}
	// A counter that starts at zero lets rate see its first event.
	t.evictions.WithLabelValues(v1alpha1.EvictionPreempted)
	t.evictions.WithLabelValues(v1alpha1.EvictionQueueStopped)
	return t
}

// collector reads the owned queues at each scrape, so that their series move with them.
type collector struct{ *reconciler }

// Describe says nothing, as each queue's counters have descriptors of its own.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var queues v1alpha1.ClusterQueueList
	_ = c.shared.List(ctx, &queues, client.UnsafeDisableDeepCopy) // This fails only before the cache has synced, when nothing is owned.
	owned := c.memory.Owned()
	for _, q := range queues.Items {
		m := owned[q.Name]
		if m == nil {
			continue
		}
		m.counters.wait.Collect(out)
		m.counters.assignments.Collect(out)
		m.counters.evictions.Collect(out)

		gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{q.Name}, labels...)...)
		}
		gauges := func(desc *prometheus.Desc, flavor string, list corev1.ResourceList) {
			for name, amount := range list {
				gauge(desc, amount.AsApproximateFloat64(), flavor, string(name))
			}
		}
		for _, f := range q.Spec.Flavors {
			gauges(quotaDesc, f.Name, f.Quota)
		}
		for _, f := range q.Status.FlavorsReservation {
			gauges(reservedDesc, f.Name, f.Resources)
		}
		for _, f := range q.Status.FlavorsUsage {
			gauges(usedDesc, f.Name, f.Resources)
		}
		gauge(pendingDesc, float64(q.Status.PendingWorkloads))
		gauge(reservingDesc, float64(q.Status.ReservingWorkloads))
		gauge(admittedDesc, float64(q.Status.AdmittedWorkloads))
		if meta.IsStatusConditionTrue(q.Status.Conditions, v1alpha1.QueueActive) {
			gauge(activeDesc, 1)
		} else {
			gauge(activeDesc, 0)
		}
	}
}
