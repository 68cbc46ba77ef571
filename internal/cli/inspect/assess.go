package inspect

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/shard"
)

// Assess judges a fleet.
func Assess(f Facts) Report {
	r := Report{
		Namespace: f.Namespace, Operator: f.Operator, Time: metav1.NewTime(f.Now),
		Problems: []Finding{}, Notices: []Finding{}, Unread: append(append([]Unread{}, f.Unread()...), f.UnreadKinds...),
		Workers: []Worker{}, Quotas: []Quota{}, Queues: []Queue{},
	}
	var damage error
	if r.Replicas, damage = f.Replicas(); damage != nil {
		r.problem(wholeFleet, "DamagedShardMap", "%v", damage)
	}
	if f.Map != nil {
		r.Epoch, r.Coordinator = f.Map.Spec.Epoch, f.Map.Spec.Coordinator
	}
	r.judgeReplicas(f)
	r.judgeObjects(f)
	r.judgeWork(f)
	r.describe(f)

	switch {
	case len(r.Problems) > 0:
		r.Health = Unhealthy
	case len(r.Unread) > 0:
		r.Health = Unknown
	default:
		r.Health = Healthy
	}
	return r
}

// describe fills in the loads, the workers, the quotas and the queues.
func (r *Report) describe(f Facts) {
	loads := f.Loads()
	for key, load := range loads {
		if owner := Owner(r.Replicas, key); owner != nil {
			owner.Load.add(load)
		}
	}
	owner := func(key shard.Key) string {
		if owner := Owner(r.Replicas, key); owner != nil && owner.Serves() {
			return owner.Name
		}
		return ""
	}
	for _, c := range f.Workers {
		key, active := keyof.Cluster(c.Name), Condition(c.Status.Conditions, v1alpha1.RemoteClusterActive)
		w := Worker{
			Name: c.Name, Replica: owner(key), Active: isTrue(active), Reason: active.Reason,
			Unschedulable: c.Cordoned() || c.DeletionTimestamp != nil, Evicting: c.Evicting(),
			Nodes: loads[key].Nodes, Jobs: loads[key].Jobs, Usage: c.Status.Usage,
		}
		if c.Status.Summary != nil {
			w.Allocatable = c.Status.Summary.Allocatable
		}
		r.Workers = append(r.Workers, w)
	}
	for _, q := range f.Quotas {
		enforced := Condition(q.Status.Conditions, v1alpha1.ClusterQuotaEnforced)
		r.Quotas = append(r.Quotas, Quota{
			Name: q.Name, Replica: owner(keyof.Quota(q.Name)), Enforced: isTrue(enforced), Reason: enforced.Reason,
			Namespaces: int(q.Status.Namespaces), WaitingPods: int(q.Status.WaitingPods), Usage: UsageOf(q.Status.Used, q.Spec.Hard),
		})
	}
	for _, q := range f.Queues {
		active := Condition(q.Status.Conditions, v1alpha1.QueueActive)
		r.Queues = append(r.Queues, Queue{
			Name: q.Name, Replica: owner(PoolKey(q)), Cohort: q.Status.Cohort, Active: isTrue(active), Reason: active.Reason,
			Pending: int(q.Status.PendingWorkloads), Admitted: int(q.Status.AdmittedWorkloads), Usage: QueueUsage(q),
		})
	}
}

// Owner returns the replica, dead or alive, to which the ShardMap gives a key. It is nil if there is none.
func Owner(replicas []Replica, key shard.Key) *Replica {
	p := key.Partition()
	for i := range replicas {
		if r := &replicas[i]; r.Owned.Has(p) || r.Releasing.Has(p) {
			return r
		}
	}
	return nil
}

// PoolKey returns the key whose owner schedules a queue now.
func PoolKey(q *v1alpha1.ClusterQueue) shard.Key { return keyof.Pool(q.Name, q.Status.Cohort) }

// reasonNotReported stands in for a condition that no replica has written.
const reasonNotReported = "NotReported"

// Condition returns a condition, or one with reasonNotReported.
func Condition(conditions []metav1.Condition, conditionType string) metav1.Condition {
	if c := meta.FindStatusCondition(conditions, conditionType); c != nil {
		return *c
	}
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionUnknown, Reason: reasonNotReported, Message: "no replica has reported on it"}
}

func isTrue(c metav1.Condition) bool { return c.Status == metav1.ConditionTrue }

// UsageOf returns an entry for each limit, by name.
func UsageOf(used, limits corev1.ResourceList) []Usage {
	usage := []Usage{}
	used = resources.Only(used, limits)
	for _, name := range resources.Names(limits) {
		u := Usage{Resource: name, Used: used[name], Limit: limits[name]}
		switch {
		case u.Limit.Sign() > 0:
			// A quantity can be too large for a float, and infinity over infinity is no number.
			share := min(u.Used.AsApproximateFloat64(), math.MaxFloat64) / min(u.Limit.AsApproximateFloat64(), math.MaxFloat64)
			u.Percent = int(math.Round(min(100*share, math.MaxInt32)))
		case u.Used.Sign() > 0:
			u.Percent = 100
		}
		usage = append(usage, u)
	}
	return usage
}

// QueueUsage returns the room that Jobs hold in each of a queue's flavors.
func QueueUsage(q *v1alpha1.ClusterQueue) []Usage {
	held := map[string]corev1.ResourceList{}
	for _, flavor := range q.Status.FlavorsReservation {
		held[flavor.Name] = flavor.Resources
	}
	usage := []Usage{}
	for _, flavor := range q.Spec.Flavors {
		for _, u := range UsageOf(held[flavor.Name], flavor.Quota) {
			u.Flavor = flavor.Name
			usage = append(usage, u)
		}
	}
	return usage
}
