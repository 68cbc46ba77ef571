package shard

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const controllerPackage = "sigs.k8s.io/controller-runtime/pkg/internal/controller"

// controllerFields returns the struct behind one of controller-runtime's controllers. That library has no
// hook around a reconciler, and the struct's fields are exported but its package is internal.
func controllerFields(runnable manager.Runnable) (reflect.Value, bool) {
	v := reflect.Indirect(reflect.ValueOf(runnable))
	return v, v.Kind() == reflect.Struct && v.Type().PkgPath() == controllerPackage
}

// fieldOf returns nil unless fields has an exported one of that name and type.
func fieldOf[T any](fields reflect.Value, name string) *T {
	field := fields.FieldByName(name)
	if !field.CanSet() {
		return nil
	}
	pointer, _ := reflect.TypeAssert[*T](field.Addr())
	return pointer
}

type rateLimiter = workqueue.TypedRateLimiter[reconcile.Request]

// shardController wraps a controller's reconciler and queue, before it starts.
func (m *shardedManager) shardController(runnable manager.Runnable, fields reflect.Value) error {
	name, do := fieldOf[string](fields, "Name"), fieldOf[reconcile.Reconciler](fields, "Do")
	newQueue := fieldOf[func(string, rateLimiter) queue](fields, "NewQueue")
	watcher, plain := runnable.(controller.Controller)
	switch {
	case name != nil && !plain:
		return fmt.Errorf("controller %q cannot be sharded: its requests are not reconcile.Request, so they name no namespace", *name)
	case name == nil || do == nil || newQueue == nil:
		return fmt.Errorf("a %T cannot be sharded: use the version of controller-runtime that package shard requires", runnable)
	}

	c := &shardedController{name: *name, inner: *do, replica: m.replica, forwarder: m.forwarder}
	c.owned = m.replica.Reconciler(requestKey, reconcile.Func(c.reconcileOwned))
	*do = c
	stock := *newQueue
	*newQueue = func(name string, limiter rateLimiter) queue {
		q := stock(name, limiter)
		if prioritized, ok := q.(priorityqueue.PriorityQueue[reconcile.Request]); ok {
			return notingPriorityQueue{notingQueue{q, c}, prioritized}
		}
		return notingQueue{q, c}
	}
	return watcher.Watch(m.forwarder.source(c.name))
}

func requestKey(req reconcile.Request) Key { return ownerKey(req.NamespacedName) }

// shardedController reconciles the requests of owned keys, and forwards those made for other keys.
type shardedController struct {
	name         string
	inner, owned reconcile.Reconciler
	replica      *Replica
	forwarder    *forwarder

	// foreign is the queued requests whose keys were another replica's when they were added. One that was
	// left in the queue by a move is not forwarded, since the new owner reconciles all that it gains.
	foreign sync.Map
	// requeuing is the requests that the controller is about to add again after reconciling them here. Those are
	// left by a move too, if the key goes in between.
	requeuing sync.Map
	// served has, for a forwarded request that asked to be requeued, the version of it that was reconciled.
	served sync.Map
}

func (c *shardedController) note(req reconcile.Request) {
	if _, again := c.requeuing.LoadAndDelete(req); !again && !c.replica.Owns(requestKey(req)) {
		c.foreign.Store(req, true)
	}
}

func (c *shardedController) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	_, foreign := c.foreign.LoadAndDelete(req)
	if c.replica.Owns(requestKey(req)) {
		result, err := c.owned.Reconcile(ctx, req)
		if requeues(result, err) {
			c.requeuing.Store(req, true)
		}
		return result, err
	}
	if c.served.Delete(req); !foreign {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, c.forwarder.send(ctx, c.name, req)
}

func (c *shardedController) reconcileOwned(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	c.replica.changes.count(requestKey(req))
	if _, limited := ctx.Deadline(); !limited {
		ctx = termContext{tenureFrom(ctx).ctx, ctx}
	}
	forwarded := c.forwarder.pending(c.name, req)
	if forwarded == nil {
		return c.inner.Reconcile(ctx, req)
	}
	if version, _ := c.served.Load(req); version != forwarded.ResourceVersion {
		// The sender may have seen a change to a shared kind that this replica's cache has not.
		ctx = withFreshReads(ctx)
	}
	result, err := c.inner.Reconcile(ctx, req)
	if requeues(result, err) {
		if err == nil {
			c.served.Store(req, forwarded.ResourceVersion)
		}
		return result, err
	}
	c.served.Delete(req)
	if err := c.forwarder.finish(ctx, forwarded); err != nil {
		return reconcile.Result{}, err
	}
	return result, err
}

// requeues reports whether controller-runtime adds a request again after this outcome.
func requeues(result reconcile.Result, err error) bool {
	if err != nil {
		return !errors.Is(err, reconcile.TerminalError(nil))
	}
	return result.RequeueAfter > 0 || result.Requeue //nolint:staticcheck // Operators still return it.
}

// termContext has a reconcile's values, and lasts for its key's term. Without a timeout, a stock controller's
// context outlasts the call too, and operators start goroutines with it.
type termContext struct {
	context.Context
	values context.Context
}

// Value asks the term first, which is how [context.Cause] finds it.
func (c termContext) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.values.Value(key)
}

// notingQueue tells its controller of each request that is added.
type notingQueue struct {
	queue
	controller *shardedController
}

func (q notingQueue) Add(req reconcile.Request) {
	q.controller.note(req)
	q.queue.Add(req)
}

func (q notingQueue) AddAfter(req reconcile.Request, delay time.Duration) {
	q.controller.note(req)
	q.queue.AddAfter(req, delay)
}

func (q notingQueue) AddRateLimited(req reconcile.Request) {
	q.controller.note(req)
	q.queue.AddRateLimited(req)
}

type notingPriorityQueue struct {
	notingQueue
	prioritized priorityqueue.PriorityQueue[reconcile.Request]
}

func (q notingPriorityQueue) AddWithOpts(opts priorityqueue.AddOpts, requests ...reconcile.Request) {
	for _, req := range requests {
		q.controller.note(req)
	}
	q.prioritized.AddWithOpts(opts, requests...)
}

func (q notingPriorityQueue) GetWithPriority() (req reconcile.Request, priority int, shutdown bool) {
	return q.prioritized.GetWithPriority()
}
