package collect

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/kube/mirror"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// Replace takes a full list of the worker's copies.
func (c *Collector) Replace(jobs []*metav1.PartialObjectMetadata, _ string) {
	defer c.opts.Changed(client.ObjectKey{})
	c.mu.Lock()
	defer c.mu.Unlock()
	missing := sets.KeySet(c.copies)
	first := c.unjudged == nil
	for _, job := range jobs {
		missing.Delete(client.ObjectKeyFromObject(job))
		c.putLocked(job)
	}
	for name := range missing {
		c.dropLocked(name)
	}
	if first {
		c.unjudged = sets.KeySet(c.copies)
	}
	c.opts.Copies.Set(float64(len(c.copies)))
}

// Put takes a new or changed copy.
func (c *Collector) Put(job *metav1.PartialObjectMetadata) {
	defer c.publish(job, c.stampOf(job))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.putLocked(job)
	c.opts.Copies.Set(float64(len(c.copies)))
}

// Delete forgets a copy that was deleted or lost its origin label.
func (c *Collector) Delete(job *metav1.PartialObjectMetadata) {
	defer c.publish(job, c.stampOf(job))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLocked(client.ObjectKeyFromObject(job))
	c.opts.Copies.Set(float64(len(c.copies)))
}

// Reconsider reviews the copy of that name, if there is one.
func (c *Collector) Reconsider(name client.ObjectKey) {
	if _, exists := c.get(name); exists {
		c.queue.Add(name)
	}
}

func (c *Collector) stampOf(job *metav1.PartialObjectMetadata) workload.Stamp {
	seen, _ := c.get(client.ObjectKeyFromObject(job))
	return seen.stamp
}

// publish also tells the Workload that the copy named before, as someone may have taken its name off.
func (c *Collector) publish(job *metav1.PartialObjectMetadata, before workload.Stamp) {
	for _, name := range slices.Compact([]string{workload.StampOf(job).Name, before.Name}) {
		if name != "" {
			c.opts.Changed(client.ObjectKey{Namespace: job.Namespace, Name: name})
		}
	}
}

func (c *Collector) putLocked(job *metav1.PartialObjectMetadata) {
	name, now := client.ObjectKeyFromObject(job), copyOf(job)
	before := c.copies[name]
	if c.copies[name] = now; before.uid != now.uid {
		c.orphans.Delete(before.uid)
		delete(c.unclaimed, name)
	}
	// A running Job changes often, in ways that cannot change a verdict.
	if before.resourceVersion = now.resourceVersion; before != now && c.queue.Len() < maxBacklog {
		c.queue.Add(name)
	}
}

func (c *Collector) dropLocked(name client.ObjectKey) {
	c.orphans.Delete(c.copies[name].uid)
	delete(c.copies, name)
	delete(c.unclaimed, name)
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

func (c *Collector) get(name client.ObjectKey) (workerCopy, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	seen, ok := c.copies[name]
	return seen, ok
}

func (c *Collector) nominateAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.copies {
		c.queue.Add(name)
	}
}

// watchHub follows a copy's hub Job, if a watch is left. It does so by name, because the other Jobs
// in that namespace belong to another shard.
func (c *Collector) watchHub(ctx context.Context, name client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, exists := c.copies[name]; !exists || c.watches[name] != nil {
		return
	}
	if len(c.watches) >= c.opts.MaxWatches {
		c.unwatched.Insert(name)
		return
	}
	c.unwatched.Delete(name)
	ctx, c.watches[name] = context.WithCancel(ctx)
	c.running.Go(func() {
		mirror.RunOne(ctx, mirror.Named(c.opts.Hub, metadataOf(c.opts.Kind), name), func(hubJob *metav1.PartialObjectMetadata) {
			if seen, ok := c.get(name); ok && judge(seen, hubJob) != keep {
				c.queue.Add(name)
			}
		})
	})
}
