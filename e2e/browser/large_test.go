package browser

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/internal/cli/dashboard"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// testLargeFleet serves made-up facts, which hold a handover and a failover still.
func testLargeFleet(t *testing.T, b *browser) {
	listener, err := dashboard.Listen("127.0.0.1:0")
	must(t, err)
	served := make(chan error)
	go func() {
		served <- dashboard.Serve(t.Context(), listener, "production", func(context.Context) (inspect.Facts, error) { return largeFleet(), nil })
	}()
	t.Cleanup(func() { must(t, <-served) })

	b.emulate(1280, 2100, "dark")
	b.open("http://" + listener.Addr().String())
	b.awaitCount("#shards tbody tr", 32)
	b.awaitCount("#partitions .moving", 12)
	b.awaitCount("#partitions .unowned", 32)
	b.awaitCount("#workers article", 300)
	b.awaitText("#bands span", `^0\n1\n2\n(?s:.*)\n31$`)
	b.awaitText("#workers article:first-child", `^worker-42\s+Unreachable`)
	b.screenshot("large-dark")

	b.post(b.element("#partitions .moving")+"/click", object{}, nil)
	b.awaitText("#pointed", `^Partition 0 · shardfleet-0 → shardfleet-31 · `)

	b.emulate(360, 2600, "light")
	b.await("document.documentElement.scrollWidth - document.documentElement.clientWidth", `^0$`)
	b.screenshot("large-narrow")

	b.emulate(1280, 1400, "light")
	b.post(b.element("#order label:last-child")+"/click", object{}, nil)
	b.awaitCount("#bands span", 0)
	b.post(b.element("#filter")+"/value", object{"text": "worker-29"}, nil)
	b.awaitCount("#workers article", 11)
	b.awaitText("#quotas", `^None matches`)
	b.screenshot("large-filtered")
	b.expectNoErrors()
	b.open("about:blank")
}

func largeFleet() inspect.Facts {
	f := inspect.Facts{Membership: inspect.Membership{Namespace: fleet.Namespace, Now: time.Now(), Map: &v1alpha1.ShardMap{
		Spec: v1alpha1.ShardMapSpec{Epoch: 214, Coordinator: fleet.ReplicaName(3)},
	}}}
	shards := make([]handover.Shard, 32)
	for p := range partition.Count {
		shards[p%len(shards)].Owned.Add(p)
	}
	shards[31].Warming = partition.Of(0, 1, 2, 3, 4, 5, 32, 33, 34, 35, 36, 37)
	for i, s := range shards {
		s.Name, s.Incarnation = fleet.ReplicaName(i), fmt.Sprint(i)
		f.Map.Spec.Shards = append(f.Map.Spec.Shards, s.Entry())
		if i != 7 {
			f.Leases = append(f.Leases, coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Name: s.Name},
				Spec:       coordinationv1.LeaseSpec{HolderIdentity: &s.Incarnation, RenewTime: &metav1.MicroTime{Time: f.Now}},
			})
		}
	}

	amounts := func(n int) corev1.ResourceList {
		return corev1.ResourceList{"pods": *resource.NewQuantity(int64(n), resource.DecimalSI), "requests.nvidia.com/gpu": *resource.NewQuantity(int64(n/8), resource.DecimalSI)}
	}
	for i := range 300 {
		f.Workers = append(f.Workers, &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: fleet.WorkerName(i)}, Status: v1alpha1.RemoteClusterStatus{
			Summary: &v1alpha1.NodeSummary{Nodes: int32(3 + i%40)}, Conditions: []metav1.Condition{{Type: "Active", Status: "True"}},
		}})
		f.Shares = append(f.Shares, &v1alpha1.QuotaShare{ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i)}, Status: v1alpha1.QuotaShareStatus{Used: amounts(i)}})
	}
	f.Workers[41].Status.Conditions[0] = metav1.Condition{Type: "Active", Status: "False", Reason: "Unreachable", Message: strings.Repeat("long", 60)}
	f.Workers[99].Spec.Unschedulable = true
	for i := range 20 {
		name := metav1.ObjectMeta{Name: fmt.Sprint("team-", i)}
		f.Quotas = append(f.Quotas, &v1alpha1.ClusterQuota{ObjectMeta: name, Spec: v1alpha1.ClusterQuotaSpec{Hard: amounts(400)}, Status: v1alpha1.ClusterQuotaStatus{
			Used: amounts(400 - 20*i), Namespaces: 15, Conditions: []metav1.Condition{{Type: "Enforced", Status: "True"}},
		}})
		f.Queues = append(f.Queues, &v1alpha1.ClusterQueue{
			ObjectMeta: name, Spec: v1alpha1.ClusterQueueSpec{Flavors: []v1alpha1.Flavor{{Name: "a100", Quota: amounts(800)}}},
			Status: v1alpha1.ClusterQueueStatus{
				QueueTotals: v1alpha1.QueueTotals{PendingWorkloads: int32(300 * i), FlavorsReservation: []v1alpha1.FlavorUsage{{Name: "a100", Resources: amounts(40 * i)}}},
				Conditions:  []metav1.Condition{{Type: "Active", Status: "True"}},
			},
		})
	}
	f.Quotas[1].Name = strings.Repeat("long", 50)
	return f
}
