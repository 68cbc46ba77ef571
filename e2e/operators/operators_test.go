package operators

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/podlogs"
)

// A kind is an example, and what its operator does.
type kind struct {
	example string
	// decisive matches the pods whose end is the Job's.
	decisive string
	// succeeded is what its status calls that.
	succeeded string
}

var (
	jobSet     = kind{"jobset", "*", "Completed"}
	rayJob     = kind{"rayjob", "squares-?????", "Complete"}
	trainJob   = kind{"trainjob", "*", "Complete"}
	pyTorchJob = kind{"pytorchjob", "*", "Succeeded"}
	mpiJob     = kind{"mpijob", "*-launcher-*", "Succeeded"}
	tfJob      = kind{"tfjob", "*", "Succeeded"}
)

// TestOperators installs the operators after the replica has started, so each kind must be picked up.
func TestOperators(t *testing.T) {
	kinds, err := filepath.Abs(filepath.Join(examples, "job-kinds.yaml"))
	must(t, err)
	cluster := controlplane.Options{
		Controllers: []string{"job-controller", "garbage-collector-controller"},
		Nodes:       6, NodeLabels: map[string]string{"spot": "true", "reserved": "true"},
	}
	env := fleettest.Start(t, fleet.Options{
		Hub: cluster, Worker: cluster, Workers: 1,
		ReplicaFlags: []string{"--job-kinds-file=" + kinds, "--start-backoff=1s", "--worker-probe-interval=1s"},
	})
	env.LaunchN(1)
	must(t, env.JoinWorkers(t.Context()))
	var clusters errgroup.Group
	for _, c := range env.Clusters() {
		clusters.Go(func() error { return install(t.Context(), c) })
	}
	must(t, clusters.Wait())
	must(t, env.ServeLogs(t.Context()))
	program, err := binaries.Local(t.Context(), os.Stderr, "cmd/shardfleet")
	must(t, err)
	cli := commandLine{program, filepath.Join(t.TempDir(), "kubeconfig")}
	must(t, env.Hub.WriteAdminKubeconfig(cli.kubeconfig))

	first := &tenant{Env: env, t: t, name: metav1.NamespaceDefault}
	first.eventually("the webhook to be called", func(ctx context.Context) error {
		job := first.example(trainJob.example)
		if err := env.Hub.Client.Create(ctx, job, client.DryRunAll); err != nil || job.GetAnnotations() != nil {
			return err
		}
		return errors.New("the TrainJob is as it was written")
	})

	t.Run("each", func(t *testing.T) {
		run := func(name string, runOn v1alpha1.RunOn, test func(*tenant)) {
			name += "-" + strings.ToLower(string(runOn))
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				x := &tenant{Env: env.For(t), t: t, name: name, cli: cli}
				x.install(runOn)
				test(x)
			})
		}
		for _, runOn := range []v1alpha1.RunOn{v1alpha1.RunOnHub, v1alpha1.RunOnWorkers} {
			for _, k := range []kind{jobSet, rayJob, trainJob, pyTorchJob, mpiJob, tfJob} {
				run(k.example+"-succeeds", runOn, k.testSuccess)
				run(k.example+"-fails", runOn, k.testFailure)
			}
			run("elastic", runOn, testElasticPyTorchJob)
			run("autoscaling", runOn, testAutoscalingRayJob)
			run("launcher-as-node", runOn, testTrainJobWithMPI)
		}
		// On the hub, the operator may end it before it has a Workload.
		run("invalid", v1alpha1.RunOnWorkers, testInvalidRayJob)
		run("rayjob-exhausted", v1alpha1.RunOnHub, rayJob.testExhausted)
		run("trainjob-exhausted", v1alpha1.RunOnHub, trainJob.testExhausted)
		run("runtime", v1alpha1.RunOnWorkers, testWorkersRuntime)
		run("kueue", v1alpha1.RunOnWorkers, testKueuesJobs)
		run("refused", v1alpha1.RunOnWorkers, testRefusals)
	})

	evidence, err := audit.Collect(env.Fleet)
	must(t, err)
	// The audit has no rules for a kind that only a test configures.
	evidence.Requests = slices.DeleteFunc(evidence.Requests, func(r audit.Request) bool { return r.Resource == "tfjobs" })
	_, errOwner := evidence.OneOwner()
	_, errShard := evidence.OnlyItsShard()
	must(t, errors.Join(errOwner, errShard, evidence.Authorized()))
}

func install(ctx context.Context, c *controlplane.Cluster) error {
	if err := c.StartOperators(ctx, controlplane.JobSet, controlplane.Ray, controlplane.Training, controlplane.MPI, controlplane.Trainer); err != nil {
		return err
	}
	deepSpeed, err := binaries.Trainer.Source(ctx, "manifests/base/runtimes/deepspeed_distributed.yaml")
	return errors.Join(err,
		podlogs.Serve(ctx, c, func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "log of", r.PathValue("pod")) }),
		c.ApplyFile(ctx, deepSpeed), c.ApplyFile(ctx, filepath.Join(examples, "training-runtime.yaml")), c.ApplyDir(ctx, "testdata"),
		c.Client.Create(ctx, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Value: 100}))
}
