package workload

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

type record = v1alpha1.QueuedWorkload

// moves is the package's diagram: for each transition, the phases that it leads from and to.
var moves = map[string]struct {
	from, to string
	apply    func(*record)
}{
	"suspend": {"Waiting", "Suspended", func(w *record) { Respecify(w, v1alpha1.QueuedWorkloadSpec{Suspended: true}) }},
	"block": {"Waiting Suspended", "Waiting", func(w *record) {
		Respecify(w, v1alpha1.QueuedWorkloadSpec{Obstacle: &v1alpha1.Obstacle{Reason: "Obstacle"}})
	}},
	"queue":          {"Waiting Suspended", "Waiting", func(w *record) { Respecify(w, v1alpha1.QueuedWorkloadSpec{ClusterQueue: "q"}) }},
	"wait":           {"Waiting", "Waiting", func(w *record) { Wait(w, "Room") }},
	"wait for quota": {"Waiting Reserved", "Waiting", func(w *record) { WaitForQuota(w, &v1alpha1.QuotaWait{}) }},
	"get quota":      {"Waiting", "Waiting", func(w *record) { WaitForQuota(w, nil) }},
	"assign": {"Waiting", "Reserved", func(w *record) {
		Assign(w, &v1alpha1.Assignment{Cluster: &v1alpha1.ClusterReference{Name: "worker"}})
	}},
	"assign to hub": {"Waiting", "Starting", func(w *record) { Assign(w, &v1alpha1.Assignment{Charged: true}) }},
	"charge":        {"Reserved", "Starting", Charge},
	"record":        {"Starting", "Starting", func(w *record) { RecordCopy(w, "copy", "cluster", 1, time.Time{}) }},
	"report":        {"Starting Running Stopping", "Starting Running Stopping", func(w *record) { Report(w, "Problem", "text") }},
	"start":         {"Starting", "Running", MarkStarted},
	"restart":       {"Starting Running", "Starting", func(w *record) { RestartTimeout(w, time.Time{}) }},
	"evict":         {"Reserved Starting Running Stopping", "Stopping", func(w *record) { Evict(w, "Evicted", "") }},
	"release":       {"Waiting Reserved Starting Running Stopping Failed", "Waiting Failed", Release},
	"fail start":    {"Starting Stopping", "Waiting", func(w *record) { FailStart(w, time.Time{}, time.Second) }},
	"decline":       {"Starting Stopping", "Waiting", func(w *record) { Decline(w, v1alpha1.RefusedNoRoom, "why", time.Time{}) }},
	"fail":          {"Stopping", "Failed", func(w *record) { Finish(w, v1alpha1.Outcome{Result: v1alpha1.ResultFailed}) }},
	"succeed":       {"Running Failed", "Succeeded Failed", func(w *record) { Finish(w, v1alpha1.Outcome{Result: v1alpha1.ResultSucceeded}) }},
}

// reasons is those that a Workload may give in each phase.
var reasons = map[v1alpha1.WorkloadPhase]string{
	v1alpha1.WorkloadWaiting:  "Obstacle Room WaitingForQuota Backoff Declined",
	v1alpha1.WorkloadStarting: "Problem", v1alpha1.WorkloadRunning: "Problem", v1alpha1.WorkloadStopping: "Evicted",
}

func TestAnyLifeFollowsTheDiagram(t *testing.T) {
	among := func(words string, word v1alpha1.WorkloadPhase) bool {
		return slices.Contains(strings.Fields(words), string(word))
	}
	names, taken := slices.Sorted(maps.Keys(moves)), sets.New[string]()
	for seed := range uint64(300) {
		random, w := rand.New(rand.NewPCG(seed, 0)), &record{}
		for range 200 {
			name := names[random.IntN(len(names))]
			move, before := moves[name], w.DeepCopy()
			if !among(move.from, PhaseOf(w)) {
				continue
			}
			move.apply(w)
			taken.Insert(name)

			was, is := &before.Status, &w.Status
			for fault, found := range map[string]bool{
				"the stored phase is stale":            is.Phase != PhaseOf(w),
				"the diagram has no such arrow":        !among(move.to, is.Phase),
				"the reason is of another phase":       is.Reason != "" && !among(reasons[is.Phase], v1alpha1.WorkloadPhase(is.Reason)),
				"a quota that has room is the reason":  is.Reason == "WaitingForQuota" && !WaitsForQuota(w),
				"an end was undone":                    was.Outcome != nil && is.Phase != was.Phase,
				"an attempt began without being named": was.Assignment == nil && is.Assignment != nil && is.Attempt != was.Attempt+1,
				"a failed start was counted wrongly":   (is.FailedStarts != was.FailedStarts) != (name == "fail start"),
				"room is held in the wrong phase":      w.Reserving() != among("Reserved Starting Running Stopping", is.Phase),
			} {
				if found {
					t.Fatalf("seed %d: after %q, %s: from %+v to %+v", seed, name, fault, was, is)
				}
			}
		}
	}
	if taken.Len() != len(moves) {
		t.Errorf("only %v were taken", sets.List(taken))
	}
}

func TestTheBackoffDoublesUntilTheLastAttempt(t *testing.T) {
	policy := StartPolicyOf(v1alpha1.StartPolicy{MaxAttempts: 10}, time.Second)
	for failed, want := range map[int32]time.Duration{0: time.Second, 3: 8 * time.Second, 8: 64 * time.Second, 9: 0} {
		backoff, exhausted := policy.AfterFailure(&record{Status: v1alpha1.QueuedWorkloadStatus{FailedStarts: failed}}, "cause")
		if backoff != want || (exhausted != "") != (want == 0) {
			t.Errorf("after %d failures, got %s and %q", failed, backoff, exhausted)
		}
	}
}
