// Package syncmap gives [sync.Map] types.
package syncmap

import (
	"iter"
	"sync"
)

// Map is safe for concurrent use. The zero value is empty.
type Map[K comparable, V any] struct{ entries sync.Map }

// Store sets key's value.
func (m *Map[K, V]) Store(key K, value V) { m.entries.Store(key, value) }

// Delete removes key.
func (m *Map[K, V]) Delete(key K) { m.entries.Delete(key) }

// Get returns key's value, or the zero value if it has none.
func (m *Map[K, V]) Get(key K) V {
	stored, _ := m.entries.Load(key)
	value, _ := stored.(V)
	return value
}

// All visits every entry that is there throughout, and perhaps others.
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		m.entries.Range(func(key, value any) bool { return yield(key.(K), value.(V)) })
	}
}
