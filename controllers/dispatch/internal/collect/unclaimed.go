package collect

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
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

// Survey returns a worker's unclaimed copies of all kinds, in no order. It reports false until the
// session has reviewed every copy that it first listed.
func (c *Controller) Survey(cluster string) (found []Unclaimed, complete bool) {
	for _, kind := range c.collectors.Get(cluster) {
		if found, complete = kind.appendUnclaimed(found); !complete {
			break
		}
	}
	return found, complete
}

func (c *collector) appendUnclaimed(found []Unclaimed) (_ []Unclaimed, complete bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, u := range c.unclaimed {
		found = append(found, *u)
	}
	return found, len(c.unjudged) == 0 && (c.unjudged != nil || c.opts.Copies.Unserved.Load())
}

// Condemn has a worker's copy deleted, if it is found unclaimed once more.
func (c *Controller) Condemn(cluster string, u Unclaimed) {
	for _, kind := range c.collectors.Get(cluster) {
		kind.mu.Lock()
		if held := kind.unclaimed[u.Name]; held != nil && held.UID == u.UID && !held.Condemned {
			held.Condemned = true
			kind.queue.Add(u.Name)
		}
		kind.mu.Unlock()
	}
}

func (c *collector) reviewUnclaimed(ctx context.Context, name client.ObjectKey, seen worker.Copy, hubJob *metav1.PartialObjectMetadata) error {
	// The watch may lag, and show a copy that went in the ordinary way, just before its Workload.
	live, err := read(ctx, c.opts.Worker, name, listwatch.Metadata(c.opts.Copies.Kind))
	if err != nil {
		return worker.Explain("get the Job", err)
	}
	if live == nil || live.UID != seen.UID || worker.CopyOf(live).Exempt || worker.CopyOf(live).Stamp != seen.Stamp {
		return nil // The watch will tell.
	}

	u := &Unclaimed{Name: name, UID: seen.UID, Via: seen.Via, Since: time.Now()}
	if hubJob != nil && hubJob.DeletionTimestamp == nil {
		u.Namesake, u.Own, u.LastWorker = true, hubJob.UID == seen.JobUID, hubJob.Annotations[v1alpha1.WorkerAnnotation]
	}
	if condemned := c.judged(name, u); !condemned {
		c.queue.AddAfter(name, Grace) // Its Job may be restored meanwhile.
		return nil
	}
	// While the name is taken, a namesake waits for this worker, and so cannot run beside these pods.
	return c.remove(ctx, name, seen, unclaimed, u.Namesake)
}

// judged records a review, after which the copy is unclaimed unless u is nil.
func (c *collector) judged(name client.ObjectKey, u *Unclaimed) (condemned bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unjudged.Delete(name)
	before := c.unclaimed[name]
	now, _ := c.opts.Copies.Get(name)
	switch {
	case before != nil && before.Condemned && now.Exempt:
		return true // It counts until its pods are gone.
	case u == nil || u.UID != now.UID:
		delete(c.unclaimed, name)
		return false
	case before != nil && before.UID == u.UID:
		u.Since, u.Condemned = before.Since, before.Condemned
	}
	c.unclaimed[name] = u
	return u.Condemned
}
