package order

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/workload"
)

func job(namespace, name string, priority int32, second int64) *v1alpha1.QueuedWorkload {
	return &v1alpha1.QueuedWorkload{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       v1alpha1.QueuedWorkloadSpec{Priority: priority, Created: metav1.Unix(second, 0)},
	}
}

func pending(name, queue, local string, priority int32, second int64) *v1alpha1.QueuedWorkload {
	w := job("n", name, priority, second)
	w.UID, w.Spec.ClusterQueue, w.Spec.LocalQueue = types.UID(name), queue, local
	return w
}

func walk(b *Backlog, scores Scores, each func(*v1alpha1.QueuedWorkload)) (names []string) {
	for run := range Walk(b.Runs(), scores) {
		each(run.Head())
		names, run.Workloads = append(names, run.Head().Name), run.Workloads[1:]
	}
	return names
}

func TestWalk(t *testing.T) {
	var b Backlog
	b.Sync([]*v1alpha1.QueuedWorkload{
		pending("a-new", "a", "y", 0, 5), pending("a-old", "a", "x", 0, 1), pending("a-next", "a", "x", 0, 2), pending("a-urgent", "a", "x", 1, 6),
		pending("b-old", "b", "z", 9, 3), pending("b-new", "b", "z", 0, 4),
	})
	for name, c := range map[string]struct {
		fairQueues, fairLocals bool
		want                   string
	}{
		"priorities count only within a queue":  {want: "b-old b-new a-urgent a-old a-next a-new"},
		"queues take turns as they are charged": {fairQueues: true, want: "b-old a-urgent a-old b-new a-next a-new"},
		"so do LocalQueues, within a priority":  {fairLocals: true, want: "b-old b-new a-urgent a-new a-old a-next"},
	} {
		t.Run(name, func(t *testing.T) {
			used := map[string]float64{}
			scores := Scores{
				Fair:       func(string) bool { return c.fairLocals },
				LocalQueue: func(_ string, local types.NamespacedName) float64 { return used[local.Name] },
			}
			if c.fairQueues {
				scores.Queue = func(queue string) float64 { return used[queue] }
			}
			got := walk(&b, scores, func(w *v1alpha1.QueuedWorkload) { used[w.Spec.ClusterQueue]++; used[w.Spec.LocalQueue]++ })
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %v, want %s", got, c.want)
			}
		})
	}
}

func TestABacklogStaysInOrderThroughChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var b Backlog
	all := map[string]*v1alpha1.QueuedWorkload{}
	for range 500 {
		var touched []string
		for range random.IntN(5) {
			w := pending(fmt.Sprint(random.IntN(30)), "q", fmt.Sprint(random.IntN(2)), random.Int32N(3), random.Int64N(10))
			touched = append(touched, w.Name)
			switch all[w.Name] = w; random.IntN(6) {
			case 0:
				delete(all, w.Name)
			case 1:
				w.Status.Assignment = &v1alpha1.Assignment{}
			case 2:
				w.Status.AvoidClusters = []string{"w"}
			}
		}
		if random.IntN(2) == 0 {
			b.Sync(slices.Collect(maps.Values(all)))
		} else {
			var changed []*v1alpha1.QueuedWorkload
			var gone []types.NamespacedName
			for _, name := range touched {
				if w := all[name]; w != nil {
					changed = append(changed, w)
				} else {
					gone = append(gone, nameOf(pending(name, "q", "0", 0, 0)))
				}
			}
			b.Apply(changed, gone)
		}
		var waiting []string
		var holding []*v1alpha1.QueuedWorkload
		for _, w := range slices.SortedFunc(maps.Values(all), workload.Compare) {
			if w.Pending() {
				waiting = append(waiting, w.Name)
			} else {
				holding = append(holding, w)
			}
		}
		got := walk(&b, Scores{Fair: func(string) bool { return false }}, func(*v1alpha1.QueuedWorkload) {})
		if !slices.Equal(got, waiting) || !slices.Equal(b.Holders(), holding) {
			t.Fatalf("got %v and %d holders, want %v and %d", got, len(b.Holders()), waiting, len(holding))
		}
	}
}

func TestRecentUseHalvesAndIsWrittenOnlyWhenTheShareChanges(t *testing.T) {
	at := func(hours int) time.Time { return time.Unix(0, 0).Add(time.Duration(hours) * time.Hour) }
	busy := Record(nil, 0.8, time.Hour, at(0))
	if again := Record(busy, 0.8, time.Hour, at(1)); again != busy {
		t.Errorf("an unchanged share was recorded as %+v", again)
	}
	idle := Record(busy, 0, time.Hour, at(2))
	for hours, want := range map[int]float64{2: 0.6, 3: 0.3, 4: 0.15} {
		if got := Average(idle, time.Hour, at(hours)); math.Abs(got-want) > 1e-9 {
			t.Errorf("after %d hours the average is %v, want %v", hours, got, want)
		}
	}
	if left := Record(idle, 0, time.Hour, at(40)); left != nil {
		t.Errorf("long after, %+v is remembered", left)
	}
}

func TestBatch(t *testing.T) {
	for name, c := range map[string]struct {
		strategy             v1alpha1.QueueingStrategy
		left, flood, podSets int
		want                 map[string]int
		full                 bool
	}{
		"a few all fit":                  {flood: 3, podSets: 1, want: map[string]int{"flood": 3, "late": 1}},
		"a flood leaves a place":         {flood: 500, podSets: 1, want: map[string]int{"flood": 63, "late": 1}, full: true},
		"unless the order is strict":     {strategy: v1alpha1.StrictFIFO, flood: 500, podSets: 1, want: map[string]int{"flood": 64}, full: true},
		"pod sets bound it too":          {flood: 500, podSets: 8, want: map[string]int{"flood": 15, "late": 1}, full: true},
		"earlier entries keep their own": {left: 62, flood: 3, podSets: 1, want: map[string]int{"": 62, "flood": 2}, full: true},
	} {
		t.Run(name, func(t *testing.T) {
			pending := append(slices.Repeat([]*v1alpha1.QueuedWorkload{job("flood", "", 0, 0)}, c.flood), job("late", "", 0, 0))
			runs := []*Run{{Workloads: pending[:c.flood]}, {Workloads: pending[c.flood:]}}
			b := NewBatch(make([]v1alpha1.AssignmentSetAside, c.left), runs, c.strategy == v1alpha1.StrictFIFO)
			for i := 0; i < len(pending) && !b.Settled(); i++ {
				b.Seen(pending[i].Namespace, 1)
				b.Offer(v1alpha1.AssignmentSetAside{Namespace: pending[i].Namespace, PodSets: make([]v1alpha1.PodSetAssignment, c.podSets)})
			}
			entries, full := b.Close()
			got := map[string]int{}
			for _, entry := range entries {
				got[entry.Namespace]++
			}
			if !maps.Equal(got, c.want) || full != c.full {
				t.Errorf("got %v and full %t, want %v and %t", got, full, c.want, c.full)
			}
		})
	}
}
