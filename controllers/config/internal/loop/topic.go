package loop

import (
	"sync"

	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// Topic wakes the loops that have subscribed to it. The zero value is ready for use.
type Topic struct {
	mu          sync.Mutex // guards subscribers
	subscribers map[notify.Signal]string
}

// Subscribe has wake raised for news of name, until the returned function is called.
func (t *Topic) Subscribe(name string, wake notify.Signal) (unsubscribe func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.subscribers == nil {
		t.subscribers = map[notify.Signal]string{}
	}
	t.subscribers[wake] = name
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.subscribers, wake)
	}
}

// Wake wakes the subscribers to name.
func (t *Topic) Wake(name string) { t.wake(func(theirs string) bool { return theirs == name }) }

// WakeAll wakes every subscriber.
func (t *Topic) WakeAll() { t.wake(func(string) bool { return true }) }

func (t *Topic) wake(concerns func(string) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for wake, name := range t.subscribers {
		if concerns(name) {
			wake.Raise()
		}
	}
}
