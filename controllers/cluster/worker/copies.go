package worker

import (
	"maps"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Copies is a session's one watch on the copies of one kind, which any service may read and subscribe
// to. It is empty until the first list, and may lag: confirm with the worker before acting on it.
type Copies struct {
	Kind schema.GroupVersionKind
	// Unserved is set while the worker says that it lacks the kind or forbids it. A list may then
	// never come.
	Unserved atomic.Bool

	delivering  sync.Mutex // orders changes, and guards listed and subscribers
	listed      bool
	subscribers []Subscriber

	mu     sync.RWMutex // guards byName
	byName map[client.ObjectKey]Copy
}

// Change is what happened to the copy of one name. Before or After is zero if there was or is none.
type Change struct {
	Name          client.ObjectKey
	Before, After Copy
}

// Subscriber takes changes that [Copies] already shows, one call at a time and in order. listed means
// that they come from a full list. It holds up the watch, so it must be quick.
type Subscriber func(changes []Change, listed bool)

// NewCopies returns the sink for a [CopySource].
func NewCopies(kind schema.GroupVersionKind) *Copies {
	return &Copies{Kind: kind, byName: map[client.ObjectKey]Copy{}}
}

// Subscribe gives s the copies that are known already, as new ones, and then every change.
func (c *Copies) Subscribe(s Subscriber) {
	c.delivering.Lock()
	defer c.delivering.Unlock()
	c.subscribers = append(c.subscribers, s)
	var known []Change
	for name, now := range c.All() {
		known = append(known, Change{Name: name, After: now})
	}
	s(known, c.listed)
}

// Get returns the copy of that name, if there is one.
func (c *Copies) Get(name client.ObjectKey) (Copy, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	found, ok := c.byName[name]
	return found, ok
}

// All returns a snapshot of the copies.
func (c *Copies) All() map[client.ObjectKey]Copy {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.byName)
}

// Len returns the number of copies.
func (c *Copies) Len() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.byName)
}

// Replace takes a full list.
func (c *Copies) Replace(jobs []*metav1.PartialObjectMetadata, _ string) {
	missing := c.All()
	changes := make([]Change, 0, len(jobs))
	for _, job := range jobs {
		name := client.ObjectKeyFromObject(job)
		changes = append(changes, Change{Name: name, After: CopyOf(job)})
		delete(missing, name)
	}
	for name := range missing {
		changes = append(changes, Change{Name: name})
	}
	c.apply(changes, true)
}

// Put takes a new or changed job.
func (c *Copies) Put(job *metav1.PartialObjectMetadata) {
	c.apply([]Change{{Name: client.ObjectKeyFromObject(job), After: CopyOf(job)}}, false)
}

// Delete takes a job that was deleted or lost its origin label.
func (c *Copies) Delete(job *metav1.PartialObjectMetadata) {
	c.apply([]Change{{Name: client.ObjectKeyFromObject(job)}}, false)
}

// apply stores each After, fills in each Before, and tells the subscribers.
func (c *Copies) apply(changes []Change, listed bool) {
	c.delivering.Lock()
	defer c.delivering.Unlock()
	c.listed = c.listed || listed

	c.mu.Lock()
	for i, change := range changes {
		changes[i].Before = c.byName[change.Name]
		if change.After == (Copy{}) {
			delete(c.byName, change.Name)
		} else {
			c.byName[change.Name] = change.After
		}
	}
	c.mu.Unlock()

	for _, s := range c.subscribers {
		s(changes, listed)
	}
}
