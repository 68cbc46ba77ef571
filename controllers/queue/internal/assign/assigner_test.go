package assign

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

const (
	seeds     = 150
	simulated = 6 // cpu, in each of two flavors
)

var (
	errConflict = apierrors.NewConflict(schema.GroupResource{}, "", errors.New("stale"))
	errTimeout  = errors.New("timed out")
)

// sabotage takes one safeguard away, to show that the simulation would notice.
type sabotage struct{ dropEntries, dropFloor bool }

// world is a [Hub] shared by two replicas that both believe they own its queue. While it is faulty,
// their caches lag, their calls interleave, and their writes fail or land late.
type world struct {
	sabotage
	random *rand.Rand
	faulty bool
	base   scheduler.Snapshot

	// Every version of the queue and of the set of Workloads, the latest last.
	queues    []*v1alpha1.ClusterQueue
	snapshots []map[string]*wl
	owners    [2]owner
	late      []func() error

	writes, assigned int
	violation        error
}

type owner struct {
	assigner        *Assigner
	queue, snapshot int
	busy            bool
}

func newWorld(seed uint64, s sabotage) *world {
	w := &world{
		sabotage: s, random: rand.New(rand.NewPCG(seed, 0)), snapshots: []map[string]*wl{{}},
		base: emptyQueue(),
	}
	if seed%2 == 0 {
		w.base.Queue.Spec.Preemption.WithinQueue = v1alpha1.PreemptLowerPriority
	}
	w.queues = append(w.queues, w.base.Queue)
	for i := range w.owners {
		w.restart(i)
	}
	return w
}

func (w *world) restart(i int)                 { w.owners[i].assigner = New(w, fmt.Sprint("replica-", i)) }
func (w *world) queue() *v1alpha1.ClusterQueue { return w.queues[len(w.queues)-1] }
func (w *world) workloads() map[string]*wl     { return w.snapshots[len(w.snapshots)-1] }

func (w *world) putQueue(q *v1alpha1.ClusterQueue) {
	q.ResourceVersion = strconv.Itoa(len(w.queues) + 1)
	stored := q.DeepCopy()
	if w.dropEntries {
		stored.Status.SetAside = nil
	}
	w.queues = append(w.queues, stored)
}

// put stores a Workload, or deletes it if that is nil, and checks the limit.
func (w *world) put(name string, job *wl) {
	next := maps.Clone(w.workloads())
	if delete(next, name); job != nil {
		job.ResourceVersion = strconv.Itoa(len(w.snapshots) + 1)
		next[name] = job.DeepCopy()
	}
	w.snapshots = append(w.snapshots, next)
	for flavor, cpu := range w.taken() {
		if cpu > simulated {
			w.violation = fmt.Errorf("flavor %s has cpu %d of %d", flavor, cpu, simulated)
		}
	}
}

func cpuOf(job *wl) int64 {
	cpu := job.Spec.PodSets[0].Requests[corev1.ResourceCPU]
	return cpu.Value()
}

func (w *world) taken() map[string]int64 {
	taken := map[string]int64{}
	for _, job := range w.workloads() {
		if job.Reserving() {
			taken[job.Status.Assignment.PodSets[0].Flavor] += cpuOf(job)
		}
	}
	return taken
}

// call runs a write, unless a fault comes between.
func (w *world) call(write func() error) error {
	w.writes++
	if !w.faulty {
		return write()
	}
	switch w.random.IntN(10) {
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

func (w *world) NewestWorkload(context.Context, string) (newest string, _ error) {
	for _, job := range w.workloads() {
		if listwatch.Older(newest, job.ResourceVersion) && !w.dropFloor {
			newest = job.ResourceVersion
		}
	}
	return newest, nil
}

func (w *world) SaveStatus(_ context.Context, q *v1alpha1.ClusterQueue) error {
	sent := q.DeepCopy()
	err := w.call(func() error { return w.replaceQueue(sent) })
	if err == nil {
		*q = *sent
	}
	return err
}

func (w *world) SetFinalizers(_ context.Context, q *v1alpha1.ClusterQueue, finalizers []string) error {
	sent := q.DeepCopy()
	sent.Finalizers = finalizers
	return w.call(func() error { return w.replaceQueue(sent) })
}

func (*world) WriteEvent(context.Context, events.Event) error { return nil }

func (w *world) replaceQueue(q *v1alpha1.ClusterQueue) error {
	if q.ResourceVersion != w.queue().ResourceVersion {
		return errConflict
	}
	w.putQueue(q)
	return nil
}

func (w *world) SaveWorkloads(_ context.Context, jobs []*wl) []error {
	errs := make([]error, len(jobs))
	for i, job := range jobs {
		sent := job.DeepCopy()
		errs[i] = w.call(func() error {
			stored := w.workloads()[sent.Name]
			if stored == nil || stored.ResourceVersion != sent.ResourceVersion {
				return errConflict
			}
			if wait := sent.Status.QuotaWait; sent.Status.Assignment == nil && wait != nil {
				wait.RoomSince = &metav1.Time{Time: epoch} // No ClusterQuota is in the way.
			} else if stored.Status.Assignment == nil && sent.Status.Assignment != nil {
				w.assigned++
				if !stored.Pending() || sent.Status.Attempt != stored.Status.Attempt+1 || len(w.queue().Finalizers) == 0 {
					w.violation = fmt.Errorf("%s was assigned out of turn: %+v", sent.Name, sent.Status)
				}
			}
			w.put(sent.Name, sent)
			return nil
		})
		if errs[i] == nil {
			*job = *sent
		}
	}
	return errs
}

// step runs owner i on caches that have caught up, or while faulty only come closer.
func (w *world) step(i int) {
	o := &w.owners[i]
	if o.busy {
		return
	}
	advance := func(at *int, versions int) {
		if w.faulty && w.random.IntN(2) == 0 {
			*at += w.random.IntN(versions - *at)
		} else {
			*at = versions - 1
		}
	}
	advance(&o.queue, len(w.queues))
	advance(&o.snapshot, len(w.snapshots))
	w.base.Now = w.base.Now.Add(statusInterval / 4)
	v := w.base
	v.Queue = w.queues[o.queue]
	for _, name := range slices.Sorted(maps.Keys(w.snapshots[o.snapshot])) {
		v.Workloads = append(v.Workloads, w.snapshots[o.snapshot][name])
	}
	o.busy = true
	out, err := o.assigner.Step(context.Background(), v, strconv.Itoa(o.snapshot+1))
	o.assigner.Explain(context.Background(), v, &out, err == nil)
	o.busy = false
	if err != nil && !w.faulty {
		w.violation = fmt.Errorf("a step failed without a fault: %w", err)
	}
}

func (w *world) submit(name string) {
	w.put(name, newJob(name, 1+w.random.Int64N(4), w.random.Int32N(3)))
}

// act does one thing that a replica, a user or the network might.
func (w *world) act() {
	name := fmt.Sprint("job-", w.random.IntN(10))
	job := w.workloads()[name].DeepCopy()
	switch n := w.random.IntN(20); {
	case n < 9:
		w.step(n % 2)
	case n == 9:
		w.restart(w.random.IntN(2))
	case n == 10 && len(w.late) > 0:
		i := w.random.IntN(len(w.late))
		_ = w.late[i]()
		w.late = slices.Delete(w.late, i, i+1)
	case job == nil:
		w.submit(name)
	case n < 14:
		w.put(name, nil)
	case job.Status.Assignment == nil:
		w.submit(name) // An edit, which may raise its cost.
	case n < 17 || job.Status.Assignment.Eviction != nil:
		job.Unassign()
		w.put(name, job)
	default:
		job.Status.Outcome = &v1alpha1.Outcome{}
		w.put(name, job)
	}
}

func (w *world) storm() {
	w.faulty = true
	for range 200 {
		w.act()
	}
	w.faulty = false
}

// settle lets one owner work, and evictions end, until nothing is written for longer than statusInterval.
func (w *world) settle() error {
	for steps, quiet := 0, 0; quiet < 6; steps++ {
		if steps > 200 {
			return errors.New("the writes never end")
		}
		before := w.writes
		w.step(0)
		for _, name := range slices.Sorted(maps.Keys(w.workloads())) {
			if job := w.workloads()[name].DeepCopy(); job.Reserving() && job.Status.Assignment.Eviction != nil {
				job.Unassign()
				w.put(name, job)
				w.writes++
			}
		}
		if quiet++; w.writes != before {
			quiet = 0
		}
	}
	for _, write := range w.late {
		_ = write()
	}
	return w.violation
}

func TestTwoOwnersNeverPassTheLimitAndLeaveNoRoomIdle(t *testing.T) {
	assigned := 0
	for seed := range uint64(seeds) {
		w := newWorld(seed, sabotage{})
		w.storm()
		if err := w.settle(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		assigned += w.assigned
		taken, status, reserving := w.taken(), w.queue().Status, int32(0)
		for name, job := range w.workloads() {
			if job.Pending() && cpuOf(job) <= simulated-min(taken["a"], taken["b"]) {
				t.Fatalf("seed %d: %s waits for cpu %d, with %v taken", seed, name, cpuOf(job), taken)
			} else if job.Reserving() {
				reserving++
			}
		}
		if len(status.SetAside) > 0 || status.ReservingWorkloads != reserving {
			t.Fatalf("seed %d: %d Workloads reserve, but the status is %+v", seed, reserving, status)
		}
	}
	if assigned < 10*seeds {
		t.Errorf("only %d assignments were made, which proves little", assigned)
	}
}

func TestTheLimitIsPassedWithoutEitherSafeguard(t *testing.T) {
	for name, s := range map[string]sabotage{"no set-aside": {dropEntries: true}, "no consistent list": {dropFloor: true}} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(seeds) {
				w := newWorld(seed, s)
				if w.storm(); w.violation != nil {
					t.Logf("seed %d: %v", seed, w.violation)
					return
				}
			}
			t.Error("no seed passed the limit, so the simulation is too tame")
		})
	}
}

func TestADeletedQueueStaysUntilNothingHoldsItsRoom(t *testing.T) {
	for seed := range uint64(seeds / 5) {
		w := newWorld(seed, sabotage{})
		w.storm()
		deleted := w.queue().DeepCopy()
		deleted.DeletionTimestamp = &metav1.Time{Time: w.base.Now}
		w.putQueue(deleted)
		for _, ending := range append([]string{""}, slices.Sorted(maps.Keys(w.workloads()))...) {
			w.put(ending, nil)
			if err := w.settle(); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if kept, inUse := len(w.queue().Finalizers) > 0, len(w.taken()) > 0; kept != inUse {
				t.Fatalf("seed %d: the finalizers are %v, with %v taken", seed, w.queue().Finalizers, w.taken())
			}
		}
	}
}
