package control

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// forgetInterval is how soon the memory of a name that has moved away is freed.
const forgetInterval = 10 * time.Second

// Memory keeps a value for each name that this replica owns. Add it to the manager.
type Memory[T any] struct {
	Create func(name string) *T
	Owns   func(name string) bool

	mu     sync.Mutex // guards values, and not what they point to
	values map[string]*T
}

// Get returns name's value, which it creates if need be.
func (m *Memory[T]) Get(name string) *T {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[string]*T{}
	}
	if m.values[name] == nil {
		m.values[name] = m.Create(name)
	}
	return m.values[name]
}

// Forget drops name's value.
func (m *Memory[T]) Forget(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, name)
}

// Owned forgets the names that have moved away, and returns the others.
func (m *Memory[T]) Owned() map[string]*T {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.values, func(name string, _ *T) bool { return !m.Owns(name) })
	return maps.Clone(m.values)
}

// Start forgets names as they move away, until ctx ends.
func (m *Memory[T]) Start(ctx context.Context) error {
	for notify.Sleep(ctx.Done(), forgetInterval) {
		m.Owned()
	}
	return nil
}
