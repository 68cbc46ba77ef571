package assign

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/order"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/shard"
)

var (
	errConflict = apierrors.NewConflict(schema.GroupResource{}, "", errors.New("stale"))
	errTimeout  = errors.New("timed out")
)

// sabotage takes one safeguard away, to show that the simulation would notice.
type sabotage struct{ dropEntries, dropFloor, trustCache, dropRelabels bool }

// history is every state of one kind, the latest last. A state's resourceVersion is its index.
type history[T client.Object] []map[string]T

func (h history[T]) now() map[string]T { return h[len(h)-1] }

func (h history[T]) sorted(at int) (all []T) {
	for _, name := range slices.Sorted(maps.Keys(h[at])) {
		all = append(all, h[at][name])
	}
	return all
}

// put gives obj the next resourceVersion, and stores a copy.
func (h *history[T]) put(obj T) T {
	obj.SetResourceVersion(strconv.Itoa(len(*h)))
	next := maps.Clone(h.now())
	next[obj.GetName()] = obj.DeepCopyObject().(T)
	*h = append(*h, next)
	return next[obj.GetName()]
}

func (h *history[T]) remove(name string) {
	next := maps.Clone(h.now())
	delete(next, name)
	*h = append(*h, next)
}

func (h history[T]) isCurrent(obj T) bool {
	stored, exists := h.now()[obj.GetName()]
	return exists && stored.GetResourceVersion() == obj.GetResourceVersion()
}

// world is a hub with two replicas that both believe they own every pool. While it is faulty, their caches lag,
// their calls interleave, and their writes fail or land late.
type world struct {
	sabotage
	random *rand.Rand
	faulty bool
	base   scheduler.Snapshot

	queues    history[*v1alpha1.ClusterQueue]
	cohorts   history[*v1alpha1.Cohort]
	workloads history[*wl]
	owners    [2]*owner
	late      []func() error

	// promised is every entry that a ledger has taken, by its Workload's name and version.
	promised                         map[[2]string]v1alpha1.AssignmentSetAside
	writes, assigned, evicted, moves int
	events                           atomic.Int32
	violation                        error
}

// owner is a replica, and its [Hub].
type owner struct {
	*world
	assigners map[shard.Key]Assigner
	backlogs  map[shard.Key]*order.Backlog
	busy      map[shard.Key]bool
	// These are how far its caches have come.
	queuesAt, cohortsAt, workloadsAt int
}

func newWorld(seed uint64, s sabotage, queues ...*v1alpha1.ClusterQueue) *world {
	w := &world{
		sabotage: s, random: rand.New(rand.NewPCG(seed, 0)), promised: map[[2]string]v1alpha1.AssignmentSetAside{},
		queues: history[*v1alpha1.ClusterQueue]{{}}, cohorts: history[*v1alpha1.Cohort]{{}}, workloads: history[*wl]{{}},
	}
	for _, q := range queues {
		w.queues.put(q)
	}
	w.base = surroundings(slices.Collect(maps.Keys(w.queues.now()))...)
	for i := range w.owners {
		w.restart(i)
	}
	return w
}

func (w *world) restart(i int) {
	w.owners[i] = &owner{
		world: w, assigners: map[shard.Key]Assigner{}, backlogs: map[shard.Key]*order.Backlog{}, busy: map[shard.Key]bool{},
		queuesAt: len(w.queues) - 1, cohortsAt: len(w.cohorts) - 1, workloadsAt: len(w.workloads) - 1,
	}
}

func poolOf(job *wl) shard.Key { return keyof.Pool(job.Spec.ClusterQueue, job.Spec.Cohort) }

// pools returns every key that may have an owner's work.
func (w *world) pools() (keys []shard.Key) {
	for _, q := range w.queues.sorted(len(w.queues) - 1) {
		keys = append(keys, keyof.Queue(q.Name))
	}
	return append(keys, keyof.Cohort(cohortNames[1]), keyof.Cohort(cohortNames[2]))
}

// step runs one pool on caches that have caught up, or while faulty only come closer.
func (o *owner) step(key shard.Key) {
	advance := func(at *int, states int) {
		if !o.faulty || o.random.IntN(2) == 0 {
			*at = states - 1
		} else if o.random.IntN(2) == 0 {
			*at += o.random.IntN(states - *at)
		}
	}
	advance(&o.queuesAt, len(o.queues))
	advance(&o.cohortsAt, len(o.cohorts))
	advance(&o.workloadsAt, len(o.workloads))
	o.stepAsCached(key)
}

func (o *owner) stepAsCached(key shard.Key) {
	v, exists := o.view(key)
	if !exists || o.busy[key] {
		return
	}
	if o.assigners[key] == nil {
		if o.assigners[key], o.backlogs[key] = ForCohort(o, "replica"), (&order.Backlog{}); key == keyof.Queue(key.Name) {
			o.assigners[key] = ForQueue(o, "replica")
		}
	}
	v.Backlog = o.backlogs[key]
	v.Backlog.Sync(slices.DeleteFunc(o.workloads.sorted(o.workloadsAt), func(job *wl) bool { return poolOf(job) != key }))

	o.busy[key] = true
	ctx := logr.NewContext(context.Background(), logr.Discard())
	out, err := o.assigners[key].Step(ctx, v)
	o.assigners[key].Explain(ctx, v, &out, err == nil)
	o.busy[key] = false
	if err != nil && !o.faulty {
		o.fail("a step of %s failed without a fault: %w", key, err)
	}
}

func (o *owner) view(key shard.Key) (v View, exists bool) {
	v.Snapshot, v.Version = o.base, strconv.Itoa(o.workloadsAt)
	if key == keyof.Queue(key.Name) {
		q := o.queues[o.queuesAt][key.Name]
		if q != nil {
			v.Queues, v.Cohort = []*v1alpha1.ClusterQueue{q}, o.cohorts[o.cohortsAt][q.Status.Cohort]
		}
		return v, q != nil
	}
	v.Queues = slices.DeleteFunc(o.queues.sorted(o.queuesAt), func(q *v1alpha1.ClusterQueue) bool {
		return q.Spec.Cohort != key.Name && q.Status.Cohort != key.Name && (q.Status.Move == nil || q.Status.Move.To != key.Name)
	})
	v.Cohort = o.cohorts[o.cohortsAt][key.Name]
	return v, v.Cohort != nil
}

func (w *world) fail(format string, args ...any) {
	if w.violation == nil {
		w.violation = fmt.Errorf(format, args...)
	}
}

// call runs a write, unless a fault comes between.
func (w *world) call(write func() error) error {
	w.writes++
	if !w.faulty {
		return write()
	}
	switch w.random.IntN(12) {
	case 0, 1, 2:
		w.act()
	case 3:
		w.late = append(w.late, write)
		return errTimeout
	case 4:
		_ = write()
		return errTimeout
	}
	return write()
}

func (w *world) NewestWorkload(_ context.Context, pool shard.Key) (newest string, _ error) {
	for _, job := range w.workloads.now() {
		if poolOf(job) == pool && listwatch.Older(newest, job.ResourceVersion) && !w.dropFloor {
			newest = job.ResourceVersion
		}
	}
	return newest, nil
}

func (o *owner) Queue(_ context.Context, name string) (*v1alpha1.ClusterQueue, error) {
	if o.trustCache {
		return o.queues[o.queuesAt][name].DeepCopy(), nil
	}
	return o.queues.now()[name].DeepCopy(), nil
}

func (w *world) SaveStatus(_ context.Context, obj client.Object) error {
	sent := obj.DeepCopyObject().(client.Object)
	err := w.call(func() error { return w.replace(sent) })
	if err == nil {
		obj.SetResourceVersion(sent.GetResourceVersion())
	}
	return err
}

func (w *world) SetFinalizers(_ context.Context, obj client.Object, finalizers []string) error {
	sent := obj.DeepCopyObject().(client.Object)
	sent.SetFinalizers(finalizers)
	return w.call(func() error { return w.replace(sent) })
}

func (w *world) replace(obj client.Object) error {
	gone := obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0
	switch obj := obj.(type) {
	case *v1alpha1.ClusterQueue:
		if !w.queues.isCurrent(obj) {
			return errConflict
		}
		if obj.Status.Cohort != w.queues.now()[obj.Name].Status.Cohort {
			w.moves++
		}
		w.judgeEntries(obj.Status.SetAside, nil)
		if stored := w.queues.put(obj); w.dropEntries {
			stored.Status.SetAside = nil
		}
		if gone {
			w.queues.remove(obj.Name)
		}
	case *v1alpha1.Cohort:
		if !w.cohorts.isCurrent(obj) {
			return errConflict
		}
		w.judgeEntries(obj.Status.SetAside, obj)
		if stored := w.cohorts.put(obj); w.dropEntries {
			stored.Status.SetAside = nil
		}
		if gone {
			w.cohorts.remove(obj.Name)
		}
	}
	return nil
}

func (w *world) CreateCohort(_ context.Context, cohort *v1alpha1.Cohort) error {
	return w.call(func() error {
		if w.cohorts.now()[cohort.Name] == nil {
			cohort.UID, cohort.Generation = types.UID(fmt.Sprint(len(w.cohorts))), 1
			w.cohorts.put(cohort)
		}
		return nil
	})
}

func (w *world) DeleteCohort(_ context.Context, cohort *v1alpha1.Cohort) error {
	deleted := cohort.DeepCopy()
	deleted.DeletionTimestamp = &metav1.Time{Time: epoch}
	return w.call(func() error { return w.replace(deleted) })
}

func (w *world) WriteEvent(context.Context, events.Event) error {
	w.events.Add(1)
	return nil
}

func (w *world) SaveWorkloads(_ context.Context, jobs []*wl) []error {
	errs := make([]error, len(jobs))
	for i, job := range jobs {
		sent := job.DeepCopy()
		if errs[i] = w.call(func() error { return w.replaceWorkload(sent) }); errs[i] == nil {
			job.ResourceVersion = sent.ResourceVersion
		}
	}
	return errs
}

// replaceWorkload also answers at once for the worker and for ClusterQuotas, neither of which is in the way.
func (w *world) replaceWorkload(sent *wl) error {
	if !w.workloads.isCurrent(sent) {
		return errConflict
	}
	stored := w.workloads.now()[sent.Name]
	w.judgeWrite(stored, sent)
	if wait := sent.Status.QuotaWait; wait != nil && wait.Preempting {
		wait.RoomSince = &metav1.Time{Time: epoch}
	}
	if hold := sent.Status.Hold; hold != nil {
		hold.Plan = &v1alpha1.HoldPlan{}
	}
	if a := sent.Status.Assignment; a != nil {
		a.Charged, sent.Status.Hold, sent.Status.QuotaWait = true, nil, nil
	}
	if w.dropRelabels && stored.Reserving() && sent.Spec.Cohort != stored.Spec.Cohort {
		sent.Spec.Cohort = "lost"
	}
	w.workloads.put(sent)
	return nil
}
