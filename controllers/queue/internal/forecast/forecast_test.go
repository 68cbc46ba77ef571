package forecast

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/order"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/place"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const gpu = "example.com/gpu"

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func gpus(count int64) corev1.ResourceList {
	return corev1.ResourceList{gpu: *resource.NewQuantity(count, resource.DecimalSI)}
}

func node(free int64) corev1.ResourceList {
	list := gpus(free)
	list[corev1.ResourcePods] = resource.MustParse("110")
	return list
}

// gpuLimits is, by namespace, the GPUs that its ClusterQuota has free.
type gpuLimits map[string]int64

func (l gpuLimits) Free(namespace string) flavor.Amounts {
	return flavor.In(namespace, gpus(l[namespace]))
}

func (l gpuLimits) Cost(w *v1alpha1.QueuedWorkload, _ map[string]string) flavor.Amounts {
	if _, limited := l[w.Namespace]; !limited {
		return nil
	}
	return flavor.In(w.Namespace, w.Spec.PodSets[0].Requests)
}

// scene has queues, each with a namespace of its name, and workers whose nodes have 8 GPUs.
type scene struct {
	scheduler.Snapshot
	workloads []*v1alpha1.QueuedWorkload
}

func newScene(quota int64, queues ...string) *scene {
	s := &scene{Snapshot: scheduler.Snapshot{
		Now: epoch, Backlog: &order.Backlog{}, Tenants: gpuLimits{}, Offers: map[string]*place.Offer{},
		Namespaces: map[string]labels.Set{}, LocalQueues: map[types.NamespacedName]*v1alpha1.LocalQueue{},
	}}
	for _, name := range queues {
		q := &v1alpha1.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ClusterQueueSpec{
			NamespaceSelector: &metav1.LabelSelector{}, QueueingStrategy: v1alpha1.Backfill, RunOn: v1alpha1.RunOnWorkers,
			Flavors: []v1alpha1.Flavor{{Name: "f", Quota: gpus(quota)}}, Preemption: v1alpha1.Preemption{Reclaim: v1alpha1.ReclaimAny},
		}}
		if len(queues) > 1 {
			s.Cohort, q.Spec.Cohort, q.Status.Cohort = &v1alpha1.Cohort{}, "all", "all"
		}
		s.Queues, s.Namespaces[name] = append(s.Queues, q), labels.Set{}
		s.LocalQueues[types.NamespacedName{Namespace: name, Name: "main"}] = &v1alpha1.LocalQueue{Spec: v1alpha1.LocalQueueSpec{ClusterQueue: name}}
	}
	return s
}

func offerOf(worker string, levels []v1alpha1.NodeLevel) *place.Offer {
	return place.NewOffer(&v1alpha1.Offer{Cluster: types.UID(worker), Accepted: math.MaxInt32, Groups: []v1alpha1.NodeGroup{{Allocatable: node(8), Levels: levels}}})
}

// worker adds one whose nodes have so many GPUs free.
func (s *scene) worker(name string, free ...int64) *scene {
	c := v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
	c.Status.Conditions = []metav1.Condition{{Type: v1alpha1.RemoteClusterActive, Status: metav1.ConditionTrue}}
	var levels []v1alpha1.NodeLevel
	for _, count := range free {
		levels = append(levels, v1alpha1.NodeLevel{Nodes: 1, Usable: node(8), Free: node(count)})
	}
	s.Clusters, s.Offers[name] = append(s.Clusters, c), offerOf(name, levels)
	return s
}

// waits adds a Job, which declares no run time if minutes is 0.
func (s *scene) waits(queue string, count int64, minutes float64) *v1alpha1.QueuedWorkload {
	name := fmt.Sprintf("job-%05d", len(s.workloads))
	w := &v1alpha1.QueuedWorkload{ObjectMeta: metav1.ObjectMeta{Namespace: queue, Name: name, UID: types.UID(name)}, Spec: v1alpha1.QueuedWorkloadSpec{
		Job: v1alpha1.JobReference{Name: name}, LocalQueue: "main", ClusterQueue: queue, Created: metav1.NewTime(epoch),
		PodSets: []v1alpha1.PodSet{{Name: "main", Count: 1, Requests: gpus(count)}},
	}}
	if minutes > 0 {
		w.Spec.MaxRunTime = &metav1.Duration{Duration: time.Duration(minutes * float64(time.Minute)).Truncate(time.Second)}
	}
	s.workloads = append(s.workloads, w)
	return w
}

// runs adds one that the first worker has just accepted.
func (s *scene) runs(queue string, count int64, minutes float64) {
	w, on := s.waits(queue, count, minutes), s.Clusters[0]
	workload.Assign(w, &v1alpha1.Assignment{
		Time: metav1.NewTime(epoch), Cluster: &v1alpha1.ClusterReference{Name: on.Name, UID: on.UID}, Charged: true,
		PodSets: []v1alpha1.PodSetAssignment{{Name: "main", Flavor: "f", Usage: gpus(count)}},
	})
	workload.RecordCopy(w, "copy", "", int64(len(s.workloads)), epoch)
}

// describe gives the minute at which each Job of a line starts, with a ? if that rests on Jobs without a run time.
func describe(f v1alpha1.Forecast) string {
	words := slices.Repeat([]string{string(f.Unknown)}, len(f.Line))
	for _, start := range f.Starts {
		if words[start.Position-1] = fmt.Sprint(int(start.Time.Sub(epoch).Minutes())); start.Untimed {
			words[start.Position-1] += "?"
		}
	}
	return strings.Join(words, " ")
}

func TestStarts(t *testing.T) {
	for name, test := range map[string]struct {
		queues []string
		free   []int64
		jobs   func(*scene)
		want   string
	}{
		"one after another": {[]string{"a"}, []int64{0}, func(s *scene) { s.runs("a", 8, 30); s.waits("a", 8, 20); s.waits("a", 8, 5) }, "30 50"},
		"behind a Job without a run time": {[]string{"a"}, []int64{0}, func(s *scene) {
			s.runs("a", 4, 0)
			s.runs("a", 4, 5)
			s.waits("a", 4, 60)
			s.waits("a", 8, 5)
		}, "5? NoRunTime"},
		"behind another pool's Job": {[]string{"a"}, []int64{4}, func(s *scene) { s.waits("a", 8, 5) }, "NoRoom"},
		"until a whole node is free": {[]string{"a"}, []int64{0, 2}, func(s *scene) {
			s.runs("a", 4, 10)
			s.runs("a", 4, 40)
			s.runs("a", 6, 20)
			s.waits("a", 8, 5)
		}, "20"},
		"a stopping Job's node may have gone to another already": {[]string{"a"}, []int64{0}, func(s *scene) {
			s.runs("a", 8, 10)
			s.runs("a", 8, 30)
			for _, w := range s.workloads {
				workload.RecordNodes(w, []v1alpha1.PlannedPods{{Node: "only", PodSet: "main", Count: 1}})
			}
			workload.Evict(s.workloads[0], v1alpha1.ReasonDeadlineExceeded, "")
			s.waits("a", 8, 5)
		}, "30"},
		"held room is only for those that end in time": {[]string{"a"}, []int64{0}, func(s *scene) {
			s.runs("a", 4, 15)
			s.runs("a", 4, 60)
			s.waits("a", 8, 10)
			s.waits("a", 4, 90)
			s.waits("a", 4, 30)
		}, "60 70 15"},
		"a priority comes first, and preempts": {[]string{"a"}, []int64{0}, func(s *scene) {
			s.Queues[0].Spec.Preemption.WithinQueue = v1alpha1.PreemptLowerPriority
			s.runs("a", 8, 30)
			s.waits("a", 8, 5)
			s.waits("a", 8, 10).Spec.Priority = 1
		}, "0 40"},
		"a lender reclaims": {[]string{"a", "b"}, []int64{0, 0, 0}, func(s *scene) {
			s.runs("b", 8, 30)
			s.runs("b", 8, 30)
			s.runs("b", 8, 30)
			s.waits("a", 8, 5)
		}, "0"},
		"a ClusterQuota lets one run at a time": {[]string{"a"}, []int64{8}, func(s *scene) {
			s.Tenants = gpuLimits{"a": 2}
			s.waits("a", 2, 10)
			s.waits("a", 2, 10)
			s.waits("a", 2, 10)
		}, "0 10 20"},
		"a worker that does not answer frees nothing": {[]string{"a"}, []int64{0}, func(s *scene) {
			s.runs("a", 8, 30)
			s.waits("a", 8, 5)
			s.Clusters[0].Status.Conditions = nil
		}, "NoRunTime"},
	} {
		s := newScene(16, test.queues...).worker("w", test.free...)
		test.jobs(s)
		before := (&v1alpha1.QueuedWorkloadList{Items: values(s.workloads)}).DeepCopy()
		if got := describe(Of(t.Context(), s.Snapshot, s.workloads)["a"]); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
		if !equality.Semantic.DeepEqual(before.Items, values(s.workloads)) {
			t.Errorf("%s: the cache's Workloads were changed", name)
		}
	}
}

func values(workloads []*v1alpha1.QueuedWorkload) (all []v1alpha1.QueuedWorkload) {
	for _, w := range workloads {
		all = append(all, *w)
	}
	return all
}

func TestPositionsNeedNoTime(t *testing.T) {
	s := newScene(8, "a").worker("w", 8)
	low, high := s.waits("a", 1, 1), s.waits("a", 2, 1)
	high.Spec.Priority = 1
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if f := Of(ctx, s.Snapshot, s.workloads)["a"]; describe(f) != "TooFar TooFar" || !slices.Equal(f.Line, []string{workload.Ticket(high), workload.Ticket(low)}) {
		t.Errorf("got %+v", f)
	}
}

// The pool here is itself simulated, but the forecasts see only its offers and its Workloads, as real ones do.
func TestNineEstimatesInTenHold(t *testing.T) {
	good, all := 0, 0
	for seed := range uint64(6) {
		random, teams := rand.New(rand.NewPCG(seed, 0)), []string{"a", "b"}
		s := newScene(16, teams...).worker("east", 8, 8).worker("west", 8, 8)
		for range 40 {
			s.waits(teams[random.IntN(2)], 1<<random.IntN(4), 5+25*random.Float64())
		}
		s.Backlog.Sync(s.workloads)
		pool, started := newWorld(s.Snapshot, s.workloads), map[string]time.Time{}
		pool.started = func(w *v1alpha1.QueuedWorkload) {
			for i := range pool.workers[workload.Cluster(w)].takes[w.UID] {
				workload.RecordNodes(w, []v1alpha1.PlannedPods{{Node: fmt.Sprint("node-", i), PodSet: "main", Count: 1}})
			}
			first := *w
			first.Status.Attempt--
			started[workload.Ticket(&first)] = pool.Now
		}
		asked, given := epoch, map[time.Time]map[string]v1alpha1.Forecast{}
		pool.run(func() bool {
			if pool.Now.Sub(asked) >= 10*time.Minute {
				asked = pool.Now
				given[asked] = Of(t.Context(), pool.seen(), slices.Collect(maps.Values(pool.workloads)))
			}
			return len(pool.workloads) > 0
		})
		for asked, forecasts := range given {
			for _, f := range forecasts {
				all += len(f.Line)
				for _, start := range f.Starts {
					if actual := started[f.Line[start.Position-1]]; actual.Sub(start.Time.Time).Abs() <= max(actual.Sub(asked)/10, 5*time.Second) {
						good++
					}
				}
			}
		}
	}
	if t.Logf("%d of %d estimates held", good, all); all < 100 || 10*good < 9*all {
		t.Error("want nine in ten")
	}
}

// seen returns what the pool's owner would see, with the nodes in the order of their free GPUs.
func (p *world) seen() scheduler.Snapshot {
	s := p.Snapshot
	s.Backlog, s.Tenants, s.Offers = &order.Backlog{}, gpuLimits{}, map[string]*place.Offer{}
	for name, on := range p.workers {
		var levels []v1alpha1.NodeLevel
		for _, n := range on.room.Nodes {
			levels = append(levels, v1alpha1.NodeLevel{Nodes: int32(n.Count), Usable: node(8), Free: node(n.Free[gpu])})
		}
		slices.SortFunc(levels, func(a, b v1alpha1.NodeLevel) int { return new(a.Free[gpu]).Cmp(b.Free[gpu]) })
		s.Offers[name] = offerOf(name, levels)
	}
	return s
}

func BenchmarkALongLine(b *testing.B) {
	s, random := newScene(800, "a").worker("w", slices.Repeat([]int64{8}, 100)...), rand.New(rand.NewPCG(1, 0))
	for range 20000 {
		s.waits("a", 1<<random.IntN(4), float64(10*(1+random.IntN(6))))
	}
	s.Backlog.Sync(s.workloads)
	for b.Loop() {
		ctx, cancel := context.WithTimeout(b.Context(), time.Second)
		b.ReportMetric(float64(len(Of(ctx, s.Snapshot, s.workloads)["a"].Starts)), "starts")
		cancel()
	}
}
