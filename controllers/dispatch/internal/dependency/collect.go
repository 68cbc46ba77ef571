package dependency

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/fair"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const concurrency = 2

// errRefused marks a deletion that asking again will not bring about.
var errRefused = errors.New("refused")

// collector deletes a worker's unused dependencies, during one term of owning it.
type collector struct {
	Provider
	// queue has a namespace and an ID for each dependency that may have no user.
	queue workqueue.TypedRateLimitingInterface[client.ObjectKey]
}

func (c *collector) run(ctx context.Context) {
	c.queue = fair.Keys(workqueue.NewTypedItemExponentialFailureRateLimiter[client.ObjectKey](firstRetry, slowestRetry))
	// Another owner may have been at work since the last term.
	c.ledger.release(func(user) bool { return true })
	var running sync.WaitGroup
	running.Go(func() { c.sweepOften(ctx) })
	running.Go(func() { c.sweepLast(ctx) })
	for range concurrency {
		running.Go(func() {
			for c.next(ctx) {
			}
		})
	}
	for notify.Sleep(ctx.Done(), userCheck) {
		c.checkHolders(ctx)
	}
	c.queue.ShutDown()
	running.Wait()
}

// checkHolders nominates the dependencies whose known user has finished or gone. It makes no request.
func (c *collector) checkHolders(ctx context.Context) {
	if c.ledger.empty() {
		return
	}
	placed, err := c.placed(ctx)
	if err != nil {
		return
	}
	finished := finishedCopies(placed)
	for _, key := range c.ledger.release(func(u user) bool { return finished.Has(u.uid) || !c.watched(u) }) {
		c.queue.Add(key)
	}
}

func (c *collector) watched(u user) bool {
	return slices.ContainsFunc(c.session.Copies, func(copies *worker.Copies) bool {
		seen, _ := copies.Get(u.name)
		return seen.UID == u.uid
	})
}

// finishedCopies may be given stale Workloads, since an outcome is final. One with a reason is the fleet's
// own verdict, and its copy may still run, unless that was stopped at its deadline.
func finishedCopies(placed []*v1alpha1.QueuedWorkload) sets.Set[types.UID] {
	finished := sets.New[types.UID]()
	for _, w := range placed {
		if a, outcome := w.Status.Assignment, w.Status.Outcome; a != nil && outcome != nil && (outcome.Reason == "" || outcome.Reason == v1alpha1.ReasonDeadlineExceeded) {
			finished.Insert(a.CopyUID)
		}
	}
	return finished
}

// sweepOften sweeps at once, and then as often as copies are swept.
func (c *collector) sweepOften(ctx context.Context) {
	for {
		tuning, changed := c.session.Tuning()
		interval := control.DurationOr(tuning.CollectInterval, c.opts.Interval)
		if err := c.sweep(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).V(1).Info("Cannot look for unused dependencies", "err", err)
			interval = sweepRetry
		}
		var due <-chan time.Time
		if interval > 0 {
			due = time.After(wait.Jitter(interval, 0.1))
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-due:
		}
	}
}

// sweep finds the dependencies of which this session knows no user: an earlier owner's, and those in doubt.
func (c *collector) sweep(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	keys, err := c.made(ctx)
	for _, key := range keys {
		if !c.ledger.held(key) {
			c.queue.Add(key)
		}
	}
	return errors.Join(err, c.tighten(ctx))
}

// sweepLast reviews every dependency once the worker is leaving, and again each time it is asked, until none fails.
func (c *collector) sweepLast(ctx context.Context) {
	for !c.ledger.swept.Load() && c.ledger.leaving.Wait(ctx.Done()) {
		keys, err := c.made(ctx)
		for _, key := range keys {
			if failure := c.review(ctx, key); !errors.Is(failure, errRefused) {
				err = cmp.Or(err, failure)
			}
		}
		c.ledger.swept.Store(err == nil)
	}
}

// made returns the namespace and ID of each dependency that can be listed.
func (c *collector) made(ctx context.Context) (keys []client.ObjectKey, err error) {
	var errs []error
	for _, k := range following {
		made, err := c.list(ctx, k.metadata(), client.MatchingLabels{v1alpha1.OriginLabel: c.session.Origin}, client.HasLabels{v1alpha1.DependencyLabel})
		errs = append(errs, unlessForbidden("list "+k.name+"s", err))
		for _, obj := range made {
			if ours(k, obj, c.session.Origin) {
				keys = append(keys, client.ObjectKey{Namespace: obj.Namespace, Name: k.id(obj.Name)})
			}
		}
	}
	return keys, errors.Join(errs...)
}

func (c *collector) next(ctx context.Context) bool {
	key, shutdown := c.queue.Get()
	if shutdown {
		return false
	}
	defer c.queue.Done(key)
	switch err := c.review(ctx, key); {
	case ctx.Err() != nil:
		return false
	case err == nil:
		c.queue.Forget(key)
		return true
	case !errors.Is(err, ErrChanged):
		log.FromContext(ctx).Error(err, "Cannot review a dependency for collection", "dependency", key.String())
	}
	c.queue.AddRateLimited(key)
	return true
}

// review deletes a dependency that has no user. It reads the dependency first: see the package's comment.
func (c *collector) review(ctx context.Context, key client.ObjectKey) error {
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	k := following[slices.IndexFunc(following, func(k *kind) bool { return strings.HasPrefix(key.Name, strings.ToLower(k.name)+"-") })]
	made, err := c.list(ctx, k.metadata(), client.InNamespace(key.Namespace), client.MatchingLabels{v1alpha1.OriginLabel: c.session.Origin, v1alpha1.DependencyLabel: key.Name})
	made = slices.DeleteFunc(made, func(obj *metav1.PartialObjectMetadata) bool {
		return !ours(k, obj, c.session.Origin) || obj.DeletionTimestamp != nil
	})
	if len(made) == 0 {
		return unlessForbidden("list "+k.name+"s", err)
	}
	if used, err := c.used(ctx, key, ""); used || err != nil {
		return err
	}
	for _, obj := range made {
		if err := remove(ctx, c.session.Client, k, obj); refusal(k, err) != "" {
			return fmt.Errorf("%w: %w", errRefused, explain("delete a "+k.name, err))
		} else if err != nil {
			return explain("delete a "+k.name, err)
		}
		log.FromContext(ctx).V(1).Info("Collected a dependency", "kind", k.name, "namespace", obj.Namespace, "name", obj.Name, "uid", obj.UID)
	}
	return nil
}

// used reports whether a dependency has a user other than except, or may have one that cannot be listed.
func (p Provider) used(ctx context.Context, key client.ObjectKey, except types.UID) (bool, error) {
	placed, err := p.placed(ctx)
	if err != nil {
		return true, ErrChanged
	}
	finished, listed, foreign := finishedCopies(placed), sets.New[schema.GroupKind](), false
	for _, copies := range p.session.Copies {
		users, err := p.list(ctx, listwatch.Metadata(copies.Kind), client.InNamespace(key.Namespace), client.HasLabels{v1alpha1.UsesLabelPrefix + key.Name})
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			continue
		} else if err != nil {
			return true, explain("list "+copies.Kind.Kind+"s", err)
		}
		listed.Insert(copies.Kind.GroupKind())
		for _, u := range users {
			switch {
			case u.UID == except, finished.Has(u.UID), len(u.OwnerReferences) > 0: // A child inherits labels, and its parent speaks for it.
			case u.Labels[v1alpha1.OriginLabel] != p.session.Origin:
				foreign = true // No watch will tell of its end, so it is left to the sweeps.
			default:
				p.ledger.hold(userOf(u), key.Name)
				return true, nil
			}
		}
	}
	return foreign || slices.ContainsFunc(placed, func(w *v1alpha1.QueuedWorkload) bool {
		kind := schema.FromAPIVersionAndKind(w.Spec.Job.APIVersion, w.Spec.Job.Kind).GroupKind()
		return w.Namespace == key.Namespace && workload.Cluster(w) != "" && w.Status.Outcome == nil && !listed.Has(kind)
	}), nil
}

// list reads metadata alone, consistently, and no more of it than a replica will hold.
func (p Provider) list(ctx context.Context, empty *metav1.PartialObjectMetadata, opts ...client.ListOption) ([]*metav1.PartialObjectMetadata, error) {
	objects, _, err := worker.Collection(p.session.Connection, empty.Kind+"s", empty, func(obj *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
		obj.ManagedFields, obj.Annotations = nil, nil
		for key := range obj.Labels {
			if strings.HasPrefix(key, v1alpha1.UsesLabelPrefix) {
				delete(obj.Labels, key)
			}
		}
		return obj
	}, opts...).List(ctx)
	return objects, err
}

// unlessForbidden passes over a right that the worker's administrator has withheld.
func unlessForbidden(action string, err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return explain(action, err)
}
