package scheduler

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// timeline runs the scheduler for queues on the hub, a minute at a time.
type timeline struct {
	*scene
	random *rand.Rand
	ends   map[types.UID]time.Time
	made   int
}

func newTimeline(seed uint64, v *scene) *timeline {
	for _, q := range v.Queues {
		q.Spec.RunOn = v1alpha1.RunOnHub
	}
	return &timeline{scene: v, random: rand.New(rand.NewPCG(seed, 0)), ends: map[types.UID]time.Time{}}
}

// keepWaiting adds Jobs of one to largest CPUs until so many wait in a LocalQueue.
func (l *timeline) keepWaiting(count int, queue, local string, largest int, declared bool) {
	for _, w := range l.Workloads {
		if w.Pending() && w.Spec.LocalQueue == local {
			count--
		}
	}
	for range count {
		l.made++
		b := job(fmt.Sprintf("job-%06d", l.made), fmt.Sprint("cpu=", 1+l.random.IntN(largest)))
		if b.Spec.ClusterQueue, b.Spec.LocalQueue, b.Spec.Created = queue, local, metav1.NewTime(l.Now); declared {
			b.lasting(time.Duration(5+l.random.IntN(25)) * time.Minute)
		}
		l.Workloads = append(l.Workloads, b.QueuedWorkload)
	}
}

// tick ends the Jobs that are due, and writes a decision. A Job runs for 5 to 30 minutes.
func (l *timeline) tick() {
	l.Now = l.Now.Add(time.Minute)
	l.Workloads = slices.DeleteFunc(l.Workloads, func(w *wl) bool { return w.Reserving() && !l.ends[w.UID].After(l.Now) })
	d := l.decide()
	for _, entry := range d.SetAside {
		w := l.Workloads[slices.IndexFunc(l.Workloads, func(w *wl) bool { return w.Name == entry.Name })]
		workload.Assign(w, &v1alpha1.Assignment{Time: metav1.NewTime(l.Now), PodSets: entry.PodSets, Charged: true})
		if l.ends[w.UID] = l.Now.Add(time.Duration(5+l.random.IntN(25)) * time.Minute); w.Spec.MaxRunTime != nil {
			l.ends[w.UID] = l.Now.Add(w.Spec.MaxRunTime.Duration)
		}
	}
	for _, q := range l.Queues {
		q.Status = *d.Statuses[q.Name]
	}
}

func (l *timeline) cpuOf(local string) (sum float64) {
	for _, w := range l.Workloads {
		if w.Reserving() && w.Spec.LocalQueue == local {
			sum += w.Spec.PodSets[0].Requests.Cpu().AsApproximateFloat64()
		}
	}
	return sum
}

// expectRatio runs a day of steady demand, and compares what each LocalQueue has had beyond a guarantee with its weight.
func (l *timeline) expectRatio(t *testing.T, guarantee float64, weights map[string]float64) {
	had, all, weighted := map[string]float64{}, 0.0, 0.0
	for range 24 * 60 {
		for _, name := range []string{"local", "b", "c"} {
			l.keepWaiting(4, l.LocalQueues[types.NamespacedName{Namespace: "team", Name: name}].Spec.ClusterQueue, name, 4, false)
		}
		l.tick()
		for name, weight := range weights {
			spare := max(0, l.cpuOf(name)-guarantee)
			had[name], all, weighted = had[name]+spare, all+spare, weighted+weight
		}
	}
	for name, weight := range weights {
		got, want := had[name]/all, weight*24*60/weighted
		if t.Logf("weight %v had %.3f of the spare room, and is due %.3f", weight, got, want); math.Abs(got/want-1) > 0.05 {
			t.Error("that is not within 5%")
		}
	}
}

func TestQueuesShareSpareRoomByWeight(t *testing.T) {
	v := snapshotOf(flavors(flavorOf("f", "cpu=4")))
	edits(beside("b", "c", "idle"), backfill(10*time.Minute))(v)
	v.Queues[0].Spec.Weight, v.Queues[1].Spec.Weight, v.Queues[2].Spec.Weight = 1, 2, 4
	v.Queues[3].Spec.Flavors = flavors(flavorOf("f", "cpu=25"))
	for _, q := range v.Queues {
		q.Spec.Preemption.Reclaim = v1alpha1.ReclaimNever
	}
	newTimeline(1, v).expectRatio(t, 4, map[string]float64{"local": 1, "b": 2, "c": 4})
}

func TestLocalQueuesShareTheirQueueByWeight(t *testing.T) {
	v := snapshotOf(flavors(flavorOf("f", "cpu=25")))
	backfill(10 * time.Minute)(v)
	v.Queue.Spec.FairSharing = v1alpha1.FairSharingLocalQueues
	for name, weight := range map[string]int32{"b": 2, "c": 4} {
		v.LocalQueues[types.NamespacedName{Namespace: "team", Name: name}] = &v1alpha1.LocalQueue{Spec: v1alpha1.LocalQueueSpec{ClusterQueue: "q", Weight: weight}}
	}
	newTimeline(1, v).expectRatio(t, 0, map[string]float64{"local": 1, "b": 2, "c": 4})
}

func TestOnlyBackfillStartsALargeJobAmongSmallOnes(t *testing.T) {
	for seed := range uint64(40) {
		for strategy, starts := range map[v1alpha1.QueueingStrategy]bool{v1alpha1.Backfill: true, v1alpha1.BestEffortFIFO: false} {
			v := snapshotOf(flavors(flavorOf("f", "cpu=16")))
			if seed%4 >= 2 { // The large Job must then borrow all of another busy queue's spare room.
				beside("b")(v)
				v.Queues[1].Spec.Flavors, v.Queue.Spec.Flavors = flavors(flavorOf("f", "cpu=0")), flavors(flavorOf("f", "cpu=0"))
				v.Cohort.Spec.Flavors = []v1alpha1.CohortFlavor{{Name: "f", Quota: list("cpu=16")}}
			}
			v.Queue.Spec.QueueingStrategy = strategy
			l, large := newTimeline(seed, v), job("large", "cpu=16").QueuedWorkload
			for minute := 0; minute < 120 && !large.Reserving(); minute++ {
				if minute == 10 {
					large.Spec.Created, l.Workloads = metav1.NewTime(l.Now), append(l.Workloads, large)
				}
				if l.keepWaiting(8, "q", "local", 2, seed%2 == 0); v.Cohort != nil {
					l.keepWaiting(8, "b", "b", 2, seed%2 == 0)
				}
				l.tick()
			}
			if large.Reserving() != starts {
				t.Errorf("seed %d: under %s the large Job started: %t", seed, strategy, !starts)
			}
		}
	}
}
