package cluster

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/shardfleet/shardfleet/controllers/cluster/internal/renew"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

const clusterLabel = "cluster"

var (
	active = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "shardfleet_worker_active",
		Help: "Whether this replica is connected to the worker.",
	}, []string{clusterLabel})
	failures = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "shardfleet_worker_connection_failures_total",
		Help: "Connections to the worker that broke or could not be made, by the reason of the Active condition.",
	}, []string{clusterLabel, "reason"})
	copyCount = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "shardfleet_worker_jobs",
		Help: "Jobs on the worker that carry this hub's origin, as last seen.",
	}, []string{clusterLabel, "kind"})
	tokenExpiration = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "shardfleet_worker_token_expiration_timestamp_seconds",
		Help: "When the worker's token expires, in seconds since the epoch. Only for workers with renewToken.",
	}, []string{clusterLabel})
	renewalFailing = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "shardfleet_worker_token_renewal_failing",
		Help: "Whether the last attempt to renew the worker's token failed. Only for workers with renewToken.",
	}, []string{clusterLabel})
)

func setRenewal(cluster string, state renew.State) {
	renewalFailing.WithLabelValues(cluster).Set(control.OneIf(state.Failure != nil))
	if state.Expires.IsZero() {
		tokenExpiration.DeleteLabelValues(cluster)
	} else {
		tokenExpiration.WithLabelValues(cluster).Set(float64(state.Expires.Unix()))
	}
}

func deleteRenewalMetrics(cluster string) {
	renewalFailing.DeleteLabelValues(cluster)
	tokenExpiration.DeleteLabelValues(cluster)
}

func deleteMetrics(cluster string) {
	for _, vector := range []*prometheus.MetricVec{active.MetricVec, failures.MetricVec, copyCount.MetricVec} {
		vector.DeletePartialMatch(prometheus.Labels{clusterLabel: cluster})
	}
}
