package preempt

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/lend"
)

func cpu(n int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

func holder(name, queue string, priority int32, cpus, since int64) *Holder {
	w := &v1alpha1.QueuedWorkload{}
	w.Name, w.UID, w.Spec.ClusterQueue, w.Spec.Priority = name, types.UID(name), queue, priority
	w.Status.Assignment = &v1alpha1.Assignment{Time: metav1.Unix(since, 0), Cluster: &v1alpha1.ClusterReference{Name: "w"}}
	return &Holder{w, flavor.In("f", cpu(cpus))}
}

func fieldOf(quotas map[string]int64, holders ...*Holder) *Field {
	var queues []*v1alpha1.ClusterQueue
	for name, quota := range quotas {
		q := &v1alpha1.ClusterQueue{}
		q.Name, q.Spec.Flavors = name, []v1alpha1.Flavor{{Name: "f", Quota: cpu(quota)}}
		queues = append(queues, q)
	}
	f := &Field{Holders: map[string][]*Holder{}, Staying: lend.NewBook(queues, nil), Score: func(string) float64 { return 0 }}
	for _, h := range holders {
		f.Holders[h.Spec.ClusterQueue] = append(f.Holders[h.Spec.ClusterQueue], h)
		f.Staying.Take(h.Spec.ClusterQueue, h.Takes)
	}
	f.Soon = f.Staying.Clone()
	return f
}

func claimOf(queue string, priority int32, cpus int64) Claim {
	h := holder("claim", queue, priority, cpus, 0)
	return Claim{QueuedWorkload: h.QueuedWorkload, Need: h.Takes, Policy: v1alpha1.Preemption{WithinQueue: v1alpha1.PreemptLowerPriority, Reclaim: v1alpha1.ReclaimAny}}
}

func TestNodesAreFreedOnlyAsFarAsAQueueBorrows(t *testing.T) {
	f := fieldOf(map[string]int64{"lender": 4, "b": 4}, holder("1", "b", 0, 2, 1), holder("2", "b", 0, 2, 2), holder("3", "b", 0, 2, 3))
	claim, _ := f.Open(claimOf("lender", 0, 4))
	want := &Lineup{Borrowed: map[string]int64{"b": 2000}}
	for _, uid := range []types.UID{"3", "2", "1"} {
		want.Candidates = append(want.Candidates, v1alpha1.Candidate{UID: uid, Queue: "b", Size: 2000})
	}
	if got := claim.Lineups()["w"]; !slices.Equal(got.Candidates, want.Candidates) || !maps.Equal(got.Borrowed, want.Borrowed) {
		t.Errorf("the worker is told %+v, want %+v", got, want)
	}
	if victims, ok := claim.Victims(claim.Suspects[2:]); !ok || len(victims) != 1 || victims[0].Name != "1" {
		t.Errorf("the worker's choice of the oldest gave %v and %t", victims, ok)
	}
	if _, ok := claim.Victims(claim.Suspects[1:]); ok {
		t.Error("a queue lost a second Job after the first had paid its debt")
	}
}

func TestVictims(t *testing.T) {
	// Each holder is a priority and its cpu. Later ones have run for less time.
	for name, c := range map[string]struct {
		holders    [][2]int32
		free, need int64
		want       []string
		found      bool
	}{
		"none if there is room":     {[][2]int32{{0, 2}}, 2, 2, nil, true},
		"the lowest priority":       {[][2]int32{{1, 2}, {0, 2}, {2, 2}}, 0, 2, []string{"1"}, true},
		"the newest of equals":      {[][2]int32{{0, 2}, {0, 2}}, 0, 2, []string{"1"}, true},
		"one large before two":      {[][2]int32{{0, 4}, {0, 2}, {0, 2}}, 0, 4, []string{"0"}, true},
		"none that could be spared": {[][2]int32{{0, 1}, {1, 3}}, 0, 3, []string{"1"}, true},
		"never an equal":            {[][2]int32{{0, 1}, {5, 3}}, 0, 3, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			quota, holders := c.free, []*Holder{}
			for i, h := range c.holders {
				quota += int64(h[1])
				holders = append(holders, holder(fmt.Sprint(i), "q", h[0], int64(h[1]), int64(i)))
			}
			f := fieldOf(map[string]int64{"q": quota}, holders...)
			claim, found := f.Open(claimOf("q", 5, c.need))
			var got []string
			victims, _ := claim.Victims(nil)
			for _, s := range victims {
				got = append(got, s.Name)
				if f.Evict(s.Holder); slices.Contains(f.Holders["q"], s.Holder) {
					t.Errorf("%s can be chosen twice", s.Name)
				}
			}
			if found != c.found || !slices.Equal(got, c.want) {
				t.Errorf("got %v and %t, want %v and %t", got, found, c.want, c.found)
			}
		})
	}
}
