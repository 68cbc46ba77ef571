package usage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/shard"
)

// Namespaces. The first two have queues of their own name, in one cohort. The others share a queue on the hub.
const (
	lender   = "lender"
	borrower = "borrower"
	doomed   = "doomed"
	brief    = "brief"
)

var quotas = map[string]int64{lender: 8, borrower: 2, "hub": 16}

func TestUsageThroughKillsAndHandovers(t *testing.T) {
	f := start(t)
	f.addQueue(lender, "gpus", v1alpha1.RunOnWorkers, lender)
	f.addQueue(borrower, "gpus", v1alpha1.RunOnWorkers, borrower)
	f.addQueue("hub", "", v1alpha1.RunOnHub, doomed, brief)
	f.LaunchN(3)
	f.runJobs()

	evidence, err := audit.Collect(f.Fleet)
	must(t, err)
	for name, test := range map[string]func(*fixture){
		"totals match the audit log": func(f *fixture) { f.testTotals(countFromOutside(f.t, evidence)) },
		"a tenant sees only its own": (*fixture).testTenant,
		"an old ledger is deleted":   (*fixture).testExpiry,
		"only owners read and write": func(f *fixture) {
			_, errWrites := evidence.OneOwner()
			_, errReads := evidence.OnlyItsShard()
			must(f.t, errors.Join(errWrites, errReads, evidence.Authorized()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(&fixture{Env: f.For(t), t: t, program: f.program})
		})
	}
}

// runJobs ends Jobs in every way, each time while the replica that counts them is dead or leaving. None is left.
func (f *fixture) runJobs() {
	const running = v1alpha1.WorkloadRunning
	small, large, guaranteed := newJob(borrower, "a-small", 2), newJob(borrower, "b-large", 6), newJob(lender, "guaranteed", 8)
	f.submit(small)
	f.submit(large)
	f.submit(newJob(doomed, "long", 4))
	for i := range 4 {
		job := newJob(brief, fmt.Sprint("job-", i), 1)
		job.Spec.TTLSecondsAfterFinished, job.Spec.Template.Annotations = new(int32(0)), map[string]string{controlplane.RunFor: "100ms"}
		f.submit(job)
	}
	f.awaitPhases(borrower, running, running)
	f.awaitPhases(doomed, running)
	f.awaitCount(borrower)

	first := f.ownerOf(borrower)
	first.Kill()
	f.submit(guaranteed)
	f.awaitPhases(lender, running)
	f.awaitPhases(borrower, running, v1alpha1.WorkloadWaiting)
	f.remove(large)
	f.Launch(fleet.ReplicaSpec{Name: fleet.ReplicaName(3)})

	f.ownerOf(doomed).Kill()
	namespace := &corev1.Namespace{ObjectMeta: named("", doomed)}
	f.remove(namespace)
	f.awaitCount(lender)

	leaving := f.ownerOf(lender)
	f.remove(small)
	f.remove(guaranteed)
	f.Stop(leaving)
	for _, name := range []string{lender, borrower, doomed, brief} {
		f.awaitPhases(name)
	}
}

func (f *fixture) testTotals(want map[string]hours) {
	out, err := f.usage(f.t.Context(), f.Hub.Config.BearerToken, "", "--since 2d --by namespace -o json")
	must(f.t, err)
	var report struct {
		Rows []struct {
			Namespace, Resource string
			hours
		}
	}
	must(f.t, json.Unmarshal([]byte(out), &report))
	if len(report.Rows) != 4 || want[borrower].Lost == 0 || want[borrower].Borrowed == 0 {
		f.t.Fatalf("the audit log gives %+v, and the command:\n%s", want, out)
	}
	compare := func(what string, got, want, allowed float64) {
		say := f.t.Logf
		if math.Abs(got-want) > allowed {
			say = f.t.Errorf
		}
		say("%s: %.3f GPU-seconds, and %.3f by the audit log", what, got*3600, want*3600)
	}
	var got, all float64
	for _, row := range report.Rows {
		outside := want[row.Namespace]
		// Jobs here last seconds, so the time that a write takes to reach the hub can show in a single row.
		transit := outside.gpus * time.Second.Hours()
		compare(row.Namespace, row.Total, outside.Total, max(0.01*outside.Total, transit))
		compare(row.Namespace+", lost", row.Lost, outside.Lost, max(0.01*outside.Lost, transit))
		// The split follows the queue's status, which stands still while its owner is dead.
		compare(row.Namespace+", borrowed", row.Borrowed, outside.Borrowed, 0.25*outside.Borrowed)
		got, all = got+row.Total, all+outside.Total
	}
	compare("in all", got, all, 0.01*all)
}

func (f *fixture) testTenant() {
	const args = "--by namespace,queue,flavor -o csv"
	want, err := f.usage(f.t.Context(), f.Hub.Config.BearerToken, "", args+" -n "+borrower)
	must(f.t, err)
	if !regexp.MustCompile(`^namespace,queue,flavor,resource,unit,total,own,borrowed,lost\nborrower,borrower,h100,nvidia.com/gpu,hours(,0\.\d*[1-9]\d*){4}\n$`).MatchString(want) {
		f.t.Fatalf("the administrator gets:\n%s", want)
	}
	token := f.viewer(borrower)
	fleettest.Eventually(f.t, "the tenant to get the same", func(ctx context.Context) error {
		got, err := f.usage(ctx, token, borrower, args)
		if err == nil && got != want {
			return fmt.Errorf("it gets:\n%s", got)
		}
		return err
	})
	table, err := f.usage(f.t.Context(), token, borrower, "")
	if err != nil || !regexp.MustCompile(`(?s)in namespace borrower .*QUEUE +RESOURCE +UNIT +TOTAL +OWN +BORROWED +LOST\n +borrower +nvidia`).MatchString(table) {
		f.t.Errorf("its table is (error: %v):\n%s", err, table)
	}
	if out, err := f.usage(f.t.Context(), token, borrower, "-n "+lender); err == nil || !strings.Contains(err.Error(), "you may not read") {
		f.t.Errorf("for another namespace it gets the error %v and:\n%s", err, out)
	}
}

func (f *fixture) testExpiry() {
	ledger := &v1alpha1.UsageLedger{ObjectMeta: named("", "abandoned")}
	ledger.Labels = map[string]string{v1alpha1.NamespacePartitionLabel: fmt.Sprint(shard.NamespaceKey(ledger.Name).Partition())}
	ledger.Usage.CountedUntil.Time = time.Now().AddDate(0, 0, -v1alpha1.UsageDays-1)
	f.Create(f.Hub, ledger)
	fleettest.Eventually(f.t, "it to go", func(ctx context.Context) error {
		if err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(ledger), ledger); !apierrors.IsNotFound(err) {
			return errors.Join(err, errors.New("it may be there"))
		}
		return nil
	})
}
