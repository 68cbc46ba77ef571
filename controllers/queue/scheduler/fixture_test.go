package scheduler

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// list parses "cpu=1 gpu=2", where gpu stands for an extended resource.
func list(text string) corev1.ResourceList {
	l := corev1.ResourceList{}
	for item := range strings.FieldsSeq(strings.ReplaceAll(text, "gpu", "example.com/gpu")) {
		name, amount, _ := strings.Cut(item, "=")
		l[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return l
}

func flavorOf(name, quota string) v1alpha1.Flavor {
	return v1alpha1.Flavor{Name: name, Quota: list(quota)}
}

func inRegion(region string, f v1alpha1.Flavor) v1alpha1.Flavor {
	f.ClusterSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"region": region}}
	return f
}

// onModel names the flavor's nodes after it.
func onModel(f v1alpha1.Flavor) v1alpha1.Flavor {
	f.NodeLabels = map[string]string{"model": f.Name}
	return f
}

func flavors(f ...v1alpha1.Flavor) []v1alpha1.Flavor { return f }

// cluster is Active, and has one node.
func cluster(name, region, node string) v1alpha1.RemoteCluster {
	return v1alpha1.RemoteCluster{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{"region": region}},
		Status: v1alpha1.RemoteClusterStatus{
			Conditions: []metav1.Condition{{Type: v1alpha1.RemoteClusterActive, Status: metav1.ConditionTrue}},
			Summary: &v1alpha1.NodeSummary{
				SchedulableNodes: 1, Capacity: list(node), Allocatable: list(node), LargestNodes: []v1alpha1.NodeShape{{Allocatable: list(node)}},
			},
		},
	}
}

const bigNode = "cpu=100 memory=100Gi gpu=100 pods=100"

// builder makes a Workload of the namespace "team" and the LocalQueue "local".
type builder struct{ *v1alpha1.QueuedWorkload }

func job(name, requests string) builder {
	return builder{&v1alpha1.QueuedWorkload{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name), ResourceVersion: "1"},
		Spec:       v1alpha1.QueuedWorkloadSpec{Job: v1alpha1.JobReference{Name: name}, LocalQueue: "local", ClusterQueue: "q"},
	}}.and(1, requests)
}

func (b builder) and(count int32, requests string) builder {
	b.Spec.PodSets = append(b.Spec.PodSets, v1alpha1.PodSet{Name: fmt.Sprint("set", len(b.Spec.PodSets)), Count: count, Requests: list(requests)})
	return b
}

func (b builder) with(edit func(*v1alpha1.QueuedWorkload)) builder { edit(b.QueuedWorkload); return b }
func (b builder) times(count int32) builder                        { b.Spec.PodSets[0].Count = count; return b }
func (b builder) priority(p int32) builder                         { b.Spec.Priority = p; return b }
func (b builder) selecting(clusters string) builder                { b.Spec.ClusterSelector = clusters; return b }
func (b builder) avoiding(clusters ...string) builder              { b.Status.AvoidClusters = clusters; return b }
func (b builder) pod(spec corev1.PodSpec) builder                  { b.Spec.PodSets[0].Template.Spec = spec; return b }

// running gives its one pod set a flavor on a worker.
func (b builder) running(flavor, worker string) builder {
	b.Status.Assignment = &v1alpha1.Assignment{
		PodSets: []v1alpha1.PodSetAssignment{{Name: "set0", Flavor: flavor, Usage: b.Spec.PodSets[0].Requests}},
		Cluster: &v1alpha1.ClusterReference{Name: worker, UID: types.UID(worker)}, Charged: true,
	}
	return b
}

// cleared has room in its ClusterQuotas, and so may preempt.
func (b builder) cleared() builder {
	b.Status.QuotaWait = &v1alpha1.QuotaWait{Preempting: true, RoomSince: &metav1.Time{Time: epoch}}
	return b
}

func (b builder) evicted() builder {
	b.Status.Assignment.Eviction = &v1alpha1.Eviction{Reason: v1alpha1.EvictionPreempted}
	return b
}

func jobs(b ...builder) []builder { return b }

// snapshotOf has a queue "q" for all namespaces and one big worker, "w". Earlier jobs are older.
func snapshotOf(flavors []v1alpha1.Flavor, jobs ...builder) Snapshot {
	v := Snapshot{
		Queue: &v1alpha1.ClusterQueue{
			ObjectMeta: metav1.ObjectMeta{Name: "q", UID: "q", ResourceVersion: "1"},
			Spec:       v1alpha1.ClusterQueueSpec{NamespaceSelector: &metav1.LabelSelector{}, Flavors: flavors},
		},
		Namespaces: map[string]labels.Set{"team": {"team": "a"}},
		LocalQueues: map[types.NamespacedName]*v1alpha1.LocalQueue{
			{Namespace: "team", Name: "local"}: {ObjectMeta: metav1.ObjectMeta{Name: "local"}, Spec: v1alpha1.LocalQueueSpec{ClusterQueue: "q"}},
			{Namespace: "team", Name: "other"}: {ObjectMeta: metav1.ObjectMeta{Name: "other"}, Spec: v1alpha1.LocalQueueSpec{ClusterQueue: "q"}},
		},
		Clusters: []v1alpha1.RemoteCluster{cluster("w", "eu", bigNode)},
		Now:      epoch.Add(time.Hour),
	}
	for i, b := range jobs {
		b.Spec.Created = metav1.NewTime(epoch.Add(time.Duration(i) * time.Second))
		if a := b.Status.Assignment; a != nil {
			a.Time = b.Spec.Created
		}
		v.Workloads = append(v.Workloads, b.QueuedWorkload)
	}
	return v
}

// verdicts returns, by name, "flavor+flavor@worker", or the reason of an eviction or a wait.
func verdicts(p *Decision) map[string]string {
	got := map[string]string{}
	for _, entry := range p.SetAside {
		var names []string
		for _, set := range entry.PodSets {
			names = append(names, set.Flavor)
		}
		got[entry.Name] = strings.Join(names, "+")
		if entry.Cluster != nil {
			got[entry.Name] += "@" + entry.Cluster.Name
		}
	}
	for _, w := range p.Evictions {
		got[w.Name] += w.Status.Assignment.Eviction.Reason
	}
	for _, w := range p.Preemptors {
		got[w.Name] += "asks for " + w.Status.QuotaWait.Flavors["set0"] + ", "
	}
	for _, w := range p.Waiting {
		got[w.Workload.Name] += w.Reason
	}
	return got
}
