package dispatch

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/shard"
)

const clusterLabel = "cluster"

var (
	startedTotal = promauto.With(runtimemetrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "shardfleet_dispatch_started_total",
		Help: "Copies started on the worker.",
	}, []string{clusterLabel})
	endedTotal = promauto.With(runtimemetrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "shardfleet_dispatch_ended_total",
		Help: "Attempts on the worker that have ended, by reason: Succeeded, Failed, or what cut them short.",
	}, []string{clusterLabel, "reason"})
	declinedTotal = promauto.With(runtimemetrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "shardfleet_dispatch_declined_total",
		Help: "Assignments and holds that the worker has turned down at no cost to the Job, by cause: NoRoom, NoHold or Lacking.",
	}, []string{clusterLabel, "cause"})
	errorsTotal = promauto.With(runtimemetrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "shardfleet_dispatch_errors_total",
		Help: "Failed requests, to the hub or the worker, for Jobs that are placed on the worker.",
	}, []string{clusterLabel})
	startWait = promauto.With(runtimemetrics.Registry).NewHistogram(prometheus.HistogramOpts{
		Name:    "shardfleet_dispatch_start_wait_seconds",
		Help:    "Time from a Job's creation, which is known to the second, to each start of a copy. It includes waiting for both the queue and the quotas.",
		Buckets: []float64{1, 2, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600},
	})
	reconcileSeconds = promauto.With(runtimemetrics.Registry).NewHistogram(prometheus.HistogramOpts{
		Name: "shardfleet_dispatch_reconcile_duration_seconds",
		Help: "Time that reconciling one Job with its worker took.",
	})
	backlogDesc = prometheus.NewDesc("shardfleet_dispatch_backlog", "Jobs in the worker's work queue, waiting to be reconciled with it. Absent while it is not connected.", []string{clusterLabel}, nil)
)

// backlogCollector reads the dispatchers' queues at each scrape. Naming them for workqueue_depth instead
// would leave series behind when a worker moves.
type backlogCollector struct{ *controller }

func (backlogCollector) Describe(out chan<- *prometheus.Desc) { out <- backlogDesc }

func (c backlogCollector) Collect(out chan<- prometheus.Metric) {
	for worker, d := range c.dispatchers.All() {
		out <- prometheus.MustNewConstMetric(backlogDesc, prometheus.GaugeValue, float64(d.queue.Len()), worker)
	}
}

var usualEndings = []string{
	string(v1alpha1.ResultSucceeded), string(v1alpha1.ResultFailed),
	v1alpha1.ReasonRejected, v1alpha1.ReasonStartTimeout, v1alpha1.ReasonCopyLost, v1alpha1.ReasonWorkerLost,
}

// metrics counts only for the workers that the replica has, so that no series outlasts its key.
type metrics struct {
	mu      sync.Mutex // guards workers, and their series
	workers map[string]bool
}

// keep is a [shard.Task].
func (m *metrics) keep(ctx context.Context, key shard.Key, warm func()) {
	m.mu.Lock()
	if m.workers == nil {
		m.workers = map[string]bool{}
	}
	m.workers[key.Name] = true
	// A counter that starts at zero lets rate see its first event.
	startedTotal.WithLabelValues(key.Name)
	errorsTotal.WithLabelValues(key.Name)
	for _, reason := range usualEndings {
		endedTotal.WithLabelValues(key.Name, reason)
	}
	for _, cause := range []v1alpha1.RefusalCause{v1alpha1.RefusedNoRoom, v1alpha1.RefusedNoHold, v1alpha1.RefusedLacking} {
		declinedTotal.WithLabelValues(key.Name, string(cause))
	}
	m.mu.Unlock()
	warm()
	<-ctx.Done()

	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.workers, key.Name)
	for _, vector := range []*prometheus.CounterVec{startedTotal, endedTotal, declinedTotal, errorsTotal} {
		vector.DeletePartialMatch(prometheus.Labels{clusterLabel: key.Name})
	}
}

func (m *metrics) started(worker string, waited time.Duration) {
	m.count(startedTotal, worker)
	startWait.Observe(max(0, waited.Seconds()))
}

func (m *metrics) ended(worker, reason string) { m.count(endedTotal, worker, reason) }
func (m *metrics) failed(worker string)        { m.count(errorsTotal, worker) }

func (m *metrics) declined(worker string, cause v1alpha1.RefusalCause) {
	m.count(declinedTotal, worker, string(cause))
}

func (m *metrics) count(vector *prometheus.CounterVec, labels ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.workers[labels[0]] {
		vector.WithLabelValues(labels...).Inc()
	}
}
