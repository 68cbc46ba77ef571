package room

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
)

// varied returns a worker whose nodes differ in up to variety ways in each respect.
func varied(t testing.TB, rng *rand.Rand, nodes, podsANode, variety int) *world {
	w := newWorld(t, nodes)
	for _, node := range w.site.Items {
		node.Status.Allocatable = amounts(fmt.Sprintf("%s=%d cpu=%d memory=%dMi pods=110", gpu, 8-rng.IntN(min(variety, 9)), 64+rng.IntN(variety), 500_000+rng.IntN(variety)*999))
		for key := range 40 {
			if value := rng.IntN(1 + variety>>key); value > 0 || key > 5 {
				node.Labels[fmt.Sprint("example.com/key-", key)] = fmt.Sprint("value-", value)
			}
		}
		if rng.IntN(4) == 0 {
			node.Spec.Taints = []corev1.Taint{{Key: "taint", Value: fmt.Sprint(rng.IntN(variety)), Effect: corev1.TaintEffectNoSchedule}}
		}
		for i := range podsANode {
			requests := fmt.Sprintf("cpu=%dm memory=%dMi %s=%d", rng.IntN(100_000/podsANode), rng.IntN(800_000/podsANode), gpu, map[bool]int{true: rng.IntN(4)}[i < 2])
			w.pods.Put(newPod(fmt.Sprint(node.Name, "-", i), fmt.Sprint("foreign-", node.Name, i%10), node.Name, amounts(requests)))
		}
	}
	return w
}

func randomSet(rng *rand.Rand, name string, nodes int) fit.PodSet {
	set := fit.PodSet{Name: name, Count: 1 + rng.IntN(1+nodes>>rng.IntN(6)), Requests: fit.AmountsOf(amounts(fmt.Sprintf("pods=1 cpu=%dm memory=%dMi %s=%d", rng.IntN(20_000), rng.IntN(100_000), gpu, rng.IntN(6))))}
	key, value := fmt.Sprint("example.com/key-", rng.IntN(8)), fmt.Sprint("value-", rng.IntN(3))
	term := func(operator corev1.NodeSelectorOperator, values ...string) *corev1.NodeSelector {
		return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}}}
	}
	switch rng.IntN(9) {
	case 0:
		set.Selector = map[string]string{key: value}
	case 1:
		set.Selector = map[string]string{corev1.LabelHostname: fmt.Sprint("n", rng.IntN(nodes))}
	case 2:
		set.Affinity = term(corev1.NodeSelectorOpNotIn, value)
	case 3:
		set.Affinity = term(corev1.NodeSelectorOpDoesNotExist)
	case 4:
		set.Tolerations = []corev1.Toleration{{Key: "taint", Value: "0"}}
	case 5:
		set.Topology, set.Required = key, true
	case 6:
		set.Topology, set.Required = "rack", true
	}
	return set
}

func TestAnOfferIsBoundedAndHidesNoPlace(t *testing.T) {
	fitting, needless := 0, 0
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		nodes := 1 + rng.IntN(400>>rng.IntN(7))
		w := varied(t, rng, nodes, 3, 1<<rng.IntN(7))
		for i := range 3 {
			name := fmt.Sprint("hold-", i)
			w.submit(name, 1+rng.Int32N(3), 1+rng.IntN(4))
			_, _ = w.Hold(w.edit(name, func(q *queued) { q.Status.Hold = &v1alpha1.Hold{Cluster: &v1alpha1.ClusterReference{Name: "w"}} }))
		}
		text, err := json.Marshal(w.survey().offer)
		var offer v1alpha1.Offer
		if err != nil || json.Unmarshal(text, &offer) != nil || len(text) > 64<<10 {
			t.Fatalf("seed %d: the offer has %d bytes: %v", seed, len(text), err)
		}
		offered := fit.Offered(&offer)
		if len(offer.Groups) > v1alpha1.MaxOfferGroups || len(offered.Nodes) > v1alpha1.MaxOfferLevels {
			t.Fatalf("seed %d: the offer has %d groups and %d levels", seed, len(offer.Groups), len(offered.Nodes))
		}
		for range 100 {
			var job fit.Job
			for i := range 1 + rng.IntN(3) {
				job.PodSets = append(job.PodSets, randomSet(rng, fmt.Sprint(i), nodes))
			}
			_, really := w.view.Place(job, w.time)
			switch _, shown := offered.Place(job, w.time); {
			case really == nil && shown != nil:
				t.Errorf("seed %d: %+v fits, but by the offer %s", seed, job.PodSets, shown.Explain("w"))
			case really == nil:
				fitting++
			case shown == nil:
				needless++
			}
		}
	}
	if t.Logf("%d Jobs fit, and %d more seem to", fitting, needless); fitting < 1000 {
		t.Error("too few Jobs fit")
	}
}

func TestOnlyDevicesAndTheFleetsJobsAreUrgent(t *testing.T) {
	w := newWorld(t, 4)
	w.pods.Put(newPod("base", "", "n0", amounts("cpu=500m memory=1Gi")))
	last := w.survey()
	expect := func(what string, changed, urgent bool) {
		t.Helper()
		now := w.survey()
		if got := [2]bool{!equality.Semantic.DeepEqual(now.offer, last.offer), now.gist != last.gist}; got != [2]bool{changed, urgent} {
			t.Errorf("%s: changed and urgent are %v", what, got)
		}
		last = now
	}
	w.pods.Put(newPod("small", "", "n0", amounts("cpu=100m memory=100Mi")))
	expect("a small foreign pod", false, false)
	w.pods.Put(newPod("large", "", "n0", amounts("cpu=30")))
	expect("a large one", true, false)
	w.pods.Put(newPod("model", "", "n1", gpus(1)))
	expect("one with a GPU", true, true)
	w.expect("n0", "job", 1, 8)
	expect("a Job", true, true)
	w.pods.Put(newPod("job", "job", "n0", gpus(8)))
	expect("its pod", false, false)
}

// BenchmarkLargeWorker has 1,000 nodes and 30,000 pods, of which 2,000 are each a Job of the fleet.
func BenchmarkLargeWorker(b *testing.B) {
	heap := func() float64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	before := heap()
	w := varied(b, rand.New(rand.NewPCG(1, 0)), 1000, 28, 4)
	for i := range 2000 {
		name := fmt.Sprint("job-", i)
		w.submit(name, 1, 1, func(q *queued) {
			q.Status.Assignment = &v1alpha1.Assignment{Cluster: &v1alpha1.ClusterReference{Name: "w"}, CopyUID: "copy-" + q.UID}
		})
		w.pods.Put(newPod(name, name, fmt.Sprint("n", i/2), gpus(1)))
	}
	w.survey()
	used := heap() - before

	measure := func(name string, limit time.Duration, work func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
			b.ReportMetric(used, "heap-MiB")
			if each := b.Elapsed() / time.Duration(b.N); used >= 60 || limit > 0 && each >= limit {
				b.Errorf("the worker takes %.1f MiB, and this takes %s", used, each)
			}
		})
	}
	gang := fit.Job{PodSets: []fit.PodSet{
		{Name: "workers", Count: 32, Requests: fit.Amounts{gpu: 2, "cpu": 4000, "memory": 1 << 30, "pods": 1}, Topology: "example.com/key-0", Required: true},
		{Name: "launcher", Count: 1, Requests: fit.Amounts{"cpu": 1000, "pods": 1}, Selector: map[string]string{"example.com/key-9": "value-0"}},
	}}
	measure("fit", 5*time.Millisecond, func() {
		if _, short := w.view.Place(gang, w.time); short != nil {
			b.Fatal(short.Explain("w"))
		}
	})
	measure("view", 0, func() { w.refresh() })
	measure("offer", 0, func() { w.survey() })
	w.submit("large", 16, 4)
	waiting := w.edit("large", func(q *queued) { q.Status.Hold = &v1alpha1.Hold{Cluster: &v1alpha1.ClusterReference{Name: "w"}} })
	measure("hold", 0, func() {
		clear(w.holds)
		if _, err := w.Hold(waiting); err != nil {
			b.Fatal(err)
		}
	})
}
