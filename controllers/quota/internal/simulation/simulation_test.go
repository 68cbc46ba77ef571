//go:build !race

package simulation

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
)

var schedules = flag.Uint64("schedules", 3000, "how many seeds to run")

const movesPerSchedule = 150

// Schedules make much garbage and keep none.
func init() { debug.SetGCPercent(800) }

func TestPromisesHoldUnderEverySchedule(t *testing.T) {
	var judged atomic.Int64
	runs, failed := errgroup.WithContext(t.Context())
	runs.SetLimit(4)
	for seed := uint64(0); seed < *schedules && failed.Err() == nil; seed++ {
		runs.Go(func() error {
			w := newWorld(seed, sabotage{})
			if err := w.run(); err != nil {
				return fmt.Errorf("seed %d: %w", seed, err)
			}
			judged.Add(int64(w.judged))
			return nil
		})
	}
	if err := runs.Wait(); err != nil {
		t.Fatal(err)
	}
	t.Logf("%d schedules, %d admissions judged", *schedules, judged.Load())
	if judged.Load() < int64(*schedules) {
		t.Error("too few pods started under an Enforced quota for the run to show anything")
	}
}

func TestEachSafeguardIsNeeded(t *testing.T) {
	for name, s := range map[string]sabotage{
		"compare-and-swap on the set-aside":               {setAside: true},
		"compare-and-swap on shares":                      {shareVersion: true},
		"the pod's version on gate removal":               {podVersion: true},
		"the consistent list after a takeover":            {consistentList: true},
		"a view of pods as new as a predecessor's":        {freshPods: true},
		"a view of claims as new as a predecessor's":      {freshClaims: true},
		"changing what waits, before a new share reports": {touch: true},
	} {
		t.Run("without "+name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(5000) {
				w := newWorld(seed, s)
				stopAll(w.storm())
				if w.violation != nil && strings.HasPrefix(w.violation.Error(), "P3") {
					t.Logf("seed %d: %v", seed, w.violation)
					if err := newWorld(seed, sabotage{}).run(); err != nil {
						t.Errorf("the schedule fails with the safeguard too: %v", err)
					}
					return
				}
			}
			t.Error("no schedule broke P3")
		})
	}
}

// run is a storm, and then calm in which the promises about progress must come true.
func (w *world) run() error {
	owners := w.storm()
	defer stopAll(owners)
	w.faulty = false
	for _, land := range w.late {
		land()
	}
	// Ending whatever runs must let every pod that can fit start in turn, or there is a deadlock.
	for {
		if err := cmp.Or(w.settle(owners), w.violation, w.checkTotals(), w.checkNothingIdle()); err != nil {
			return err
		}
		if len(w.waiting()) == 0 {
			return nil
		}
		for _, obj := range w.running() {
			w.end(obj)
		}
	}
}

func (w *world) storm() (owners []*owner) {
	for range 2 {
		for _, namespace := range w.namespaces {
			owners = append(owners, &owner{world: w, namespace: namespace})
		}
		for _, quota := range w.quotas.latest().objects {
			owners = append(owners, &owner{world: w, quota: quota.Name})
		}
	}
	for _, o := range owners {
		o.restart()
	}

	for range 2 {
		w.createPod()
	}

	w.faulty = true
	for move := 0; move < movesPerSchedule && w.violation == nil; move++ {
		w.now = w.now.Add(200 * time.Millisecond)
		switch o := pick(w, owners); {
		case w.chance(12):
			w.disturb()
		case w.chance(w.weather.edit):
			w.edit()
		case w.chance(w.weather.strip):
			w.strip()
		case w.chance(w.weather.restart):
			o.restart()
			o.finishStep()
		case len(w.late) > 0 && w.chance(4+len(w.late)):
			i := w.rand.IntN(len(w.late))
			w.late[i]()
			w.late = slices.Delete(w.late, i, i+1)
		case w.chance(60):
			o.finishStep()
		default:
			o.resume()
		}
	}
	return owners
}

func stopAll(owners []*owner) {
	for _, o := range owners {
		o.stop()
	}
}

// settle runs one owner of each key until two rounds write nothing, as the first may only put a write off.
func (w *world) settle(owners []*owner) error {
	for _, o := range owners {
		if o.busy {
			o.finishStep()
		}
	}
	quiet := 0
	for range 50 {
		before := w.version
		w.now = w.now.Add(2 * time.Second)
		for _, o := range owners[:len(owners)/2] {
			o.finishStep()
		}
		if quiet++; w.version != before {
			quiet = 0
		} else if quiet == 2 {
			return nil
		}
	}
	return errors.New("the owners never stop writing")
}

func (w *world) checkTotals() error {
	for _, quota := range w.quotas.latest().objects {
		reported := usage{}
		for name, used := range quota.Status.Used {
			if !used.IsZero() {
				reported[name] = used.MilliValue()
			}
		}
		if counted := w.sum(quota, w.running()); !maps.Equal(reported, counted) {
			return fmt.Errorf("quota %s reports %v, but %v runs", quota.Name, reported, counted)
		}
		if w.binding[quota.Name] != quota.Generation || len(quota.Status.SetAside) > 0 {
			return fmt.Errorf("quota %s has not come to rest: %+v", quota.Name, quota.Status)
		}
	}
	return nil
}

func (w *world) fitsAll(added, others []object) bool {
	return !slices.ContainsFunc(w.quotas.latest().objects, func(quota *v1alpha1.ClusterQuota) bool { return !w.fits(quota, added, others) })
}

// group returns a pod, and its claim if that is yet to be charged.
func (w *world) group(pod *corev1.Pod) []object {
	group := []object{pod}
	for _, claim := range w.claims.latest().objects {
		if held(claim) && slices.Contains(w.users(claim), pod) {
			group = append(group, claim)
		}
	}
	return group
}

// waiting returns the gated pods that could ever start, in the order of admission.
func (w *world) waiting() []*corev1.Pod {
	pods := filter(w.pods.latest().objects, func(pod *corev1.Pod) bool { return quotaspec.Gated(pod) && w.fitsAll(w.group(pod), nil) })
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(*b.Spec.Priority, *a.Spec.Priority), a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return pods
}

// checkNothingIdle fails if a pod waits although it would fit with room held for all before it, and for
// each claim that waits by itself.
func (w *world) checkNothingIdle() error {
	ahead := w.running()
	for _, claim := range w.claims.latest().objects {
		if users := w.users(claim); held(claim) && (len(users) == 0 || len(filter(users, quotaspec.Gated)) < len(users)) {
			ahead = append(ahead, claim)
		}
	}
	for _, pod := range w.waiting() {
		if w.fitsAll(w.group(pod), ahead) {
			return fmt.Errorf("P4: %s/%s waits although there is room for %v", pod.Namespace, pod.Name, costOf(pod))
		}
		ahead = append(ahead, w.group(pod)...)
	}
	return nil
}
