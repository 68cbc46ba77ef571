// Package collect deletes the Jobs on one worker that this hub made and no longer wants.
//
// Watches only nominate. Each deletion follows an uncached read of the hub that began after the copy
// was seen, and holds only for the UID and resourceVersion that were judged. A started copy of which
// the hub has no record at all is left to [Decide], which sees the whole worker.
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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/fair"
	"github.com/shardfleet/shardfleet/internal/kube/mirror"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

const (
	concurrency   = 4
	reviewTimeout = 30 * time.Second
	// ownershipPoll is how often a replica that is only warming asks whether it may start.
	ownershipPoll = 200 * time.Millisecond
	// maxBacklog is more than the copies that a worker may have. Only one that makes and deletes them
	// faster than they are reviewed can reach it.
	maxBacklog = 200_000
)

// Options connect a Collector to its clusters.
type Options struct {
	// Kind is the kind of job that it collects.
	Kind schema.GroupVersionKind
	// Workloads caches those that are placed on the replica's workers.
	Workloads client.Reader
	// Changed is told of each change to a copy, as a subscriber of [worker.Changes] is.
	Changed func(workload client.ObjectKey)

	// Hub must not read from a cache.
	Hub    client.WithWatch
	Worker client.Client
	// Acquire returns a context that permits writes, or fails while the worker is not this replica's.
	Acquire func(context.Context) (context.Context, context.CancelFunc, error)

	// Interval is how often every copy is reviewed without an event. Zero means never.
	Interval time.Duration
	// MaxWatches bounds the hub Jobs that are watched.
	MaxWatches int

	Copies prometheus.Gauge
	// Collected has the one label "cause".
	Collected *prometheus.CounterVec
	Errors    prometheus.Counter
}

// Collector is the [mirror.Sink] for a worker's [Copies].
type Collector struct {
	opts    Options
	queue   workqueue.TypedRateLimitingInterface[client.ObjectKey]
	running sync.WaitGroup
	// intervals carries a new Interval to the sweep.
	intervals chan time.Duration

	mu      sync.Mutex // guards the fields below
	copies  map[client.ObjectKey]workerCopy
	watches map[client.ObjectKey]context.CancelFunc
	// unwatched is the wanted copies for which no watch was left.
	unwatched sets.Set[client.ObjectKey]
	// unserved is set once the worker has said that it lacks the kind, or forbids it.
	unserved bool
	// unjudged is the copies of the first list that have yet to be reviewed. It is nil before that list.
	unjudged sets.Set[client.ObjectKey]
	// orphans is the copies that were seen to be left running on purpose.
	orphans   sets.Set[types.UID]
	unclaimed map[client.ObjectKey]*Unclaimed
}

// New returns a Collector, which must be Run.
func New(opts Options) *Collector {
	return &Collector{
		opts:      opts,
		intervals: make(chan time.Duration),
		queue:     fair.Keys(workqueue.NewTypedItemExponentialFailureRateLimiter[client.ObjectKey](100*time.Millisecond, 30*time.Second)),
		copies:    map[client.ObjectKey]workerCopy{},
		watches:   map[client.ObjectKey]context.CancelFunc{},
		unwatched: sets.New[client.ObjectKey](),
		orphans:   sets.New[types.UID](),
		unclaimed: map[client.ObjectKey]*Unclaimed{},
	}
}

// Copies is the metadata of the jobs of one kind on a worker that carry origin.
func Copies(conn *worker.Connection, kind schema.GroupVersionKind, origin string) mirror.Source[*metav1.PartialObjectMetadata] {
	return worker.Collection(conn, kind.Kind+"s", metadataOf(kind), func(job *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
		job.ManagedFields, job.Finalizers = nil, nil
		job.Annotations = map[string]string{v1alpha1.WorkloadAnnotation: job.Annotations[v1alpha1.WorkloadAnnotation]}
		own := map[string]string{}
		for _, key := range []string{v1alpha1.JobUIDLabel, v1alpha1.RemoteClusterUIDLabel, v1alpha1.WorkloadUIDLabel, v1alpha1.AttemptLabel} {
			own[key] = job.Labels[key]
		}
		job.Labels = own
		return job
	}, client.MatchingLabels{v1alpha1.OriginLabel: origin})
}

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}}
}

// Run collects until ctx ends, and returns when its calls have.
func (c *Collector) Run(ctx context.Context) {
	for range concurrency {
		c.running.Go(func() {
			for c.next(ctx) {
			}
		})
	}
	c.sweep(ctx)
	c.queue.ShutDown()
	c.running.Wait()
}

func (c *Collector) next(ctx context.Context) bool {
	name, shutdown := c.queue.Get()
	if shutdown {
		return false
	}
	defer c.queue.Done(name)

	err := c.review(ctx, name)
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

func (c *Collector) review(ctx context.Context, name client.ObjectKey) (err error) {
	owned, release, err := c.awaitOwnership(ctx)
	if err != nil {
		return err
	}
	defer release()
	owned, cancel := context.WithTimeout(owned, reviewTimeout)
	defer cancel()
	defer func() {
		if err != nil && errors.Is(context.Cause(owned), shard.ErrNotOwned) {
			err = errRetry
		}
	}()

	// The copy is read first. In the other order, a Job and its copy could both be made in between.
	seen, ok := c.get(name)
	if !ok || seen.exempt || c.dispatched(owned, name.Namespace, seen) {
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

func (c *Collector) awaitOwnership(ctx context.Context) (context.Context, context.CancelFunc, error) {
	for {
		owned, release, err := c.opts.Acquire(ctx)
		if err == nil || !notify.Sleep(ctx.Done(), ownershipPoll) {
			return owned, release, err
		}
	}
}

// dispatched reports whether the copy is the dispatcher's to remove. The cache will do, as a yes
// deletes nothing, and its next change has the copy reconsidered.
func (c *Collector) dispatched(ctx context.Context, namespace string, seen workerCopy) bool {
	var w v1alpha1.QueuedWorkload
	return seen.stamp.Name != "" &&
		c.opts.Workloads.Get(ctx, client.ObjectKey{Namespace: namespace, Name: seen.stamp.Name}, &w) == nil &&
		workload.Wants(&w, seen.stamp, seen.uid)
}

func (c *Collector) confirm(ctx context.Context, name client.ObjectKey, seen workerCopy) (verdict, *metav1.PartialObjectMetadata, error) {
	hubJob, err := read(ctx, c.opts.Hub, name, metadataOf(c.opts.Kind))
	if err != nil {
		return keep, nil, fmt.Errorf("reading the hub's Job: %w", err)
	}
	if seen.stamp.Name == "" {
		return judge(seen, hubJob), hubJob, nil
	}
	w, err := read(ctx, c.opts.Hub, client.ObjectKey{Namespace: name.Namespace, Name: seen.stamp.Name}, &v1alpha1.QueuedWorkload{})
	if err != nil {
		return keep, nil, fmt.Errorf("reading the Job's Workload: %w", err)
	}

	cause := judgeStamped(seen, hubJob, w)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case cause == keep && w != nil && w.Status.Assignment == nil && c.copies[name].uid == seen.uid:
		c.orphans.Insert(seen.uid)
	case cause == unclaimed && c.orphans.Has(seen.uid):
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

func (c *Collector) remove(ctx context.Context, name client.ObjectKey, seen workerCopy, cause verdict, podsFirst bool) error {
	job := metadataOf(c.opts.Kind)
	job.Namespace, job.Name = name.Namespace, name.Name
	// A Job's default is to orphan its pods.
	policy := metav1.DeletePropagationBackground
	if podsFirst {
		policy = metav1.DeletePropagationForeground
	}
	err := c.opts.Worker.Delete(ctx, job,
		// The resourceVersion protects a Job whose origin label has just been taken off.
		client.Preconditions{UID: &seen.uid, ResourceVersion: &seen.resourceVersion},
		client.PropagationPolicy(policy))
	switch {
	case err == nil:
		c.opts.Collected.WithLabelValues(string(cause)).Inc()
		log.FromContext(ctx).Info("Collected a Job", "kind", c.opts.Kind.Kind, "job", name.String(), "uid", seen.uid, "cause", cause)
		return nil
	case apierrors.IsNotFound(err):
		return nil
	case apierrors.IsConflict(err), errors.Is(err, shard.ErrFenced):
		return errRetry
	default:
		return worker.Explain("delete the Job", err)
	}
}
