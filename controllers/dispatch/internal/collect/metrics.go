package collect

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	collected = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "shardfleet_worker_collected_jobs_total",
		Help: "Jobs deleted from the worker because their hub Job was gone, deleting or replaced, or their attempt superseded.",
	}, []string{"cluster", "cause"})
	collectErrors = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "shardfleet_worker_collection_errors_total",
		Help: "Failed hub reads and worker deletions during collection. Each is retried.",
	}, []string{"cluster"})
)
