package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/order"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/place"
	"github.com/shardfleet/shardfleet/internal/workload"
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
			Summary:    &v1alpha1.NodeSummary{Allocatable: list("pods=100 " + node)},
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
		Cluster: &v1alpha1.ClusterReference{Name: worker, UID: types.UID(worker)}, Charged: true, CopyUID: "copy",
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

// in moves it to another queue, whose LocalQueue has the same name.
func (b builder) in(queue string) builder {
	b.Spec.ClusterQueue, b.Spec.LocalQueue = queue, queue
	return b
}

func (b builder) lasting(d time.Duration) builder {
	b.Spec.MaxRunTime = &metav1.Duration{Duration: d}
	return b
}

// holding has a planned hold on the worker "w".
func (b builder) holding(flavor string, preempting bool, plan v1alpha1.HoldPlan) builder {
	b.Status.Hold = &v1alpha1.Hold{
		PodSets: []v1alpha1.PodSetAssignment{{Name: "set0", Flavor: flavor}}, Cluster: &v1alpha1.ClusterReference{Name: "w", UID: "w"},
		Preempting: preempting, Plan: &plan,
	}
	return b
}

// scene is a Snapshot in a form that is easy to edit. Queue is the first of its Queues.
type scene struct {
	Snapshot
	Queue     *v1alpha1.ClusterQueue
	Workloads []*v1alpha1.QueuedWorkload
	// offers is by worker. One that has none offers its one node, empty, with labels that may be any.
	offers map[string]*v1alpha1.Offer
}

// offer has nodes of 8 GPUs, with so many free.
func offer(free ...int) *v1alpha1.Offer {
	group := v1alpha1.NodeGroup{Allocatable: list("cpu=100 gpu=8 pods=100")}
	for _, gpus := range free {
		group.Levels = append(group.Levels, v1alpha1.NodeLevel{Nodes: 1, Usable: group.Allocatable, Free: list(fmt.Sprint("cpu=100 pods=100 gpu=", gpus))})
	}
	return &v1alpha1.Offer{Groups: []v1alpha1.NodeGroup{group}}
}

func (v *scene) snapshot() Snapshot {
	s := v.Snapshot
	s.Backlog, s.Offers = &order.Backlog{}, map[string]*place.Offer{}
	s.Backlog.Sync(v.Workloads)
	for _, c := range v.Clusters {
		node := c.Status.Summary.Allocatable
		o := cmp.Or(v.offers[c.Name], &v1alpha1.Offer{MoreHidden: true, Groups: []v1alpha1.NodeGroup{
			{Allocatable: node, Levels: []v1alpha1.NodeLevel{{Nodes: 1, Usable: node, Free: node}}},
		}})
		o.Cluster = c.UID
		s.Offers[c.Name] = place.NewOffer(o)
	}
	return s
}

func (v *scene) decide() *Decision { return Decide(v.snapshot()) }

// conclude writes holds, and answers that they need no victims on nodes, until a decision evicts or has no more.
func (v *scene) conclude() *Decision {
	for range 10 {
		d := v.decide()
		if len(d.Holds) == 0 || len(d.Evictions) > 0 {
			return d
		}
		for _, w := range d.Holds {
			if hold := w.Status.Hold; hold != nil && hold.Cluster != nil && hold.Plan == nil {
				workload.PlanHold(w, &v1alpha1.HoldPlan{})
			}
			v.Workloads[slices.IndexFunc(v.Workloads, func(old *v1alpha1.QueuedWorkload) bool { return old.UID == w.UID })] = w
		}
	}
	panic("the holds never settle")
}

// join puts the queue "q" in a cohort, with others that have the given flavors.
func (v *scene) join(others map[string][]v1alpha1.Flavor) {
	v.Cohort = &v1alpha1.Cohort{ObjectMeta: metav1.ObjectMeta{Name: "c"}}
	v.Queue.Spec.Cohort, v.Queue.Status.Cohort, v.Queue.Spec.Preemption.Reclaim = "c", "c", v1alpha1.ReclaimAny
	for _, name := range slices.Sorted(maps.Keys(others)) {
		q := v.Queue.DeepCopy()
		q.Name, q.Spec.Flavors = name, others[name]
		v.Queues = append(v.Queues, q)
		v.LocalQueues[types.NamespacedName{Namespace: "team", Name: name}] = &v1alpha1.LocalQueue{Spec: v1alpha1.LocalQueueSpec{ClusterQueue: name}}
	}
}

// snapshotOf has a queue "q" for all namespaces and one big worker, "w". Earlier jobs are older.
func snapshotOf(flavors []v1alpha1.Flavor, jobs ...builder) *scene {
	v := &scene{Queue: &v1alpha1.ClusterQueue{
		ObjectMeta: metav1.ObjectMeta{Name: "q", UID: "q", ResourceVersion: "1"},
		Spec:       v1alpha1.ClusterQueueSpec{NamespaceSelector: &metav1.LabelSelector{}, Flavors: flavors},
	}}
	v.Snapshot = Snapshot{
		Queues:     []*v1alpha1.ClusterQueue{v.Queue},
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
	for _, like := range p.Waiting {
		for _, w := range like.Workloads {
			got[w.Name] += like.Reason
		}
	}
	return got
}
