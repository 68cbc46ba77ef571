package collect

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/fair"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

const (
	concurrency = 4
	// maxBacklog is more than the copies that a worker may have. Only one that makes and deletes them
	// faster than they are reviewed can reach it.
	maxBacklog = 200_000
)

// options connect a collector to its clusters.
type options struct {
	Copies *worker.Copies
	// Workloads caches those that are placed on the replica's workers.
	Workloads client.Reader

	// Hub must not read from a cache.
	Hub    client.WithWatch
	Worker client.Client
	// WhileOwner is [shard.Replica.WhileOwner] for the worker's key.
	WhileOwner func(ctx context.Context, run func(owned context.Context))

	// Interval returns how often every copy is reviewed without an event, where zero means never, and a
	// channel that is closed when that may have changed.
	Interval func() (time.Duration, <-chan struct{})
	// MaxWatches bounds the hub Jobs that are watched.
	MaxWatches int

	// Collected has the one label "cause".
	Collected *prometheus.CounterVec
	Errors    prometheus.Counter
}

// collector collects one kind of job during one session.
type collector struct {
	opts    options
	queue   workqueue.TypedRateLimitingInterface[client.ObjectKey]
	running sync.WaitGroup

	mu      sync.Mutex // guards the fields below
	watches map[client.ObjectKey]context.CancelFunc
	// unwatched is the wanted copies for which no watch was left.
	unwatched sets.Set[client.ObjectKey]
	// unjudged is the copies of the first list that have yet to be reviewed. It is nil before that list.
	unjudged sets.Set[client.ObjectKey]
	// orphans is the copies that were seen to be left running on purpose.
	orphans   sets.Set[types.UID]
	unclaimed map[client.ObjectKey]*Unclaimed
}

// newCollector subscribes to the copies, but reviews none until it is run.
func newCollector(opts options) *collector {
	c := &collector{
		opts:      opts,
		queue:     fair.Keys(workqueue.NewTypedItemExponentialFailureRateLimiter[client.ObjectKey](firstRetry, slowestRetry)),
		watches:   map[client.ObjectKey]context.CancelFunc{},
		unwatched: sets.New[client.ObjectKey](),
		orphans:   sets.New[types.UID](),
		unclaimed: map[client.ObjectKey]*Unclaimed{},
	}
	opts.Copies.Subscribe(c.observe)
	return c
}

// run collects until ctx ends, and returns when its calls have.
func (c *collector) run(ctx context.Context) {
	for range concurrency {
		c.running.Go(func() {
			c.opts.WhileOwner(ctx, func(owned context.Context) {
				for c.next(ctx, owned) {
				}
			})
		})
	}
	c.sweep(ctx)
	c.queue.ShutDown()
	c.running.Wait()
}

// next reviews one copy, and reports false once owned has ended. Watches on the hub last as long as ctx.
func (c *collector) next(ctx, owned context.Context) bool {
	name, shutdown := c.queue.Get()
	if shutdown {
		return false
	}
	defer c.queue.Done(name)
	if owned.Err() != nil {
		c.queue.Add(name) // The key was lost during the wait, and may come back.
		return false
	}

	err := c.review(ctx, owned, name)
	switch {
	case ctx.Err() != nil:
		return false
	case err == nil:
		c.queue.Forget(name)
		return true
	case !errors.Is(err, errRetry):
		c.opts.Errors.Inc()
		log.FromContext(ctx).Error(err, "Cannot review a Job for collection", "job", name.String())
	}
	c.queue.AddRateLimited(name)
	return true
}

// errRetry means that nothing is wrong, but the copy or its owner changed during a review.
var errRetry = errors.New("review again")

func (c *collector) review(ctx, owned context.Context, name client.ObjectKey) (err error) {
	owned, cancel := context.WithTimeout(owned, reviewTimeout)
	defer cancel()
	defer func() {
		if err != nil && errors.Is(context.Cause(owned), shard.ErrNotOwned) {
			err = errRetry
		}
	}()

	// The copy is read first. In the other order, a Job and its copy could both be made in between.
	seen, ok := c.opts.Copies.Get(name)
	if !ok || seen.Exempt || c.dispatched(owned, name.Namespace, seen) {
		c.judged(name, nil)
		return nil
	}
	cause, hubJob, err := c.confirm(owned, name, seen)
	if err != nil {
		return err
	}
	if cause == unclaimed {
		return c.reviewUnclaimed(owned, name, seen, hubJob)
	}
	if c.judged(name, nil); cause == keep {
		c.watchHub(ctx, name)
		return nil
	}
	// After a supersession, the name stays taken until the pods are gone, so the next attempt cannot run beside them.
	return c.remove(owned, name, seen, cause, cause == superseded)
}

// dispatched reports whether the copy is the dispatcher's to remove. The cache will do, as a yes
// deletes nothing, and its next change has the copy reconsidered.
func (c *collector) dispatched(ctx context.Context, namespace string, seen worker.Copy) bool {
	var w v1alpha1.QueuedWorkload
	return seen.Stamp.Name != "" &&
		c.opts.Workloads.Get(ctx, client.ObjectKey{Namespace: namespace, Name: seen.Stamp.Name}, &w) == nil &&
		workload.Wants(&w, seen.Stamp, seen.UID)
}

func (c *collector) confirm(ctx context.Context, name client.ObjectKey, seen worker.Copy) (verdict, *metav1.PartialObjectMetadata, error) {
	hubJob, err := read(ctx, c.opts.Hub, name, listwatch.Metadata(c.opts.Copies.Kind))
	if err != nil {
		return keep, nil, fmt.Errorf("reading the hub's Job: %w", err)
	}
	if seen.Stamp.Name == "" {
		return judge(seen, hubJob), hubJob, nil
	}
	w, err := read(ctx, c.opts.Hub, client.ObjectKey{Namespace: name.Namespace, Name: seen.Stamp.Name}, &v1alpha1.QueuedWorkload{})
	if err != nil {
		return keep, nil, fmt.Errorf("reading the Job's Workload: %w", err)
	}

	cause := judgeStamped(seen, hubJob, w)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch now, _ := c.opts.Copies.Get(name); {
	case cause == keep && w != nil && w.Status.Assignment == nil && now.UID == seen.UID:
		c.orphans.Insert(seen.UID)
	case cause == unclaimed && c.orphans.Has(seen.UID):
		cause = judge(seen, hubJob) // An orphan's Workload goes with its Job.
	}
	return cause, hubJob, nil
}

// read returns nil only if the hub's API server itself says that there is no such object.
func read[T client.Object](ctx context.Context, hub client.Reader, name client.ObjectKey, into T) (obj T, err error) {
	if err = hub.Get(ctx, name, into); workload.Absent(err, name.Name) {
		return obj, nil
	}
	return into, err
}

func (c *collector) remove(ctx context.Context, name client.ObjectKey, seen worker.Copy, cause verdict, podsFirst bool) error {
	job := listwatch.Metadata(c.opts.Copies.Kind)
	job.Namespace, job.Name = name.Namespace, name.Name
	// A Job's default is to orphan its pods.
	policy := metav1.DeletePropagationBackground
	if podsFirst {
		policy = metav1.DeletePropagationForeground
	}
	err := c.opts.Worker.Delete(ctx, job,
		// The resourceVersion protects a Job whose origin label has just been taken off.
		client.Preconditions{UID: &seen.UID, ResourceVersion: &seen.ResourceVersion},
		client.PropagationPolicy(policy))
	switch {
	case err == nil:
		c.opts.Collected.WithLabelValues(string(cause)).Inc()
		log.FromContext(ctx).Info("Collected a Job", "kind", c.opts.Copies.Kind.Kind, "job", name.String(), "uid", seen.UID, "cause", cause)
		return nil
	case apierrors.IsNotFound(err):
		return nil
	case apierrors.IsConflict(err), errors.Is(err, shard.ErrFenced):
		return errRetry
	default:
		return worker.Explain("delete the Job", err)
	}
}
