package loop

import (
	"github.com/shardfleet/shardfleet/controllers/internal/syncmap"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// Topic wakes the loops that have subscribed to it. The zero value is ready for use.
type Topic struct {
	subscribers syncmap.Map[notify.Signal, string]
}

// Subscribe has wake raised when name changes, until the returned function is called.
func (t *Topic) Subscribe(name string, wake notify.Signal) (unsubscribe func()) {
	t.subscribers.Store(wake, name)
	return func() { t.subscribers.Delete(wake) }
}

// Wake wakes the subscribers to name.
func (t *Topic) Wake(name string) {
	for wake, theirs := range t.subscribers.All() {
		if theirs == name {
			wake.Raise()
		}
	}
}

// WakeAll wakes every subscriber.
func (t *Topic) WakeAll() {
	for wake := range t.subscribers.All() {
		wake.Raise()
	}
}
