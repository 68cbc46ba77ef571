package shard

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// partitionSink applies a watch that starts before the versions of some of its partitions, and so
// replays changes which the store already reflects.
type partitionSink[T client.Object] struct {
	cache      *Cache[T]
	partitions partition.Set
	// resumed is false while a Replace is due that is empty and only starts a watch.
	resumed bool
}

func (p *partitionSink[T]) Replace(listed []T, version string) {
	if !p.resumed {
		p.resumed = true
		return
	}
	p.cache.update(func(s *store[T]) []change[T] {
		for n := range p.partitions.All() {
			s.partitionVersions[n] = version
		}
		return s.replace(s.objects, s.within(p.partitions, listed))
	})
}

func (p *partitionSink[T]) Put(obj T)    { p.apply(obj, true) }
func (p *partitionSink[T]) Delete(obj T) { p.apply(obj, false) }

func (p *partitionSink[T]) apply(obj T, exists bool) {
	p.cache.update(func(s *store[T]) []change[T] {
		if s.holdsNewer(obj) {
			return nil
		}
		// The store is complete for a partition up to its version. If it lacks a replayed object
		// there, that object went later, and any older copy from another partition must go too.
		n := s.keyOf(obj).Partition()
		p.cache.replica.changes.count(s.keyOf(obj))
		if exists && p.partitions.Has(n) && listwatch.Older(s.partitionVersions[n], obj.GetResourceVersion()) {
			return []change[T]{s.put(obj)}
		}
		return []change[T]{s.remove(client.ObjectKeyFromObject(obj))}
	})
}

func (p *partitionSink[T]) UpdateResourceVersion(version string) {
	p.cache.update(func(s *store[T]) []change[T] {
		// This runs for every event, and nearly all partitions are at one version.
		passed := ""
		for n := range p.partitions.All() {
			if held := s.partitionVersions[n]; held == passed || listwatch.Older(held, version) {
				passed, s.partitionVersions[n] = held, version
			}
		}
		return nil
	})
}

// The methods below need the store's lock held.

// reshape makes the store hold the partitions in next, given a list of the gained ones.
func (s *store[T]) reshape(next, gained partition.Set, listed []T, version string) []change[T] {
	for key := range s.byKey {
		if !next.Has(key.Partition()) {
			s.forget(key)
		}
	}
	for n := range partition.Full().Minus(next).All() {
		s.partitionVersions[n] = ""
	}
	for n := range gained.All() {
		s.partitionVersions[n] = version
	}
	var changes []change[T]
	for _, obj := range s.within(gained, listed) {
		if !s.holdsNewer(obj) {
			changes = append(changes, s.put(obj))
		}
	}
	return changes
}

// within drops objects whose label does not match their key.
func (s *store[T]) within(partitions partition.Set, objects []T) []T {
	return slices.DeleteFunc(objects, func(obj T) bool { return !partitions.Has(s.keyOf(obj).Partition()) })
}

func (s *store[T]) oldestVersion(partitions partition.Set) string {
	oldest := ""
	for n := range partitions.All() {
		if version := s.partitionVersions[n]; oldest == "" || listwatch.Older(version, oldest) {
			oldest = version
		}
	}
	return oldest
}
