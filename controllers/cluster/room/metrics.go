package room

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

var (
	devicesAllocatable = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "shardfleet_worker_devices_allocatable",
		Help: "Devices, such as GPUs, on the worker's nodes that can take pods.",
	}, []string{"cluster", "resource"})
	devices = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "shardfleet_worker_devices",
		Help: "Those devices by state: used by any pod or accepted Job, idle but held for a waiting Job, or free.",
	}, []string{"cluster", "resource", "state"})
)

// setMetrics drops the series of devices that only before has.
func setMetrics(cluster string, before, now usage) {
	for name := range before.all {
		if _, kept := now.all[name]; !kept {
			series := prometheus.Labels{"cluster": cluster, "resource": string(name)}
			devicesAllocatable.Delete(series)
			devices.DeletePartialMatch(series)
		}
	}
	for name, all := range now.all {
		if resources.IsDevice(name) {
			devicesAllocatable.WithLabelValues(cluster, string(name)).Set(float64(all))
			for state, amounts := range map[string]fit.Amounts{"used": now.used, "held": now.held, "free": now.free} {
				devices.WithLabelValues(cluster, string(name), state).Set(float64(amounts[name]))
			}
		}
	}
}
