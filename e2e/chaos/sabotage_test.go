package chaos

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/chaos"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

var sabotage = flag.Bool("sabotage", false, "Run builds that each lack a safeguard.")

// tries is how many seeds may be needed: a seed fixes the faults, but not the races that they must win.
const tries = 3

// sabotages each take one safeguard out of a build, and name the fault against which it stands.
var sabotages = []struct {
	safeguard string
	patches   []binaries.Patch
	fault     chaos.Kind
	findings  func(*chaos.Report) error
}{{
	safeguard: "fencing",
	patches: []binaries.Patch{
		{File: "shard/fence.go", Old: "if req.Method == http.MethodGet || req.Method == http.MethodHead {", New: "if true {"},
	},
	fault: chaos.CutFromLease, findings: against(chaos.OneOwner),
}, {
	// An owner then counts only the assignments and grants that it sees on Workloads and shares.
	safeguard: "set-aside",
	patches: []binaries.Patch{
		{File: "controllers/queue/scheduler/scheduler.go", Old: "range s.Promised {", New: "range s.Promised[:0] {"},
		{File: "controllers/quota/internal/grant/granter.go", Old: "newTally(v, trusted.Status.SetAside)", New: "newTally(v, nil)"},
	},
	fault: chaos.LateGrants, findings: (*chaos.Report).PastLimit,
}, {
	// The resourceVersion goes too, since no other object has it either.
	safeguard: "uid-precondition",
	patches: []binaries.Patch{
		{File: "controllers/dispatch/copy.go", Old: "client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())}", New: "func(client.Object) client.Preconditions { return client.Preconditions{} }(obj)"},
		{File: "controllers/dispatch/internal/collect/collector.go", Old: "client.Preconditions{UID: &seen.UID, ResourceVersion: &seen.ResourceVersion}", New: "client.Preconditions{}"},
	},
	fault: chaos.LateDeletions, findings: against(chaos.OnlyOurGarbage),
}, {
	// A worker's owner then accepts whatever is proposed. Late proposals come from offers that are long out of date.
	safeguard: "arbiter",
	patches: []binaries.Patch{
		{File: "controllers/cluster/room/arbiter.go", Old: "if short != nil && !a.view.takesAll() {", New: "if false {"},
	},
	fault: chaos.LateGrants, findings: against(chaos.RealRoom),
}}

func against(promise chaos.Promise) func(*chaos.Report) error {
	return func(r *chaos.Report) error { return r.Broken(promise) }
}

func TestEachSabotageStillApplies(t *testing.T) {
	for _, s := range sabotages {
		for _, patch := range s.patches {
			if _, err := patch.Apply(); err != nil {
				t.Errorf("%s: %v", s.safeguard, err)
			}
		}
	}
}

func TestABuildWithoutASafeguardIsCaught(t *testing.T) {
	if !*sabotage {
		t.Skip("make sabotage runs this")
	}
	for _, s := range sabotages {
		t.Run(s.safeguard, func(t *testing.T) {
			binary, err := binaries.Patched(t.Context(), t.TempDir(), "cmd/shardfleet", s.patches...)
			fleettest.Must(t, err)
			// The milder faults leave gaps, in which the fleet gets on with its work.
			kinds := []chaos.Kind{s.fault, chaos.SlowLinks, chaos.Compaction, chaos.Rotation}
			var found error
			for try := 0; try < tries && found == nil; try++ {
				opts := chaos.Options{Seed: *seed + uint64(try), Duration: 40 * time.Second, Kinds: kinds, Binary: binary}
				t.Run(fmt.Sprint("seed=", opts.Seed), func(t *testing.T) {
					report := chaos.Run(t, opts)
					fleettest.Must(t, report.Broken(chaos.Harness))
					if found = s.findings(report); found == nil {
						t.Logf("not caught:\n%s", report.Summary())
					}
				})
			}
			if found == nil {
				t.Fatalf("none of %d seeds caught it", tries)
			}
			t.Logf("caught, as it should be:\n%v", found)
		})
	}
}
