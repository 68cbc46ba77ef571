package cli

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

var (
	estimates = flag.Bool("estimates", false, "run TestEstimates, which takes some minutes")
	seed      = flag.Uint64("seed", 1, "the seed of its Jobs")
)

// TestEstimates has two teams of a cohort submit more Jobs than two workers hold, asks as each team when they will
// start, and compares that with when they do.
func TestEstimates(t *testing.T) {
	if !*estimates {
		t.Skip("make test-estimates runs it")
	}
	const jobs, askEvery = 40, 10 * time.Second
	controllers := []string{"job-controller", "garbage-collector-controller", "clusterrole-aggregation-controller"}
	f := &fixture{t: t, Env: fleettest.Start(t, fleet.Options{
		Workers: 2, Hub: controlplane.Options{Controllers: controllers}, Worker: controlplane.Options{Controllers: controllers, Nodes: 2, NodeSize: gpus(8)},
	})}
	var err error
	f.program, err = binaries.Local(t.Context(), os.Stderr, "cmd/shardfleet")
	must(t, errors.Join(err, f.JoinWorkers(t.Context())))
	f.admin = f.save(f.Hub.Kubeconfig(f.Hub.Addr, f.Hub.Config.BearerToken))
	f.LaunchN(2)
	teams := []string{"red", "blue"}
	for _, name := range teams {
		queue := gpuQueue(name, 16)
		queue.Spec.Cohort = "all"
		f.Create(f.Hub, queue)
		f.onboard(name, name)
		fleettest.Eventually(t, "the webhook to take Jobs", func(ctx context.Context) error {
			job := gpuJob(name, "probe", 1, "1m")
			if err := f.Hub.Client.Create(ctx, job, client.DryRunAll); err != nil || job.Spec.ManagedBy != nil {
				return err
			}
			return errors.New("it left the Job alone")
		})
	}
	f.await(f.admin, "top", 0, `\(all\) +- +example.com/gpu +32 +0 +0 +32`)

	random := rand.New(rand.NewPCG(*seed, 0))
	for i := range jobs {
		f.Create(f.Hub, gpuJob(teams[random.IntN(len(teams))], fmt.Sprintf("job-%02d", i), 1<<random.IntN(4), fmt.Sprint(20+random.IntN(40), "s")))
	}

	type estimate struct{ asked, start time.Time }
	given, admitted := map[string][]estimate{}, map[string]time.Time{}
	ticker := time.NewTicker(askEvery)
	defer ticker.Stop()
	for limit := time.Now().Add(10 * time.Minute); len(admitted) < jobs; {
		if now := <-ticker.C; now.After(limit) {
			t.Fatalf("only %d Jobs have started", len(admitted))
		}
		for _, name := range teams {
			var list struct{ Jobs []inspect.Job }
			must(t, json.Unmarshal([]byte(f.expect(f.admin, fmt.Sprintf("jobs -o json -n %s --as %[1]s", name), 0)), &list))
			for _, job := range list.Jobs {
				switch placed := slices.IndexFunc(job.History, func(s inspect.Step) bool { return s.What == "Placed" }); {
				case placed > 0:
					admitted[job.Name] = job.History[placed-1].Time.Time
				case job.Position > 0 && job.Estimate.Start == nil:
					given[job.Name] = append(given[job.Name], estimate{asked: time.Now()}) // It counts as a miss.
				case job.Position > 0:
					given[job.Name] = append(given[job.Name], estimate{time.Now(), job.Estimate.Start.Time})
				}
			}
		}
	}

	var all, good, firstGood int
	for name, estimates := range given {
		for i, e := range estimates {
			wait, off := admitted[name].Sub(e.asked), admitted[name].Sub(e.start)
			if all++; off.Abs() > max(wait/10, 5*time.Second) {
				t.Logf("%s waited %s from estimate %d, which was off by %s", name, wait.Round(time.Second), i+1, off)
			} else if good++; i == 0 {
				firstGood++
			}
		}
	}
	t.Logf("seed %d: %d of %d estimates were within a tenth of the wait or 5 s, and %d of the %d Jobs' first ones", *seed, good, all, firstGood, len(given))
	if len(given) < jobs/2 || 10*good < 9*all {
		t.Error("want nine in ten, for at least half of the Jobs")
	}

	evidence, err := audit.Collect(f.Fleet)
	must(t, err)
	_, errWrites := evidence.OneOwner()
	_, errReads := evidence.OnlyItsShard()
	must(t, errors.Join(errWrites, errReads, evidence.Authorized()))
}
