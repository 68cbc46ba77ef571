package library

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/operator"
)

//go:embed audit.yaml
var auditPolicy []byte

var must = fleettest.Must

func TestTheJobSetOperator(t *testing.T) {
	t.Parallel()
	namespaces, jobSets := fleettest.Size(12, 100), fleettest.Size(36, 500)
	binary := operator.Build(t, operator.Sharded)
	site := operator.Start(t, controlplane.Options{AuditPolicy: auditPolicy})
	names := make([]client.ObjectKey, jobSets)
	for i := range names {
		names[i] = client.ObjectKey{Namespace: operator.Tenant(i % namespaces), Name: fmt.Sprint("train-", i)}
		if i < namespaces {
			must(t, site.Hub.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names[i].Namespace}}))
		}
	}
	r := []*fleet.Replica{site.Launch(binary), site.Launch(binary)}
	site.Settle(r...)

	// Each disturbance comes while one wave of JobSets is being made and the one before it is finishing.
	inParallel := func(names []client.ObjectKey, do func(context.Context, client.ObjectKey) error) (wait func()) {
		var group errgroup.Group
		for chunk := range slices.Chunk(names, len(names)/4+1) {
			group.Go(func() error {
				for _, name := range chunk {
					ctx, cancel := context.WithTimeout(t.Context(), fleettest.Patience)
					err := do(ctx, name)
					if cancel(); err != nil {
						return err
					}
				}
				return nil
			})
		}
		return func() { t.Helper(); must(t, group.Wait()) }
	}
	disturbances := []func(){
		func() { r = append(r, site.Launch(binary)); site.Settle(r...) },
		func() {
			ctx, cancel := context.WithTimeout(t.Context(), fleettest.Patience)
			defer cancel()
			must(t, r[0].Terminate(ctx))
			r[0] = site.Launch(binary)
			site.Settle(r...)
		},
		func() { r[1].Kill(); r[1] = site.Launch(binary); site.Settle(r...) },
	}
	var running []client.ObjectKey
	for i, disturb := range disturbances {
		wave := names[i*jobSets/len(disturbances) : (i+1)*jobSets/len(disturbances)]
		submitted, finished := inParallel(wave, site.Submit), inParallel(running, site.FinishJobs)
		disturb()
		submitted()
		finished()
		running = wave
	}
	inParallel(running, site.FinishJobs)()
	inParallel(names, site.AwaitCompleted)()

	checkStatus(t, site, r)
	checkDashboardMetrics(t, r[0])
	for _, replica := range r {
		replica.Kill()
	}
	evidence, err := audit.CollectOperator(site.Hub, operator.Namespace, site.Replicas)
	must(t, err)
	writes, err := evidence.OneOwner()
	must(t, err)
	reads, err := evidence.OnlyItsShard()
	must(t, err)
	must(t, evidence.Authorized())

	// The server refuses a second Job of one name. So the test is that no next owner even asks for one, as
	// it would if it acted on a cache from before the handover.
	madeBy, makers, events := map[string]string{}, map[string]bool{}, 0
	for _, req := range evidence.Requests {
		switch {
		case req.Verb != "create":
		case req.Resource == "jobs" && madeBy[req.Name] != "":
			if req.Code == http.StatusCreated || req.Replica != madeBy[req.Name] {
				t.Errorf("%s had made it already: %s", madeBy[req.Name], req)
			}
		case req.Code != http.StatusCreated:
		case req.Resource == "jobs":
			madeBy[req.Name], makers[req.Replica] = req.Replica, true
		case req.Resource == "events":
			events++
		}
	}
	var jobs metav1.PartialObjectMetadataList
	jobs.APIVersion, jobs.Kind = "batch/v1", "JobList"
	must(t, site.Hub.Client.List(t.Context(), &jobs))
	if len(jobs.Items) != jobSets*operator.JobsEach || len(makers) < 3 || events == 0 {
		t.Errorf("%d replicas made %d Jobs and %d Events", len(makers), len(jobs.Items), events)
	}
	t.Logf("%d JobSets completed, with %d Jobs from %d processes; judged %d writes and %d reads", jobSets, len(jobs.Items), len(makers), writes, reads)
}

func checkStatus(t *testing.T, site *operator.Site, replicas []*fleet.Replica) {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(*site.Hub.Kubeconfig(site.Hub.Addr, site.Hub.Config.BearerToken), kubeconfig))
	shardfleet := operator.Build(t, "cmd/shardfleet")
	fleettest.Eventually(t, "shardfleet status to show a healthy fleet", func(ctx context.Context) error {
		out, err := exec.CommandContext(ctx, shardfleet, "status", "--fleet="+operator.Name, "--kubeconfig="+kubeconfig).CombinedOutput()
		if err != nil || slices.ContainsFunc(replicas, func(r *fleet.Replica) bool { return !strings.Contains(string(out), "\n"+r.Name) }) {
			return fmt.Errorf("it printed (%w):\n%s", err, out)
		}
		return nil
	})
}

// checkDashboardMetrics takes the rows of the shard dashboard that are not about workers, quotas or Jobs.
func checkDashboardMetrics(t *testing.T, r *fleet.Replica) {
	rows, _, found := strings.Cut(readFile(t, "charts/shardfleet/dashboards/shard.json"), `"title": "Workers and collection"`)
	wanted := regexp.MustCompile(`\b(shardfleet_\w+)\{`).FindAllStringSubmatch(rows, -1)
	if !found || len(wanted) == 0 {
		t.Fatal("the dashboard has no such rows")
	}
	metrics, err := r.Metrics(t.Context())
	must(t, err)
	for _, match := range wanted {
		if len(metrics.Named(match[1])) == 0 && !strings.HasPrefix(match[1], "shardfleet_dispatch_") {
			t.Errorf("the dashboard shows %s, which the operator lacks", match[1])
		}
	}
}

func TestTheShardedMainDiffersByTwoLines(t *testing.T) {
	sharded := strings.NewReplacer(
		"\n\n\t\"github.com/shardfleet/shardfleet/shard\"", "",
		"shard.NewManager", "ctrl.NewManager",
	).Replace(readFile(t, operator.Sharded+"/main.go"))
	if sharded != readFile(t, operator.Unsharded+"/main.go") {
		t.Error("the two mains differ in more than an import and the call of NewManager")
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	root, err := binaries.Repository()
	must(t, err)
	text, err := os.ReadFile(filepath.Join(root, path))
	must(t, err)
	return string(text)
}
