package worker

import (
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Changes passes on what a session's watches see of this hub's copies.
type Changes struct {
	mu          sync.Mutex // guards subscribers
	subscribers []func(workload client.ObjectKey)
}

// Subscribe has changed called with the name of a copy's Workload whenever the copy changes or goes.
// The name is zero after a list, when any copy may have. changed must be quick.
func (c *Changes) Subscribe(changed func(workload client.ObjectKey)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscribers = append(c.subscribers, changed)
}

// Publish calls the subscribers.
func (c *Changes) Publish(workload client.ObjectKey) {
	c.mu.Lock()
	subscribers := c.subscribers
	c.mu.Unlock()
	for _, changed := range subscribers {
		changed(workload)
	}
}
