package quota

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/kube/control"
)

var (
	podWait = promauto.With(metrics.Registry).NewHistogram(prometheus.HistogramOpts{
		Name:    "shardfleet_quota_pod_wait_seconds",
		Help:    "Time from a pod's creation, which is known to the second, to the removal of its gate.",
		Buckets: []float64{1, 2, 5, 15, 60, 300, 900, 3600, 4 * 3600},
	})
	conflicts = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "shardfleet_quota_conflicts_total",
		Help: "Steps of the quota protocol that were repeated because another write came first.",
	})

	hardDesc       = prometheus.NewDesc("shardfleet_quota_hard", "A ClusterQuota's limit, in base units.", []string{"quota", "resource"}, nil)
	usedDesc       = prometheus.NewDesc("shardfleet_quota_used", "A ClusterQuota's total usage, in base units.", []string{"quota", "resource"}, nil)
	namespacesDesc = prometheus.NewDesc("shardfleet_quota_namespaces", "Namespaces that a ClusterQuota selects.", []string{"quota"}, nil)
	waitingDesc    = prometheus.NewDesc("shardfleet_quota_waiting_pods", "Pods at the gate that a ClusterQuota would charge.", []string{"quota"}, nil)
	enforcedDesc   = prometheus.NewDesc("shardfleet_quota_enforced", "1 if a ClusterQuota is Enforced, else 0. Absent for one in Audit.", []string{"quota"}, nil)
)

// quotaCollector reads the owned quotas at each scrape, so that their series move with them.
type quotaCollector struct{ *controller }

func (c quotaCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{hardDesc, usedDesc, namespacesDesc, waitingDesc, enforcedDesc} {
		out <- desc
	}
}

func (c quotaCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	quotas, _ := c.catalog.All(ctx) // This fails only before the cache has synced, when nothing is owned.
	for _, q := range quotas {
		if !c.replica.Owns(keyof.Quota(q.Name)) {
			continue
		}
		gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{q.Name}, labels...)...)
		}
		for name, limit := range q.Status.Hard {
			used := q.Status.Used[name]
			gauge(hardDesc, limit.AsApproximateFloat64(), string(name))
			gauge(usedDesc, used.AsApproximateFloat64(), string(name))
		}
		gauge(namespacesDesc, float64(q.Status.Namespaces))
		gauge(waitingDesc, float64(q.Status.WaitingPods))
		if enforced := meta.IsStatusConditionTrue(q.Status.Conditions, v1alpha1.ClusterQuotaEnforced); enforced || q.Enforces() {
			gauge(enforcedDesc, control.OneIf(enforced))
		}
	}
}
