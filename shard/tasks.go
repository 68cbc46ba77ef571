package shard

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// Task is something long-lived, such as a watch or a connection, that a replica keeps for a key.
type Task struct {
	// Key gives each object's key.
	Key KeyFunc
	// Select, if set, says whether an object needs the task. It is asked again when the object
	// changes and after [Tasks.Reselect], and must not change the object.
	Select func(ctx context.Context, obj client.Object) (bool, error)
	// Run works until ctx ends, and must then return promptly: the handover waits for it. It calls
	// warm once it is ready for the key's work. Its context permits no writes, since the key may
	// be only warming; see [Replica.WhileOwner].
	Run func(ctx context.Context, key Key, warm func())
	// Weight is what one run costs, where a cached object costs 1. The fleet is balanced by weight.
	Weight int32
}

// Tasks runs a [Task] for each of a kind's objects in this replica's shard.
type Tasks struct {
	replica *Replica
	kind    client.Object
	task    Task
	wake    notify.Signal
	running sync.WaitGroup

	mu        sync.Mutex // guards the fields below
	scope     partition.Set
	reviewed  partition.Set // the part of scope whose objects have all been looked at
	reviewAll bool
	dirty     sets.Set[client.ObjectKey]
	active    map[client.ObjectKey]*activeTask
	// These count each partition's active tasks, and those of them that are not warm.
	busy, cold [partition.Count]int32
}

type activeTask struct {
	uid       types.UID
	partition int
	warm      bool
	stop      context.CancelCauseFunc
}

var errUnwanted = errors.New("the object is gone or no longer selected")

// ForEach runs task for every object of a small kind in the manager's cache, while the replica
// owns or is warming its key. Two runs for one name never overlap.
func ForEach(r *Replica, kind client.Object, task Task) (*Tasks, error) {
	if task.Key == nil || task.Run == nil {
		return nil, errors.New("a Task needs Key and Run")
	}
	if task.Weight < 0 {
		return nil, errors.New("a Task's Weight must not be negative")
	}
	t := &Tasks{
		replica: r, kind: kind, task: task, wake: notify.New(),
		dirty: sets.New[client.ObjectKey](), active: map[client.ObjectKey]*activeTask{},
	}
	r.followers = append(r.followers, t)
	r.weighers = append(r.weighers, t.addWeights)
	r.shared = append(r.shared, kind)
	return t, nil
}

// Reselect has [Task.Select] asked again about the named objects, or with no name about all.
func (t *Tasks) Reselect(names ...client.ObjectKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reviewAll = t.reviewAll || len(names) == 0
	t.dirty.Insert(names...)
	t.wake.Raise()
}

func (t *Tasks) rescope(scope partition.Set) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !scope.Minus(t.scope).Empty() {
		t.reviewAll = true
		t.wake.Raise()
	}
	t.scope, t.reviewed = scope, t.reviewed.Intersect(scope)
	for _, a := range t.active {
		if !scope.Has(a.partition) {
			t.setWarmLocked(a, false)
			a.stop(ErrNotOwned)
		}
	}
}

func (t *Tasks) status() (warm, busy partition.Set) {
	t.mu.Lock()
	defer t.mu.Unlock()
	warm = t.reviewed
	for p := range partition.Count {
		if t.busy[p] > 0 {
			busy.Add(p)
		}
		if t.cold[p] > 0 {
			warm.Remove(p)
		}
	}
	return warm, busy
}

// setWarmLocked tells the replica only when a whole partition is done, as there may be thousands of tasks.
func (t *Tasks) setWarmLocked(a *activeTask, warm bool) {
	switch {
	case a.warm && !warm:
		t.cold[a.partition]++
	case !a.warm && warm:
		t.cold[a.partition]--
	}
	if a.warm = warm; t.cold[a.partition] == 0 {
		t.replica.progress.Raise()
	}
}

func (t *Tasks) run(ctx context.Context) {
	defer t.running.Wait()
	if err := t.observe(ctx); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot follow changes to the objects that need a task")
	}
	for t.wake.Wait(ctx.Done()) {
		if err := t.review(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot decide which objects need a task")
			time.AfterFunc(errorRetry, func() { t.Reselect() })
		}
	}
}

func (t *Tasks) observe(ctx context.Context) error {
	informer, err := t.replica.mgr.GetCache().GetInformer(ctx, t.kind)
	if err != nil {
		return err
	}
	changed := func(item any) {
		if name, err := toolscache.DeletionHandlingObjectToName(item); err == nil {
			t.Reselect(name.AsNamespacedName())
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    changed,
		UpdateFunc: func(_, item any) { changed(item) },
		DeleteFunc: changed,
	})
	return err
}

// review starts and stops tasks for the objects that may have changed.
func (t *Tasks) review(ctx context.Context) error {
	t.mu.Lock()
	scope, all, names := t.scope, t.reviewAll, t.dirty
	t.reviewAll, t.dirty = false, sets.New[client.ObjectKey]()
	t.mu.Unlock()

	var errs []error
	if all {
		errs = append(errs, t.replica.eachShared(ctx, t.kind, func(obj client.Object) { names.Insert(client.ObjectKeyFromObject(obj)) }))
	}
	for name := range names {
		key := t.task.Key(reconcile.Request{NamespacedName: name})
		if !scope.Has(key.Partition()) {
			continue
		}
		uid, wanted, err := t.wants(ctx, name)
		if err != nil && !apierrors.IsNotFound(err) {
			errs = append(errs, err)
			continue
		}
		t.settle(ctx, name, key, uid, wanted)
	}

	err := errors.Join(errs...)
	if all && err == nil {
		t.mu.Lock()
		t.reviewed = scope.Intersect(t.scope)
		t.mu.Unlock()
		t.replica.progress.Raise()
	}
	return err
}

// wants fails with NotFound if there is no such object.
func (t *Tasks) wants(ctx context.Context, name client.ObjectKey) (types.UID, bool, error) {
	obj, _ := t.kind.DeepCopyObject().(client.Object)
	if err := t.replica.mgr.GetCache().Get(ctx, name, obj, client.UnsafeDisableDeepCopy); err != nil {
		return "", false, err
	}
	if t.task.Select == nil {
		return obj.GetUID(), true, nil
	}
	wanted, err := t.task.Select(ctx, obj)
	return obj.GetUID(), wanted && err == nil, err
}

func (t *Tasks) settle(ctx context.Context, name client.ObjectKey, key Key, uid types.UID, wanted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if a := t.active[name]; a != nil {
		if !wanted || a.uid != uid {
			a.stop(errUnwanted)
		}
		return
	}
	if !wanted || !t.scope.Has(key.Partition()) {
		return
	}

	a := &activeTask{uid: uid, partition: key.Partition()}
	ctx, a.stop = context.WithCancelCause(log.IntoContext(ctx, log.FromContext(ctx).WithValues("key", key.String())))
	t.active[name] = a
	t.busy[a.partition]++
	t.cold[a.partition]++
	t.running.Go(func() {
		t.task.Run(ctx, key, sync.OnceFunc(func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.setWarmLocked(a, true)
		}))
		<-ctx.Done()
		t.mu.Lock()
		delete(t.active, name)
		t.busy[a.partition]--
		t.setWarmLocked(a, true) // It no longer holds its partition up.
		t.mu.Unlock()
		t.Reselect(name) // It may be wanted again by now.
	})
}
