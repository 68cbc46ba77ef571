package dashboard

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

// maxAmount keeps sums finite, as JSON has no infinity.
const maxAmount = 1e30

// gauge is the use of one resource, in its base unit, so that the page can give both amounts in one.
type gauge struct {
	Flavor   string              `json:"flavor,omitempty"`
	Resource corev1.ResourceName `json:"resource"`
	Used     float64             `json:"used"`
	// Limit is a quota's limit or a queue's guarantee. It is nil if that cannot be read.
	Limit *float64 `json:"limit,omitempty"`
	Lent  float64  `json:"lent,omitempty"`
}

// gauges is by subject: queue/NAME, localqueue/NAMESPACE/NAME, cohort/NAME, quota/NAME, or fleet for all queues.
type gauges map[string][]gauge

func newGauges(queues []inspect.QueueShare, cohorts []*v1alpha1.Cohort, quotas []inspect.Quota) gauges {
	all := gauges{}
	pool := func(cohort string, g gauge) {
		if g.Lent = 0; cohort != "" {
			all.add("cohort/"+cohort, g)
		}
		g.Flavor = ""
		all.add("fleet", g)
	}
	for _, q := range queues {
		if q.Resource == "" {
			continue
		}
		g, subject := gauge{Flavor: q.Flavor, Resource: q.Resource, Used: amount(q.Used)}, "queue/"+q.Queue
		if q.Namespace != "" {
			subject = "localqueue/" + q.Namespace + "/" + q.Queue
		}
		if q.Guarantee != nil {
			g.Limit = new(amount(*q.Guarantee))
		}
		if q.Lent != nil {
			g.Lent = amount(*q.Lent)
		}
		all.add(subject, g)
		pool(q.Cohort, g)
	}
	for _, cohort := range cohorts {
		if all["cohort/"+cohort.Name] == nil { // No queue can use its quota, or their use is not known.
			continue
		}
		for _, flavor := range cohort.Spec.Flavors {
			for _, name := range slices.Sorted(maps.Keys(flavor.Quota)) {
				pool(cohort.Name, gauge{Flavor: flavor.Name, Resource: name, Limit: new(amount(flavor.Quota[name]))})
			}
		}
	}
	for _, q := range quotas {
		all["quota/"+q.Name] = gaugesOf(q.Usage)
	}
	return all
}

func (all gauges) add(subject string, more gauge) {
	i := slices.IndexFunc(all[subject], func(g gauge) bool { return g.Flavor == more.Flavor && g.Resource == more.Resource })
	if i < 0 {
		all[subject] = append(all[subject], more)
		return
	}
	sum := &all[subject][i]
	if sum.Used += more.Used; sum.Limit != nil && more.Limit != nil {
		sum.Limit = new(*sum.Limit + *more.Limit)
	}
}

func gaugesOf(usage []inspect.Usage) []gauge {
	all := make([]gauge, len(usage))
	for i, u := range usage {
		all[i] = gauge{Resource: u.Resource, Used: amount(u.Used), Limit: new(amount(u.Limit))}
	}
	return all
}

func amount(q resource.Quantity) float64 {
	if q.Sign() <= 0 {
		return 0
	}
	return min(q.AsApproximateFloat64(), maxAmount)
}
