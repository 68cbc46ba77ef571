package browser

import (
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// teams name the queues and the quotas.
var teams = strings.Fields("vision speech language robotics ranking search ads maps video audio biology climate physics finance safety evals tools infra data labs")

func gpus(n int) corev1.ResourceList {
	return corev1.ResourceList{"nvidia.com/gpu": *resource.NewQuantity(int64(n), resource.DecimalSI)}
}

func condition(conditionType string) []metav1.Condition {
	return []metav1.Condition{{Type: conditionType, Status: metav1.ConditionTrue}}
}

// largeFleet's clock gains two minutes with each read, in which its queues' use changes.
type largeFleet struct {
	facts inspect.Facts
	reads int
}

func newLargeFleet(now time.Time) *largeFleet {
	l := &largeFleet{facts: inspect.Facts{Membership: inspect.Membership{Namespace: fleet.Namespace, Now: now, Map: &v1alpha1.ShardMap{
		Spec: v1alpha1.ShardMapSpec{Epoch: 214, Coordinator: fleet.ReplicaName(3)},
	}}}}
	shards := make([]handover.Shard, 32)
	for p := range partition.Count {
		shards[p%len(shards)].Owned.Add(p)
	}
	shards[31].Warming = partition.Of(0, 1, 2, 3, 4, 5, 32, 33, 34, 35, 36, 37)
	for i, s := range shards {
		s.Name, s.Incarnation = fleet.ReplicaName(i), fmt.Sprint(i)
		l.facts.Map.Spec.Shards = append(l.facts.Map.Spec.Shards, s.Entry())
	}
	l.addWorkers()
	l.addQuotas()
	l.addJobs()
	return l
}

func (l *largeFleet) addWorkers() {
	f := &l.facts
	for i := range 300 {
		name := metav1.ObjectMeta{Name: fleet.WorkerName(i)}
		f.Workers = append(f.Workers, &v1alpha1.RemoteCluster{ObjectMeta: name, Status: v1alpha1.RemoteClusterStatus{Summary: &v1alpha1.NodeSummary{Nodes: 8}, Conditions: condition("Active")}})
		f.Offers = append(f.Offers, &v1alpha1.WorkerOffer{ObjectMeta: name, Offer: v1alpha1.Offer{Groups: []v1alpha1.NodeGroup{{Allocatable: gpus(8), Levels: []v1alpha1.NodeLevel{
			{Nodes: 6}, {Nodes: 1, Free: gpus(7)}, {Nodes: 1, Free: gpus(4), Held: []v1alpha1.HeldRoom{{Amounts: gpus(4)}}},
		}}}}})
	}
	f.Workers[41].Status.Conditions[0] = metav1.Condition{Type: "Active", Status: "False", Reason: "Unreachable", Message: "its API server does not answer"}
	f.Workers[99].Spec.Unschedulable = true
}

func (l *largeFleet) addQuotas() {
	f := &l.facts
	amounts := func(n int, memory string) corev1.ResourceList {
		return corev1.ResourceList{"requests.nvidia.com/gpu": *resource.NewQuantity(int64(n), resource.DecimalSI), "requests.memory": resource.MustParse(memory)}
	}
	for i, team := range teams {
		f.Quotas = append(f.Quotas, &v1alpha1.ClusterQuota{ObjectMeta: metav1.ObjectMeta{Name: team}, Spec: v1alpha1.ClusterQuotaSpec{Hard: amounts(1000, "2Ti")},
			Status: v1alpha1.ClusterQuotaStatus{Used: amounts(1000-20*i, "512Gi"), Namespaces: 250, Conditions: condition("Enforced")}})
	}
	f.Quotas[19].Name = strings.Repeat("long", 50)
	for i := range 5000 {
		quota := f.Quotas[i%len(teams)]
		f.Shares = append(f.Shares, &v1alpha1.QuotaShare{
			ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i), Name: quota.Name},
			Status:     v1alpha1.QuotaShareStatus{Used: amounts(i%9, "2Gi"), Hard: quota.Spec.Hard},
		})
	}
}

func (l *largeFleet) addJobs() {
	f := &l.facts
	f.Forecasts = map[string]*v1alpha1.QueueForecast{}
	for _, team := range teams {
		f.Forecasts[team] = &v1alpha1.QueueForecast{}
	}
	for i := range 20000 {
		name, queue := fmt.Sprint("train-", i), teams[i%len(teams)]
		w := &v1alpha1.QueuedWorkload{
			ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i%5000), Name: name, UID: types.UID(name)},
			Spec: v1alpha1.QueuedWorkloadSpec{
				Job: v1alpha1.JobReference{Kind: "Job", Name: name}, LocalQueue: "main", ClusterQueue: queue, Cohort: "research",
				Created: metav1.NewTime(f.Now.Add(time.Duration(i-20000) * time.Second)), PodSets: []v1alpha1.PodSet{{Name: "main", Count: int32(1 + i%3), Requests: gpus(8)}},
			},
		}
		if f.Workloads = append(f.Workloads, w); i < 2000 {
			workload.Assign(w, &v1alpha1.Assignment{Time: metav1.NewTime(f.Now), Cluster: &v1alpha1.ClusterReference{Name: fleet.WorkerName(i % 300)}, Charged: true})
			workload.RecordCopy(w, "copy", "", 1, f.Now)
			workload.MarkStarted(w)
			continue
		}
		line := &f.Forecasts[queue].Forecast
		w.Status.Reason, line.Line, line.Waiting = "WaitingForRoom", append(line.Line, workload.Ticket(w)), line.Waiting+1
		line.Starts = append(line.Starts, v1alpha1.ForecastStart{Position: line.Waiting, Time: metav1.NewTime(f.Now.Add(time.Duration(3+line.Waiting) * time.Hour))})
	}
}

func (l *largeFleet) next() inspect.Facts {
	l.reads++
	f := l.facts
	f.Now = f.Now.Add(time.Duration(l.reads) * 2 * time.Minute)
	for i, entry := range f.Map.Spec.Shards {
		renewed := metav1.NewMicroTime(f.Now)
		switch i {
		case 7:
			continue
		case 9:
			renewed.Time = f.Now.Add(-12 * time.Second)
		}
		f.Leases = append(f.Leases, coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: entry.Name},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(fmt.Sprint(i)), RenewTime: &renewed, LeaseDurationSeconds: new(int32(15))},
		})
	}
	for i, team := range teams {
		used := 1100 - 40*i + 24*(l.reads*l.reads%7)
		f.Queues = append(f.Queues, &v1alpha1.ClusterQueue{
			ObjectMeta: metav1.ObjectMeta{Name: team}, Spec: v1alpha1.ClusterQueueSpec{Flavors: []v1alpha1.Flavor{{Name: "h100", Quota: gpus(960)}}},
			Status: v1alpha1.ClusterQueueStatus{Cohort: "research", Conditions: condition("Active"), QueueTotals: v1alpha1.QueueTotals{
				PendingWorkloads: 900, AdmittedWorkloads: 100, FlavorsReservation: []v1alpha1.FlavorUsage{{Name: "h100", Resources: gpus(used)}},
			}},
		})
	}
	return f
}
