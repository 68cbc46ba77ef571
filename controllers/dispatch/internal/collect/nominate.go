package collect

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// observe is the collector's [worker.Subscriber].
func (c *collector) observe(changes []worker.Change, listed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, change := range changes {
		name, before, after := change.Name, change.Before, change.After
		if before.UID != after.UID {
			c.orphans.Delete(before.UID)
			delete(c.unclaimed, name)
		}
		// A running Job changes often, in ways that cannot change a verdict.
		before.ResourceVersion = after.ResourceVersion
		if after == (worker.Copy{}) {
			c.dropLocked(name)
		} else if before != after && c.queue.Len() < maxBacklog {
			c.queue.Add(name)
		}
	}
	if listed && c.unjudged == nil {
		c.unjudged = sets.KeySet(c.opts.Copies.All())
	}
}

// nominate has the copy of that name reviewed, if there is one.
func (c *collector) nominate(name client.ObjectKey) {
	if _, exists := c.opts.Copies.Get(name); exists {
		c.queue.Add(name)
	}
}

func (c *collector) dropLocked(name client.ObjectKey) {
	c.unjudged.Delete(name)
	c.unwatched.Delete(name)
	if stop, ok := c.watches[name]; ok {
		stop()
		delete(c.watches, name)
	}
	if len(c.watches) < c.opts.MaxWatches {
		if next, ok := c.unwatched.PopAny(); ok {
			c.queue.Add(next)
		}
	}
}

// sweep nominates every copy once an interval, until ctx ends. A new interval counts from the last sweep.
func (c *collector) sweep(ctx context.Context) {
	for last := time.Now(); ; {
		var due <-chan time.Time
		interval, changed := c.opts.Interval()
		if interval > 0 {
			due = time.After(wait.Jitter(interval, 0.1) - time.Since(last))
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case last = <-due:
			for name := range c.opts.Copies.All() {
				c.queue.Add(name)
			}
		}
	}
}

// watchHub follows a copy's hub Job, if a watch is left. It does so by name, because the other Jobs
// in that namespace belong to another shard.
func (c *collector) watchHub(ctx context.Context, name client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, exists := c.opts.Copies.Get(name); !exists || c.watches[name] != nil {
		return
	}
	if len(c.watches) >= c.opts.MaxWatches {
		c.unwatched.Insert(name)
		return
	}
	c.unwatched.Delete(name)
	ctx, c.watches[name] = context.WithCancel(ctx)
	c.running.Go(func() {
		listwatch.RunOne(ctx, listwatch.Named(c.opts.Hub, listwatch.Metadata(c.opts.Copies.Kind), name), func(hubJob *metav1.PartialObjectMetadata) {
			if seen, ok := c.opts.Copies.Get(name); ok && judge(seen, hubJob) != keep {
				c.queue.Add(name)
			}
		})
	})
}
