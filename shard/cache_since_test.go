package shard

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestDeltasAddUpToTheKey(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	s := newStore(func(pod *corev1.Pod) Key { return NamespaceKey(pod.Spec.NodeName) }, prometheus.NewGauge(prometheus.GaugeOpts{}))
	key := NamespaceKey("a")
	s.partitionVersions[key.Partition()] = "1"

	// One reader keeps up, and the other falls behind the log.
	var cursors [2]Cursor
	seen := [2]map[client.ObjectKey]*corev1.Pod{{}, {}}
	var wholes [2]int
	const changes = 10_000
	for i := range changes {
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: []string{"a", "b"}[random.IntN(2)]}}
		switch pod.Name = fmt.Sprint(random.IntN(50)); {
		case i%3000 == 0:
			s.forget(key)
		case random.IntN(4) == 0:
			s.remove(client.ObjectKeyFromObject(pod))
		default:
			s.put(pod)
		}
		for reader, every := range []int{3, 1000} {
			if i%every != 0 {
				continue
			}
			delta := s.since(key, &cursors[reader])
			if delta.Whole {
				wholes[reader]++
				clear(seen[reader])
			}
			for _, name := range delta.Gone {
				delete(seen[reader], name)
			}
			for _, pod := range delta.Objects {
				seen[reader][client.ObjectKeyFromObject(pod)] = pod
			}
			if !maps.Equal(seen[reader], s.byKey[key]) {
				t.Fatalf("after %d changes, reader %d has %d objects of %d", i, reader, len(seen[reader]), len(s.byKey[key]))
			}
		}
	}
	if wholes[0] > changes/minChangeLog {
		t.Errorf("a reader that keeps up was given the whole key %d times", wholes[0])
	}
	if s.forget(key); len(s.logs) > 0 {
		t.Error("a key that has gone keeps its log")
	}
}
