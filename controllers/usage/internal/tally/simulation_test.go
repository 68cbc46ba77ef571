package tally

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// safeguard names a step that a run can do without, to show that the simulation would notice.
type safeguard string

const (
	compareAndSwap safeguard = "the ledger's resourceVersion"
	finalizer      safeguard = "the Workloads' finalizer"
	freshCache     safeguard = "waiting for the cache"

	simulatedQuota = 6
)

// world is a hub with one namespace, whose Jobs come and go, and two replicas that both believe they own it.
// Its objects are never changed in place.
type world struct {
	random  *rand.Rand
	without safeguard
	now     time.Time

	version   int
	workloads []*v1alpha1.QueuedWorkload
	ledger    *v1alpha1.UsageLedger
	// past is what a cache that lags could show.
	past [][]*v1alpha1.QueuedWorkload
	// inFlight is the owners' writes that have yet to land or be lost.
	inFlight  []func()
	borrowing Borrowing

	// truth is counted from what is stored at each instant, and by none of the times in it.
	truth Use
	// attempts is the hours of each Workload's present attempt.
	attempts map[string]v1alpha1.Hours
}

// owner is a replica between two of its requests.
type owner struct {
	ledger *v1alpha1.UsageLedger
	until  time.Time
}

func gpusOf(w *v1alpha1.QueuedWorkload) int64 {
	if a := w.Status.Assignment; a != nil && w.Status.Outcome == nil && (a.Cluster == nil || a.CopyUID != "") {
		return a.PodSets[0].Usage.Name(gpu, "").Value()
	}
	return 0
}

func (s *world) pass(d time.Duration) {
	var held int64
	for _, w := range s.workloads {
		held += gpusOf(w)
		s.attempts[w.Name] += v1alpha1.Hours(float64(gpusOf(w)) * d.Hours())
	}
	s.borrowing.Observe(queue, holding(held, max(0, held-simulatedQuota)), s.now)
	s.truth.Own += v1alpha1.Hours(float64(min(held, simulatedQuota)) * d.Hours())
	s.truth.Borrowed += v1alpha1.Hours(float64(max(0, held-simulatedQuota)) * d.Hours())
	s.now = s.now.Add(d)
}

// store is the API server's update of a Workload.
func (s *world) store(w *v1alpha1.QueuedWorkload) {
	i := slices.IndexFunc(s.workloads, func(stored *v1alpha1.QueuedWorkload) bool { return stored.UID == w.UID })
	if i < 0 || s.workloads[i].ResourceVersion != w.ResourceVersion {
		return
	}
	s.version++
	w.ResourceVersion = strconv.Itoa(s.version)
	s.past, s.workloads = append(s.past, s.workloads), slices.Clone(s.workloads)
	if s.workloads[i] = w; w.DeletionTimestamp != nil && (len(w.Finalizers) == 0 || s.without == finalizer && w.Status.Assignment == nil) {
		s.workloads = slices.Delete(s.workloads, i, i+1)
	}
}

// stepJob moves a Workload on as its three owners and its user would. The write takes a moment to land.
func (s *world) stepJob() {
	if len(s.workloads) == 0 || s.random.IntN(8) == 0 {
		s.version++
		s.workloads = append(slices.Clone(s.workloads), newWorkload(strconv.Itoa(s.version), 1+s.random.Int32N(8)))
		return
	}
	before := s.workloads[s.random.IntN(len(s.workloads))]
	w, evicted := before.DeepCopy(), false
	switch a, choice := w.Status.Assignment, s.random.IntN(10); {
	case w.DeletionTimestamp != nil || w.Status.Outcome != nil && choice < 5:
		workload.Release(w)
	case w.Status.Outcome != nil || choice == 0:
		markDeleted(w)
	case a == nil:
		assign(w, s.now, choice%2 == 0)
	case gpusOf(w) == 0:
		workload.RecordCopy(w, "copy", "cluster", 0, s.now)
	case a.Eviction != nil:
		workload.Release(w)
	case choice < 3:
		workload.Evict(w, v1alpha1.EvictionReclaimed, "")
	case choice < 4:
		workload.Evict(w, "Suspended", "")
	case choice < 7:
		workload.Hold(w, workload.Counts{"main": max(1, int32(gpusOf(w))-1)})
	default:
		workload.Finish(w, v1alpha1.Outcome{Result: v1alpha1.ResultSucceeded})
	}
	if a := before.Status.Assignment; gpusOf(before) > 0 && w.Status.Assignment == nil && a.Eviction != nil {
		evicted = a.Eviction.Reason == v1alpha1.EvictionReclaimed
	}
	workload.LetGo(w)
	workload.Meter(before, w, s.now)
	s.pass(time.Duration(s.random.IntN(10)) * time.Millisecond)
	if s.store(w); evicted {
		s.truth.Lost += s.attempts[w.Name]
	}
	if gpusOf(w) == 0 {
		delete(s.attempts, w.Name)
	}
}

// stepOwner makes an owner's next request. Any time may pass between two, as if it were frozen.
func (s *world) stepOwner(o *owner) {
	if o.ledger == nil {
		o.ledger, o.until = s.ledger, s.now.Add(-time.Second)
		return
	}
	read, workloads := o.ledger, s.workloads
	if o.ledger = nil; s.without == freshCache && len(s.past) > 0 {
		workloads = s.past[max(0, len(s.past)-1-s.random.IntN(20))]
	}
	if !o.until.After(read.Usage.CountedUntil.Time) {
		return
	}
	next, _ := Count(read, workloads, &s.borrowing, o.until)
	s.inFlight = append(s.inFlight, func() {
		if s.ledger == read || s.without == compareAndSwap {
			s.ledger = next
		}
	})
}

// stepRelief works from the stored ledger, and from a cache of any age.
func (s *world) stepRelief(lag int) {
	workloads := s.workloads
	if lag > 0 && lag <= len(s.past) {
		workloads = s.past[len(s.past)-lag]
	}
	for _, w := range workloads {
		if next := Relieve(s.ledger, w); next != nil {
			s.inFlight = append(s.inFlight, func() { s.store(next) })
		}
	}
}

func (s *world) land(lost bool) {
	if len(s.inFlight) == 0 {
		return
	}
	i := s.random.IntN(len(s.inFlight))
	if !lost {
		s.inFlight[i]()
	}
	s.inFlight = slices.Delete(s.inFlight, i, i+1)
}

func simulate(seed uint64, without safeguard) error {
	s := &world{
		random: rand.New(rand.NewPCG(seed, 0)), without: without, now: midnight.Add(-10 * time.Minute),
		ledger: &v1alpha1.UsageLedger{}, attempts: map[string]v1alpha1.Hours{},
	}
	var owners [2]owner
	unowned := false
	for range 1500 {
		switch choice := s.random.IntN(100); {
		case choice < 30:
			s.stepJob()
		case choice < 45:
			s.pass(time.Duration(s.random.ExpFloat64()*float64(10*time.Second)) + time.Millisecond)
		case choice < 46:
			unowned, owners[s.random.IntN(2)] = !unowned, owner{}
		case choice < 75:
			s.land(choice%5 == 0)
		case unowned:
		case choice < 95:
			s.stepOwner(&owners[choice%2])
		default:
			s.stepRelief(s.random.IntN(5))
		}
	}

	// Every Job is deleted, and one owner is left in peace.
	for _, before := range s.workloads {
		w := before.DeepCopy()
		markDeleted(w)
		workload.Release(w)
		workload.LetGo(w)
		workload.Meter(before, w, s.now)
		if a := before.Status.Assignment; gpusOf(before) > 0 && a.Eviction != nil && a.Eviction.Reason == v1alpha1.EvictionReclaimed {
			s.truth.Lost += s.attempts[w.Name]
		}
		s.store(w)
	}
	for range 3 {
		s.pass(time.Minute)
		var o owner
		s.stepOwner(&o)
		s.stepOwner(&o)
		for s.stepRelief(0); len(s.inFlight) > 0; {
			s.land(false)
		}
	}
	return s.judge()
}

func (s *world) judge() error {
	if len(s.workloads) > 0 {
		text, _ := json.Marshal(s.workloads[0])
		return fmt.Errorf("%d Workloads were never let go, such as %s", len(s.workloads), text)
	}
	var got Use
	for use := range maps.Values(byDate(s.ledger)) {
		got = Use{got.Own + use.Own, got.Borrowed + use.Borrowed, got.Lost + use.Lost}
	}
	// That is a tenth of what is promised, so that one Job too many or too few shows.
	allowed := 0.001 * float64(s.truth.Own+s.truth.Borrowed)
	for _, miss := range []v1alpha1.Hours{got.Own + got.Borrowed - s.truth.Own - s.truth.Borrowed, got.Borrowed - s.truth.Borrowed, got.Lost - s.truth.Lost} {
		if math.Abs(float64(miss)) > allowed {
			return fmt.Errorf("the ledger has %+v, and the truth is %+v", got, s.truth)
		}
	}
	return nil
}

func TestHoursAreCountedOnce(t *testing.T) {
	for seed := range uint64(100) {
		if err := simulate(seed, ""); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestEachSafeguardIsNeeded(t *testing.T) {
	for _, without := range []safeguard{compareAndSwap, finalizer, freshCache} {
		t.Run(string(without), func(t *testing.T) {
			for seed := range uint64(100) {
				if err := simulate(seed, without); err != nil {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Error("no run went wrong without it")
		})
	}
}
