package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/controllers/queue/internal/forecast"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/shard"
)

// +kubebuilder:rbac:groups=shardfleet.dev,resources=queueforecasts,verbs=create;patch

// forecaster publishes the QueueForecasts of one kind of pool. It follows the pool's steps, apart from them, so that
// no admission waits for it.
type forecaster struct {
	pools   *reconciler
	memory  *control.Memory[forecastMemory]
	trigger remotecluster.Trigger
}

type forecastMemory struct {
	// view has a Backlog of its own, which the forecast runs forward.
	view poolMemory
	// published is by the queue's UID, and has only those in which Jobs wait.
	published map[types.UID]v1alpha1.Forecast
	restUntil time.Time
	// lastStep is set by the pool's reconciler. due is when the wait for its steps to settle began, or zero.
	lastStep atomic.Pointer[time.Time]
	due      time.Time
}

func (r *reconciler) addForecaster(mgr manager.Manager, name string, keyOf shard.KeyFunc) error {
	f := &forecaster{pools: r, memory: &control.Memory[forecastMemory]{
		Owns:   r.memory.Owns,
		Create: func(string) *forecastMemory { return &forecastMemory{published: map[types.UID]v1alpha1.Forecast{}} },
	}}
	r.forecaster = f
	return errors.Join(mgr.Add(f.memory), builder.ControllerManagedBy(mgr).Named(name).WithOptions(control.Options(1)).
		WatchesRawSource(&f.trigger).Complete(r.replica.Reconciler(keyOf, f)))
}

// stepped asks for a pool's forecast.
func (f *forecaster) stepped(pool string) {
	f.memory.Get(pool).lastStep.Store(new(time.Now()))
	f.trigger.Enqueue(pool)
}

// wait returns how long the next forecast must be put off. Just after a step, offers and Workloads may not agree yet.
func (m *forecastMemory) wait(now time.Time) time.Duration {
	if rest := m.restUntil.Sub(now); rest > 0 {
		return rest
	}
	m.due = cmp.Or(m.due, now)
	if last := m.lastStep.Load(); last != nil && now.Sub(*last) < forecastSettle && now.Sub(m.due) < forecastRest {
		return forecastSettle - now.Sub(*last)
	}
	m.due = time.Time{}
	return 0
}

func (f *forecaster) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	m, began := f.memory.Get(req.Name), time.Now()
	if wait := m.wait(began); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	m.view.cursor = shard.Cursor{} // The last forecast has left the Backlog in the future.
	v, err := f.pools.read(ctx, req.Name, &m.view)
	if err == nil && v.Offers == nil && m.view.placing.Load() {
		return reconcile.Result{}, nil // Their list brings a step.
	}
	if err == nil {
		// A queue has one forecaster at a time: its cohort's, or else its own.
		v.Queues = slices.DeleteFunc(v.Queues, func(q *v1alpha1.ClusterQueue) bool {
			return keyof.Pool(q.Name, q.Status.Cohort) != f.pools.key(req.Name)
		})
	}
	if err != nil || len(v.Queues) == 0 || !m.view.waiting.Load() && len(m.published) == 0 {
		f.memory.Forget(req.Name)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	workloads, waiting, lasted := slices.Clone(v.Backlog.Holders()), 0, false
	for _, run := range v.Backlog.Runs() {
		workloads, waiting = append(workloads, run.Workloads...), waiting+len(run.Workloads)
		lasted = lasted || v.Now.Sub(run.Head().Spec.Created.Time) >= forecastAfter
	}
	if !lasted && len(m.published) == 0 {
		m.restUntil = began.Add(forecastRest)
		return reconcile.Result{RequeueAfter: forecastRest}, nil
	}

	ahead, cancel := context.WithTimeout(ctx, forecastBudget)
	defer cancel()
	forecasts := forecast.Of(ahead, v.Snapshot, workloads)
	m.restUntil = time.Now().Add(max(forecastRest, forecastRestRatio*time.Since(began), time.Duration(waiting)*forecastRestPerWaiter))
	return reconcile.Result{}, f.publish(ctx, m, v.Queues, forecasts)
}

// publish writes the forecasts that have changed.
func (f *forecaster) publish(ctx context.Context, m *forecastMemory, queues []*v1alpha1.ClusterQueue, forecasts map[string]v1alpha1.Forecast) error {
	var errs []error
	current := map[types.UID]bool{}
	for _, q := range queues {
		next := forecasts[q.Name]
		if current[q.UID] = true; equality.Semantic.DeepEqual(next, m.published[q.UID]) {
			continue
		}
		if err := f.apply(ctx, q, next); err != nil {
			errs = append(errs, err)
		} else {
			m.published[q.UID] = next
		}
	}
	maps.DeleteFunc(m.published, func(uid types.UID, last v1alpha1.Forecast) bool { return !current[uid] || last.Waiting == 0 })
	return errors.Join(errs...)
}

// apply needs no read, so no replica watches forecasts. The garbage collector deletes one with its queue.
func (f *forecaster) apply(ctx context.Context, q *v1alpha1.ClusterQueue, next v1alpha1.Forecast) error {
	obj := &v1alpha1.QueueForecast{Forecast: next}
	obj.APIVersion, obj.Kind, obj.Name = v1alpha1.GroupVersion.String(), "QueueForecast", q.Name
	obj.OwnerReferences = []metav1.OwnerReference{{APIVersion: obj.APIVersion, Kind: "ClusterQueue", Name: q.Name, UID: q.UID}}
	body, err := json.Marshal(obj)
	if err != nil {
		return err
	}
	answer := &metav1.PartialObjectMetadata{TypeMeta: obj.TypeMeta, ObjectMeta: metav1.ObjectMeta{Name: q.Name}}
	return f.pools.replica.Client().Patch(ctx, answer, client.RawPatch(types.ApplyPatchType, body), fieldOwner, client.ForceOwnership)
}
