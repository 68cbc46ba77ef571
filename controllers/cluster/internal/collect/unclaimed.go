package collect

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
)

// Unclaimed is a started copy whose Workload the hub does not have.
type Unclaimed struct {
	Name client.ObjectKey
	UID  types.UID
	// Via is the RemoteCluster that it was made through.
	Via types.UID
	// Since is when this connection first found it so.
	Since time.Time

	// Namesake means that the hub has a Job of its name. Own means that this is the very Job that it was
	// made for, and LastWorker is where that Job says it has run.
	Namesake, Own bool
	LastWorker    string

	// Condemned copies are being deleted.
	Condemned bool
}

// Survey returns the unclaimed copies, in no order. It is complete once every copy that the worker had
// at the start has been reviewed.
func (c *Collector) Survey() (found []Unclaimed, complete bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, u := range c.unclaimed {
		found = append(found, *u)
	}
	return found, len(c.unjudged) == 0 && (c.unjudged != nil || c.unserved)
}

// Unserved says that the worker lacks the kind or forbids it, so that no list need be waited for.
func (c *Collector) Unserved() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unserved = true
}

// Condemn has a copy deleted, if it is this Collector's and is found unclaimed once more.
func (c *Collector) Condemn(u Unclaimed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held := c.unclaimed[u.Name]; held != nil && held.UID == u.UID && !held.Condemned {
		held.Condemned = true
		c.queue.Add(u.Name)
	}
}

func (c *Collector) reviewUnclaimed(ctx context.Context, name client.ObjectKey, seen workerCopy, hubJob *metav1.PartialObjectMetadata) error {
	// The watch may lag, and show a copy that went in the ordinary way, just before its Workload.
	live, err := read(ctx, c.opts.Worker, name, metadataOf(c.opts.Kind))
	if err != nil {
		return worker.Explain("get the Job", err)
	}
	if live == nil || live.UID != seen.uid || copyOf(live).exempt || copyOf(live).stamp != seen.stamp {
		return nil // The watch will tell.
	}

	u := &Unclaimed{Name: name, UID: seen.uid, Via: seen.via, Since: time.Now()}
	if hubJob != nil && hubJob.DeletionTimestamp == nil {
		u.Namesake, u.Own, u.LastWorker = true, hubJob.UID == seen.jobUID, hubJob.Annotations[v1alpha1.WorkerAnnotation]
	}
	if condemned := c.judged(name, u); !condemned {
		c.queue.AddAfter(name, grace) // Its Job may be restored meanwhile.
		return nil
	}
	// While the name is taken, a namesake waits for this worker, and so cannot run beside these pods.
	return c.remove(ctx, name, seen, unclaimed, u.Namesake)
}

// judged records a review, after which the copy is unclaimed unless u is nil.
func (c *Collector) judged(name client.ObjectKey, u *Unclaimed) (condemned bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unjudged.Delete(name)
	before, now := c.unclaimed[name], c.copies[name]
	switch {
	case before != nil && before.Condemned && now.exempt:
		return true // It counts until its pods are gone.
	case u == nil || u.UID != now.uid:
		delete(c.unclaimed, name)
		return false
	case before != nil:
		u.Since, u.Condemned = before.Since, before.Condemned
	}
	c.unclaimed[name] = u
	return u.Condemned
}
