package shard

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// journal is a server's history: the objects by name at each resourceVersion.
type journal []map[string]*corev1.ConfigMap

func keyOfConfigMap(obj *corev1.ConfigMap) Key { return Key{Kind: "test", Name: obj.Labels["key"]} }

func (j journal) selected(version int, partitions partition.Set) map[string]*corev1.ConfigMap {
	objects := maps.Clone(j[version])
	maps.DeleteFunc(objects, func(_ string, obj *corev1.ConfigMap) bool { return !partitions.Has(keyOfConfigMap(obj).Partition()) })
	return objects
}

// send delivers what a watch with a selector sees of one version. An object that leaves arrives as deleted.
func (j journal) send(version int, sink *partitionSink[*corev1.ConfigMap]) {
	before, after := j.selected(version-1, sink.partitions), j.selected(version, sink.partitions)
	for name, obj := range before {
		if after[name] == nil {
			obj = obj.DeepCopy()
			obj.ResourceVersion = strconv.Itoa(version)
			sink.Delete(obj)
		}
	}
	for name, obj := range after {
		if before[name] != obj {
			sink.Put(obj)
		}
	}
	sink.UpdateResourceVersion(strconv.Itoa(version))
}

func TestAReshapedCacheConvergesAndNeverGoesBack(t *testing.T) {
	const versions = 60
	keys := []string{"a", "b", "c"}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		history := journal{{}, {}}
		for version := len(history); version <= versions; version++ {
			objects, obj := maps.Clone(history[version-1]), &corev1.ConfigMap{}
			obj.Name, obj.ResourceVersion = fmt.Sprint("object-", random.IntN(3)), strconv.Itoa(version)
			obj.Labels = map[string]string{"key": keys[random.IntN(len(keys))]}
			if objects[obj.Name] = obj; random.IntN(4) == 0 {
				delete(objects, obj.Name)
			}
			history = append(history, objects)
		}

		cache := &Cache[*corev1.ConfigMap]{replica: &Replica{}, store: newStore(keyOfConfigMap, prometheus.NewGauge(prometheus.GaugeOpts{Name: "objects", Help: "Objects."}))}
		cache.subscribers = append(cache.subscribers, func(c change[*corev1.ConfigMap]) {
			if c.existed && c.exists && number(c.after.ResourceVersion) <= number(c.before.ResourceVersion) {
				t.Fatalf("seed %d: %s went from version %s to %s", seed, c.after.Name, c.before.ResourceVersion, c.after.ResourceVersion)
			}
		})

		var scope partition.Set
		for position, last := 1, false; !last; {
			next := partition.Of(Key{"test", keys[random.IntN(3)]}.Partition(), Key{"test", keys[random.IntN(3)]}.Partition())
			// The list may be a little behind the watch, or far ahead.
			listedAt := max(1, min(versions, position-2+random.IntN(12)))
			var listed []*corev1.ConfigMap
			for _, obj := range history.selected(listedAt, next.Minus(scope)) {
				listed = append(listed, obj)
			}
			cache.update(func(s *store[*corev1.ConfigMap]) []change[*corev1.ConfigMap] {
				return s.reshape(next, next.Minus(scope), listed, strconv.Itoa(listedAt))
			})
			scope, position = next, number(cache.store.oldestVersion(next))

			sink := &partitionSink[*corev1.ConfigMap]{cache: cache, partitions: scope}
			until := min(versions, position+random.IntN(15))
			for last = until == versions; position < until; position++ {
				history.send(position+1, sink)
			}
		}

		got := map[string]*corev1.ConfigMap{}
		for name, obj := range cache.store.objects {
			got[name.Name] = obj
		}
		if want := history.selected(versions, scope); !maps.Equal(got, want) {
			t.Fatalf("seed %d: the cache holds %v, want %v", seed, got, want)
		}
	}
}

func number(version string) int {
	n, _ := strconv.Atoi(version)
	return n
}
