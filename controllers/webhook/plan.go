package webhook

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/claims"
	"github.com/shardfleet/shardfleet/controllers/webhook/demand"
	"github.com/shardfleet/shardfleet/controllers/webhook/namespaces"
	"github.com/shardfleet/shardfleet/controllers/webhook/pods"
	"github.com/shardfleet/shardfleet/controllers/webhook/quotas"
	"github.com/shardfleet/shardfleet/controllers/webhook/registrar"
	"github.com/shardfleet/shardfleet/controllers/webhook/route"
)

// plan gives entries to quotas in order, while there are any to give.
func plan(all []*quotaspec.Quota) *registrar.Plan {
	p := &registrar.Plan{Hooks: hooksOf}
	p.Table.Add(nil, append(namespaces.Hooks(all), quotas.Hook())...)
	for _, q := range all {
		if !q.Enforces() {
			continue
		}
		// A faulty selector selects nothing, and so needs no entry.
		selector, err := route.NewSelector(webhookSelector(q))
		if err != nil || p.Table.Add(selector, hooksOf(q)...) {
			p.Served = append(p.Served, q)
		} else {
			p.Problem = fmt.Sprintf("the quotas' selectors need more than %d webhook entries, so the newest are left out: "+
				"select namespaces by different values of one label, which share entries", route.MaxEntries)
		}
	}
	return p
}

func hooksOf(q *quotaspec.Quota) []route.Hook {
	return slices.Concat(pods.Hooks(q), claims.Hooks(q), demand.Hooks(q))
}

// webhookSelector stands in for the quota's selector where only labels can be seen.
func webhookSelector(q *quotaspec.Quota) *metav1.LabelSelector {
	if q.NeedsLabel() {
		return &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.GatedLabel: "true"}}
	}
	return q.Spec.Selector.Labels
}
