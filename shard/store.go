package shard

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// store holds a cache's objects by key, and knows for which keys it holds all of them.
type store[T client.Object] struct {
	keyOf func(T) Key
	size  prometheus.Gauge

	mu      sync.RWMutex // guards the fields below
	objects map[client.ObjectKey]T
	byKey   map[Key]map[client.ObjectKey]T
	// The resourceVersion as of which a key, or a whole partition, is complete. A namespace cache
	// fills the first and a partition cache the second.
	keyVersions       map[Key]string
	partitionVersions [partition.Count]string
	// logs has the keys that someone follows by [Cache.Since].
	logs map[Key]*changeLog
}

// change is what happened to one object. The side that does not exist is zero.
type change[T client.Object] struct {
	before, after   T
	existed, exists bool
}

func newStore[T client.Object](keyOf func(T) Key, size prometheus.Gauge) *store[T] {
	return &store[T]{
		keyOf: keyOf, size: size,
		objects:     map[client.ObjectKey]T{},
		byKey:       map[Key]map[client.ObjectKey]T{},
		keyVersions: map[Key]string{},
		logs:        map[Key]*changeLog{},
	}
}

// The methods below need mu held.

// version is empty if the store may lack some of key's objects.
func (s *store[T]) version(key Key) string {
	if version, ok := s.keyVersions[key]; ok {
		return version
	}
	return s.partitionVersions[key.Partition()]
}

func (s *store[T]) put(obj T) change[T] {
	name, key := client.ObjectKeyFromObject(obj), s.keyOf(obj)
	before, existed := s.objects[name]
	if existed && s.keyOf(before) != key {
		s.remove(name)
	}
	if s.byKey[key] == nil {
		s.byKey[key] = map[client.ObjectKey]T{}
	}
	s.objects[name], s.byKey[key][name] = obj, obj
	s.note(key, name)
	s.size.Set(float64(len(s.objects)))
	return change[T]{before, obj, existed, true}
}

func (s *store[T]) remove(name client.ObjectKey) change[T] {
	before, existed := s.objects[name]
	if existed {
		key := s.keyOf(before)
		delete(s.objects, name)
		if delete(s.byKey[key], name); len(s.byKey[key]) == 0 {
			delete(s.byKey, key)
		}
		s.note(key, name)
		s.size.Set(float64(len(s.objects)))
	}
	return change[T]{before: before, existed: existed}
}

// replace makes listed take the place of previous, and returns the differences.
func (s *store[T]) replace(previous map[client.ObjectKey]T, listed []T) []change[T] {
	var changes []change[T]
	present := make(map[client.ObjectKey]bool, len(listed))
	for _, obj := range listed {
		present[client.ObjectKeyFromObject(obj)] = true
		if c := s.put(obj); !c.existed || c.before.GetResourceVersion() != obj.GetResourceVersion() {
			changes = append(changes, c)
		}
	}
	for name := range previous {
		if !present[name] {
			changes = append(changes, s.remove(name))
		}
	}
	return changes
}

// holdsNewer reports whether the store has obj at its version or a later one.
func (s *store[T]) holdsNewer(obj T) bool {
	held, ok := s.objects[client.ObjectKeyFromObject(obj)]
	return ok && !listwatch.Older(held.GetResourceVersion(), obj.GetResourceVersion())
}

// forget drops a key's objects. They still exist, so this is no change to report.
func (s *store[T]) forget(key Key) {
	for name := range s.byKey[key] {
		s.remove(name)
	}
	delete(s.keyVersions, key)
}
