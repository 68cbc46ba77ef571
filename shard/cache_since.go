package shard

import (
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// minChangeLog spares a key with few objects from being read whole every few changes.
const minChangeLog = 256

// changeLog names the objects of one key that have changed, in order.
type changeLog struct{ names []client.ObjectKey }

// Cursor is how far one reader has followed one key. Its zero value has read nothing.
type Cursor struct {
	log  *changeLog
	read int
}

// Delta is what has become of a key's objects.
type Delta[T client.Object] struct {
	// Objects are the cache's own, and must not be changed. If Whole is set they are all that the key has,
	// and otherwise those that are new or changed. One may be there twice.
	Objects []T
	Whole   bool
	// Gone names those that have left the key.
	Gone []client.ObjectKey
	// ResourceVersion is as from [Cache.Snapshot].
	ResourceVersion string
}

// Since is [Cache.Snapshot] for a reader that keeps its own index of a large key, and moves the cursor on. Its
// cost follows the number of changes.
func (c *Cache[T]) Since(ctx context.Context, key Key, cursor *Cursor) (Delta[T], error) {
	c.store.mu.Lock()
	delta := c.store.since(key, cursor)
	c.store.mu.Unlock()
	if delta.ResourceVersion == "" {
		return delta, c.feed.explain(ctx, key)
	}
	return delta, nil
}

// The methods below need the store's lock held.

func (s *store[T]) since(key Key, cursor *Cursor) Delta[T] {
	delta, held := Delta[T]{ResourceVersion: s.version(key)}, s.byKey[key]
	if delta.ResourceVersion == "" || len(held) == 0 {
		*cursor, delta.Whole = Cursor{}, true
		return delta
	}
	if s.logs[key] == nil {
		s.logs[key] = &changeLog{}
	}
	log := s.logs[key]
	if delta.Whole = cursor.log != log; delta.Whole {
		delta.Objects = slices.Collect(maps.Values(held))
	} else {
		for _, name := range log.names[cursor.read:] {
			if obj, found := held[name]; found {
				delta.Objects = append(delta.Objects, obj)
			} else {
				delta.Gone = append(delta.Gone, name)
			}
		}
	}
	*cursor = Cursor{log, len(log.names)}
	return delta
}

// note drops a log that has grown longer than its key, whose readers then read that whole.
func (s *store[T]) note(key Key, name client.ObjectKey) {
	log, size := s.logs[key], len(s.byKey[key])
	switch {
	case log == nil:
	case size == 0 || len(log.names) >= max(size, minChangeLog):
		delete(s.logs, key)
	default:
		log.names = append(log.names, name)
	}
}
