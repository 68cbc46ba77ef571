// Package chaos runs a real fleet under load and faults, and judges it from outside: by the API servers'
// audit logs and by watches of its own. Every server is on loopback and was started by the run itself.
package chaos

import (
	"context"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// Options describe a run.
type Options struct {
	// Seed decides the faults, their order and their times. The system's own timing is not repeated.
	Seed uint64
	// Duration is for how long faults begin.
	Duration time.Duration
	// Kinds is the faults to draw from. The default is all.
	Kinds []Kind
	// Binary is the program that replicas run. The default is a build of cmd/shardfleet.
	Binary string
}

// Run returns its findings, and fails the test only if the fleet does not start or a replica panics or
// races. If the test fails for any reason, it logs the timeline.
func Run(t *testing.T, opts Options) *Report {
	t.Helper()
	if opts.Kinds == nil {
		opts.Kinds = allKinds()
	}
	if least := time.Duration(len(opts.Kinds)) * meanGap / 4; opts.Duration < least {
		t.Fatalf("%s is too short for one fault of each kind: the least is %s", opts.Duration, least)
	}
	ctx, report := t.Context(), newReport()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the timeline of seed %d:\n%s", opts.Seed, report.Timeline())
		}
	})
	r := newRig(t, opts.Binary, report)
	stopLoad, err := r.startLoad(ctx, opts.Seed, 250*time.Millisecond)
	defer stopLoad()
	fleettest.Must(t, err)

	r.inflict(ctx, schedule(opts.Seed, opts.Duration, opts.Kinds))
	stopLoad()
	byKind, total := report.faults()
	report.judged(Harness, total, "faults of %d kinds", len(byKind))
	r.judge(ctx)
	return report
}

// judge ends a run whose faults and load have stopped.
func (r *rig) judge(ctx context.Context) {
	r.judgeRecovery(ctx)
	// With no replica left, the logs and the watches are complete.
	for _, replica := range r.Running() {
		r.replicas.kill(replica)
	}
	r.report.fail(FaultsStayLocal, r.replicas.crashes(r.Replicas())...)
	r.report.judged(FaultsStayLocal, len(r.Replicas()), "processes, over %d restarts of the hub", len(r.hubKills))

	changes, err := r.recorder.Finish(ctx)
	r.report.fail(Harness, err)
	judgeChanges(changes, r.origin, r.report)
	judgeDependencies(changes, r.origin, r.report)
	r.report.fail(Harness, r.judgeRequests())
}

func (r *rig) judgeRequests() error {
	evidence, err := audit.Collect(r.Fleet)
	if err != nil {
		return fmt.Errorf("reading the audit logs: %w", err)
	}
	evidence.Copies = map[types.NamespacedName][]string{}
	for i := range workers {
		orphan := types.NamespacedName{Namespace: bystanders, Name: orphanName}
		evidence.Copies[orphan] = append(evidence.Copies[orphan], fleet.WorkerName(i))
	}
	// A server that is killed does not log the end of its watches.
	for _, killed := range r.hubKills {
		for i, request := range evidence.Requests {
			if request.Worker == "" && request.End.IsZero() && request.Start.Before(killed) {
				evidence.Requests[i].End = killed
			}
		}
	}

	writes, err := evidence.OneOwnerDespite(r.replicas.freezes)
	r.report.fail(OneOwner, err)
	r.report.judged(OneOwner, writes, "writes, over %d epochs", r.now().shardMap().Epoch)
	reads, err := evidence.OnlyItsShardDespite(r.replicas.freezes)
	r.report.fail(OnlyItsShard, err)
	r.report.judged(OnlyItsShard, reads, "reads and watches")
	return nil
}
