package tally

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const (
	queue  = "research"
	flavor = "h100"
	gpu    = corev1.ResourceName("nvidia.com/gpu")
)

var (
	midnight = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	nearly   = cmp.Comparer(func(a, b v1alpha1.Hours) bool { return math.Abs(float64(a-b)) < 1e-6 })
)

func at(hours float64) time.Time { return midnight.Add(time.Duration(hours * float64(time.Hour))) }

func gpus(n int64) corev1.ResourceList {
	return corev1.ResourceList{gpu: *resource.NewQuantity(n, resource.DecimalSI)}
}

func holding(held, borrowed int64) *v1alpha1.ClusterQueueStatus {
	var status v1alpha1.ClusterQueueStatus
	status.FlavorsReservation = []v1alpha1.FlavorUsage{{Name: flavor, Resources: gpus(held)}}
	status.FlavorsBorrowed = []v1alpha1.FlavorUsage{{Name: flavor, Resources: gpus(borrowed)}}
	return &status
}

// newWorkload has pods of one GPU each.
func newWorkload(name string, pods int32) *v1alpha1.QueuedWorkload {
	return &v1alpha1.QueuedWorkload{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Finalizers: []string{v1alpha1.CopyFinalizer}},
		Spec:       v1alpha1.QueuedWorkloadSpec{ClusterQueue: queue, PodSets: []v1alpha1.PodSet{{Name: "main", Count: pods, Requests: gpus(1)}}},
	}
}

func assign(w *v1alpha1.QueuedWorkload, now time.Time, onWorker bool) {
	a := &v1alpha1.Assignment{Time: metav1.NewTime(now), Charged: true, PodSets: []v1alpha1.PodSetAssignment{
		{Name: "main", Flavor: flavor, Usage: gpus(int64(w.Spec.PodSets[0].Count))},
	}}
	if onWorker {
		a.Cluster = &v1alpha1.ClusterReference{Name: "worker"}
	}
	workload.Assign(w, a)
}

func markDeleted(w *v1alpha1.QueuedWorkload) { w.DeletionTimestamp = &metav1.Time{Time: midnight} }

func running(pods int32, since time.Time) *v1alpha1.QueuedWorkload {
	w := newWorkload("job", pods)
	assign(w, since, false)
	return w
}

func change(before *v1alpha1.QueuedWorkload, now time.Time, transitions ...func(*v1alpha1.QueuedWorkload)) *v1alpha1.QueuedWorkload {
	w := before.DeepCopy()
	for _, transition := range transitions {
		transition(w)
	}
	workload.LetGo(w)
	workload.Meter(before, w, now)
	return w
}

func evict(reason string) func(*v1alpha1.QueuedWorkload) {
	return func(w *v1alpha1.QueuedWorkload) { workload.Evict(w, reason, "") }
}

func succeed(w *v1alpha1.QueuedWorkload) {
	workload.Finish(w, v1alpha1.Outcome{Result: v1alpha1.ResultSucceeded})
}

func count(ledger *v1alpha1.UsageLedger, until time.Time, workloads ...*v1alpha1.QueuedWorkload) *v1alpha1.UsageLedger {
	next, _ := Count(ledger, workloads, &Borrowing{}, until)
	return next
}

func byDate(ledger *v1alpha1.UsageLedger) map[string]Use {
	days := map[string]Use{}
	for _, series := range ledger.Usage.Series {
		for _, d := range series.Days {
			sum := days[d.Date]
			days[d.Date] = Use{sum.Own + d.Own, sum.Borrowed + d.Borrowed, sum.Lost + d.Lost}
		}
	}
	return days
}

func expect(t *testing.T, ledger *v1alpha1.UsageLedger, want map[string]Use) {
	t.Helper()
	if diff := cmp.Diff(want, byDate(ledger), nearly); diff != "" {
		t.Errorf("the ledger is wrong (-want +got):\n%s", diff)
	}
}

func TestCount(t *testing.T) {
	const before, after = "2026-02-28", "2026-03-01"
	w := running(4, at(-2))
	proposed := newWorkload("job", 4)
	assign(proposed, at(-2), true)
	unstamped := w.DeepCopy()
	unstamped.Status.Assignment.UsedSince = nil
	halve := func(w *v1alpha1.QueuedWorkload) { workload.Hold(w, workload.Counts{"main": 2}) }

	for name, test := range map[string]struct {
		workload *v1alpha1.QueuedWorkload
		want     map[string]Use
	}{
		"running over midnight":      {w, map[string]Use{before: {Own: 8}, after: {Own: 12}}},
		"from the release":           {unstamped, map[string]Use{before: {Own: 8}, after: {Own: 12}}},
		"not accepted by its worker": {change(proposed, at(1), workload.Release), map[string]Use{}},
		"shrunk":                     {change(w, at(1), halve), map[string]Use{before: {Own: 8}, after: {Own: 8}}},
		"shorter than a second":      {change(running(3600, at(1)), at(1).Add(time.Second/4), succeed), map[string]Use{after: {Own: 0.25}}},
		"suspended by its user":      {change(change(w, at(0), evict("Suspended")), at(1), workload.Release), map[string]Use{before: {Own: 8}, after: {Own: 4}}},
		"finished while stopping":    {change(change(w, at(0), evict("Preempted")), at(1), succeed), map[string]Use{before: {Own: 8}, after: {Own: 4}}},
		"shrunk, then preempted": {
			change(change(w, at(0), halve, evict("Preempted")), at(1), workload.Release),
			map[string]Use{before: {Own: 8, Lost: 8}, after: {Own: 2, Lost: 2}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, count(&v1alpha1.UsageLedger{}, at(3), test.workload), test.want)
			ledger := &v1alpha1.UsageLedger{}
			for hour := -3.0; hour <= 3; hour += 0.5 {
				ledger = count(ledger, at(hour), test.workload)
			}
			expect(t, ledger, test.want)
		})
	}
}

func TestAWorkloadStaysUntilItIsCounted(t *testing.T) {
	w := change(running(1, at(0)), at(1), markDeleted, workload.Release)
	early, late := count(&v1alpha1.UsageLedger{}, at(0.5), w), count(&v1alpha1.UsageLedger{}, at(1), w)
	if len(w.Finalizers) == 0 || !Urgent(early, w) || Relieve(early, w) != nil {
		t.Errorf("it is not kept for a count: %+v", w)
	}
	if next := Relieve(late, w); Behind(late, w) || next == nil || len(next.Finalizers)+len(next.Status.Spent) > 0 {
		t.Errorf("it is not let go: %+v", next)
	}
	if retained := change(running(1, at(0)), at(1), succeed); Relieve(late, retained) != nil {
		t.Error("a finished Job whose copy is retained costs a write")
	}
}

func TestAWorkloadsRecordIsBounded(t *testing.T) {
	const pods = 1000
	w, want := running(pods, at(0)), v1alpha1.Hours(0)
	for i := range int32(pods) {
		w = change(w, at(float64(i+1)/100), func(w *v1alpha1.QueuedWorkload) { workload.Hold(w, workload.Counts{"main": pods - i - 1}) })
		want += v1alpha1.Hours(pods-i) / 100
	}
	if len(w.Status.Spent) != v1alpha1.MaxSpentRoom {
		t.Errorf("it has %d entries", len(w.Status.Spent))
	}
	expect(t, count(&v1alpha1.UsageLedger{}, at(20), w), map[string]Use{"2026-03-01": {Own: want}})
}

func TestMoreEvictionsThanALedgerLists(t *testing.T) {
	const jobs = v1alpha1.MaxCountedAttempts + 10
	workloads := make([]*v1alpha1.QueuedWorkload, jobs)
	for i := range workloads {
		workloads[i] = change(change(running(1, at(0)), at(0), evict("Preempted")), at(1), workload.Release)
		workloads[i].UID = types.UID(fmt.Sprint(i))
	}
	ledger := count(&v1alpha1.UsageLedger{}, at(2), workloads...)
	expect(t, ledger, map[string]Use{"2026-03-01": {Own: jobs, Lost: v1alpha1.MaxCountedAttempts}})
	for i, w := range workloads {
		if next := Relieve(ledger, w); next != nil {
			workloads[i] = next
		}
	}
	expect(t, count(ledger, at(3), workloads...), map[string]Use{"2026-03-01": {Own: jobs, Lost: jobs}})
}

func TestALedgerIsBounded(t *testing.T) {
	var workloads []*v1alpha1.QueuedWorkload
	var borrowing Borrowing
	for i := range 2 * v1alpha1.MaxUsageSeries {
		w, name := running(1, at(-24*200)), corev1.ResourceName(fmt.Sprintf("%s/%063d", strings.Repeat("d", 253), i))
		w.UID, w.Spec.ClusterQueue = types.UID(fmt.Sprintf("%036d", i)), fmt.Sprintf("%0253d", i)
		w.Status.Assignment.PodSets[0].Usage = corev1.ResourceList{name: resource.MustParse("1234567890123456789")}
		status := holding(0, 0)
		status.FlavorsReservation[0].Resources[name], status.FlavorsBorrowed[0].Resources[name] = resource.MustParse("7"), resource.MustParse("3")
		borrowing.Observe(w.Spec.ClusterQueue, status, at(0))
		workloads = append(workloads, change(w, at(1), workload.Release))
	}
	ledger, _ := Count(&v1alpha1.UsageLedger{}, workloads, &borrowing, at(1))
	text, err := json.Marshal(ledger)
	const etcdLimit, fullList = 1536 << 10, v1alpha1.MaxCountedAttempts * 50
	if days := byDate(ledger); err != nil || len(text)+fullList > etcdLimit || len(ledger.Usage.Series) != v1alpha1.MaxUsageSeries || len(days) != v1alpha1.UsageDays {
		t.Errorf("it has %d bytes, %d series and %d days (error: %v)", len(text), len(ledger.Usage.Series), len(days), err)
	}
	if got, want := byDate(ledger)["2026-03-01"].Lost, v1alpha1.Hours(1234567890123456789*float64(len(workloads))); math.Abs(float64(got/want)-1) > 1e-9 {
		t.Errorf("the last day has %g hours, want %g", got, want)
	}
	if kept, gone := count(ledger, Expiry(ledger).Add(-time.Second)), count(ledger, Expiry(ledger)); len(byDate(kept)) != 1 || len(gone.Usage.Series) > 0 {
		t.Errorf("it has %d days just before its expiry, and %d at it", len(byDate(kept)), len(byDate(gone)))
	}
}

func TestBorrowing(t *testing.T) {
	var b Borrowing
	b.Observe(queue, holding(8, 2), at(1))
	b.Observe(queue, holding(4, 0), at(2))
	// It then borrows half of what it holds for half of the time, and changes more often than is remembered.
	for i := range 4 * maxPoints {
		b.Observe(queue, holding(8, int64(4*(1-i%2))), at(3+float64(i)/(4*maxPoints)))
	}
	ledger, added := Count(&v1alpha1.UsageLedger{}, []*v1alpha1.QueuedWorkload{running(4, at(0))}, &b, at(5))
	want := Use{Own: 17, Borrowed: 3}
	expect(t, ledger, map[string]Use{"2026-03-01": want})
	if diff := cmp.Diff(map[Slot]Use{{queue, flavor, gpu}: want}, added, nearly); diff != "" {
		t.Errorf("the counters would be wrong (-want +got):\n%s", diff)
	}
	if points := len(b.queues[queue][Slot{queue, flavor, gpu}].points); points > maxPoints {
		t.Errorf("it remembers %d changes", points)
	}
}
