package scheduler

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/order"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

func TestABacklogSharesTheBatchButNotTheRoom(t *testing.T) {
	const backlog = 500
	for name, c := range map[string]struct {
		room     int
		strategy v1alpha1.QueueingStrategy
		want     string
	}{
		"there is room for all":       {backlog + 1, v1alpha1.BestEffortFIFO, "f@w"},
		"the backlog needs all of it": {backlog, v1alpha1.BestEffortFIFO, events.ReasonWaitingForRoom},
		"the order is strict":         {backlog + 1, v1alpha1.StrictFIFO, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var all []builder
			for i := range backlog {
				all = append(all, job(fmt.Sprint("flood-", i), "cpu=1"))
			}
			late := job("late", "cpu=1")
			late.Namespace = "bystander"
			v := snapshotOf(flavors(flavorOf("f", fmt.Sprint("cpu=", c.room))), append(all, late)...)
			v.Clusters[0] = cluster("w", "eu", "cpu=1000 pods=1000")
			v.Queue.Spec.QueueingStrategy, v.Namespaces[late.Namespace] = c.strategy, nil
			v.LocalQueues[types.NamespacedName{Namespace: late.Namespace, Name: "local"}] = v.LocalQueues[types.NamespacedName{Namespace: "team", Name: "local"}]

			p := v.decide()
			got := verdicts(p)
			if got["late"] != c.want || len(p.SetAside) != order.MaxEntries || p.Totals.ReservingWorkloads != order.MaxEntries {
				t.Errorf("the latecomer got %q, want %q; the batch has %d entries and %d holders", got["late"], c.want, len(p.SetAside), p.Totals.ReservingWorkloads)
			}
			for i := range order.MaxEntries - 1 {
				if name := fmt.Sprint("flood-", i); got[name] != "f@w" {
					t.Fatalf("%s was passed over within its namespace", name)
				}
			}
		})
	}
}
