package queue

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/order"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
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

	cohortDesc      = prometheus.NewDesc("shardfleet_queue_cohort", "1 for the cohort that a ClusterQueue is in.", []string{"queue", "cohort"}, nil)
	borrowedDesc    = prometheus.NewDesc("shardfleet_queue_borrowed", "What a ClusterQueue in a cohort holds beyond its quota, in base units.", bySlot, nil)
	lentDesc        = prometheus.NewDesc("shardfleet_queue_lent", "What other queues of its cohort hold of a ClusterQueue's quota, in base units.", bySlot, nil)
	recentUseDesc   = prometheus.NewDesc("shardfleet_queue_recent_use", "The share of its cohort's room that a ClusterQueue has lately borrowed, from 0 to 1.", byQueue, nil)
	weightDesc      = prometheus.NewDesc("shardfleet_queue_weight", "A ClusterQueue's weight in its cohort.", byQueue, nil)
	cohortQuotaDesc = prometheus.NewDesc("shardfleet_cohort_quota", "A Cohort's own room in a flavor, in base units.", []string{"cohort", "flavor", "resource"}, nil)
)

// collector reads the owned pools at each scrape, so that their series move with them.
type collector struct{ queues, cohorts *reconciler }

// Describe says nothing, as each queue's counters have descriptors of its own.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// These fail only before the cache has synced, when nothing is owned.
	var queues v1alpha1.ClusterQueueList
	var cohorts v1alpha1.CohortList
	_ = c.queues.shared.List(ctx, &queues, client.UnsafeDisableDeepCopy)
	_ = c.queues.shared.List(ctx, &cohorts, client.UnsafeDisableDeepCopy)

	ownedQueues, ownedCohorts, halfLives := c.queues.memory.Owned(), c.cohorts.memory.Owned(), map[string]time.Duration{}
	for _, cohort := range cohorts.Items {
		if ownedCohorts[cohort.Name] == nil {
			continue
		}
		halfLives[cohort.Name] = control.DurationOr(cohort.Spec.HalfLife, v1alpha1.DefaultHalfLife)
		for _, f := range cohort.Spec.Flavors {
			gauges{out, cohort.Name}.amounts(cohortQuotaDesc, f.Name, f.Quota)
		}
	}
	for i := range queues.Items {
		q := &queues.Items[i]
		m, g := ownedQueues[q.Name], gauges{out, q.Name}
		if q.Status.Cohort != "" {
			m = ownedCohorts[q.Status.Cohort]
		}
		if m == nil {
			continue
		}
		m.counters.of(q.Name).collect(out)
		g.totals(q)
		if halfLife, inCohort := halfLives[q.Status.Cohort]; inCohort {
			g.sharing(q, order.Average(q.Status.RecentUse, halfLife, c.queues.replica.HubTime()))
		}
	}
}

// gauges sends the gauges whose first label is one name.
type gauges struct {
	out  chan<- prometheus.Metric
	name string
}

func (g gauges) one(desc *prometheus.Desc, value float64, labels ...string) {
	g.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{g.name}, labels...)...)
}

func (g gauges) amounts(desc *prometheus.Desc, flavor string, list corev1.ResourceList) {
	for name, amount := range list {
		g.one(desc, amount.AsApproximateFloat64(), flavor, string(name))
	}
}

func (g gauges) totals(q *v1alpha1.ClusterQueue) {
	for _, f := range q.Spec.Flavors {
		g.amounts(quotaDesc, f.Name, f.Quota)
	}
	for _, f := range q.Status.FlavorsReservation {
		g.amounts(reservedDesc, f.Name, f.Resources)
	}
	for _, f := range q.Status.FlavorsUsage {
		g.amounts(usedDesc, f.Name, f.Resources)
	}
	g.one(pendingDesc, float64(q.Status.PendingWorkloads))
	g.one(reservingDesc, float64(q.Status.ReservingWorkloads))
	g.one(admittedDesc, float64(q.Status.AdmittedWorkloads))
	g.one(activeDesc, control.OneIf(meta.IsStatusConditionTrue(q.Status.Conditions, v1alpha1.QueueActive)))
}

// sharing sends a zero where the status is silent, so that a series does not come and go.
func (g gauges) sharing(q *v1alpha1.ClusterQueue, recentUse float64) {
	for desc, usage := range map[*prometheus.Desc][]v1alpha1.FlavorUsage{borrowedDesc: q.Status.FlavorsBorrowed, lentDesc: q.Status.FlavorsLent} {
		for _, f := range q.Spec.Flavors {
			var list corev1.ResourceList
			if i := slices.IndexFunc(usage, func(u v1alpha1.FlavorUsage) bool { return u.Name == f.Name }); i >= 0 {
				list = usage[i].Resources
			}
			g.amounts(desc, f.Name, resources.Only(list, f.Quota))
		}
	}
	g.one(cohortDesc, 1, q.Status.Cohort)
	g.one(recentUseDesc, recentUse)
	g.one(weightDesc, float64(q.Spec.Weight))
}
