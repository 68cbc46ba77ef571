package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
)

// readyTimeout runs from the end of all builds.
const readyTimeout = 3 * time.Minute

// files returns the name of everything that the demo puts in its folder.
func (o options) files() []string {
	names := append([]string{"ready", "kubectl", "logs", "state", "hub.kubeconfig", "dashboard.url"}, cliLinks...)
	for i := range o.workers {
		names = append(names, fleet.WorkerName(i)+".kubeconfig")
	}
	for i := range o.replicas {
		names = append(names, fleet.ReplicaName(i)+".pid", fleet.ReplicaName(i)+".url")
	}
	return names
}

func run(ctx context.Context, opts options) error {
	start := time.Now()
	dir, err := filepath.Abs(opts.dir)
	if err != nil {
		return err
	}
	out, err := claimFolder(dir, opts.files())
	if err != nil {
		return err
	}
	defer out.release()

	fmt.Printf("Starting the hub and workers. Logs are in %s.\n", out.path("logs"))
	worker := controlplane.Options{Controllers: []string{"*"}, Nodes: 3}
	hub := worker
	hub.NodeSize = corev1.ResourceList{gpu: resource.MustParse("8")} // for examples/team-b.yaml
	f, err := fleet.Start(ctx, dir, os.Stdout, fleet.Options{Hub: hub, Worker: worker, Workers: opts.workers, ReplicaFlags: configFlags})
	if err != nil {
		return err
	}
	defer f.Close()

	if err := populate(ctx, f, out, opts.replicas); err != nil {
		return err
	}
	dashboard, err := startDashboard(ctx, f, out)
	if err != nil {
		return err
	}
	assignment, err := awaitReady(ctx, f)
	if err != nil {
		return err
	}
	fmt.Printf("Ready in %s.\n", time.Since(start).Round(time.Second))
	if err := printOwners(ctx, f, assignment); err != nil {
		return err
	}
	printTour(f, dir, dashboard)

	if err := out.write("ready", time.Now().Format(time.RFC3339)); err != nil {
		return err
	}
	narrate(ctx, f, assignment)
	return os.Remove(out.path("ready"))
}

// populate starts the replicas, gives them workers and tenants, and writes the user's files.
func populate(ctx context.Context, f *fleet.Fleet, out *folder, replicas int) error {
	kubectl, err := f.Group.Find(ctx, binaries.Kubectl)
	if err != nil {
		return err
	}
	if err := os.Symlink(kubectl, out.path("kubectl")); err != nil {
		return err
	}
	if err := equipCLI(ctx, f, out); err != nil {
		return err
	}

	fmt.Println("Starting the replicas, joining the workers and applying examples/.")
	for i := range replicas {
		r, err := f.StartReplica(ctx, fleet.ReplicaSpec{Name: fleet.ReplicaName(i)})
		if err != nil {
			return err
		}
		if err := errors.Join(out.write(r.Name+".pid", r.PID()), out.write(r.Name+".url", r.MetricsURL)); err != nil {
			return err
		}
	}
	if err := addGPUs(ctx, f); err != nil {
		return err
	}
	if err := f.JoinWorkers(ctx); err != nil {
		return err
	}
	if err := addVirtualNodes(ctx, f); err != nil {
		return err
	}
	root, err := binaries.Repository()
	if err != nil {
		return err
	}
	if err := f.Hub.ApplyDir(ctx, filepath.Join(root, "examples", "config")); err != nil {
		return err
	}
	return f.Hub.ApplyDir(ctx, filepath.Join(root, "examples"))
}

// awaitReady waits until the user's first commands would show a fleet at rest.
func awaitReady(ctx context.Context, f *fleet.Fleet) (fleet.Assignment, error) {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	if err := f.ServeLogs(ctx); err != nil {
		return fleet.Assignment{}, err
	}
	for _, step := range []struct {
		what  string
		check func(context.Context, client.Reader) error
	}{
		{"the examples to run", deploymentsRun},
		{"the workers to connect", workersConnected},
		{"the virtual nodes to be Ready", virtualNodesReady},
		{"the quotas to be in force", quotasInForce},
		{"the configs to be delivered", configsDelivered},
	} {
		if _, err := f.AwaitSettled(ctx, f.Replicas()); err != nil {
			return fleet.Assignment{}, err
		}
		if err := await.Until(ctx, step.what, func(ctx context.Context) error { return step.check(ctx, f.Hub.Client) }); err != nil {
			return fleet.Assignment{}, err
		}
	}
	if err := runJobs(ctx, f); err != nil {
		return fleet.Assignment{}, err
	}
	if err := runGPUJobs(ctx, f); err != nil {
		return fleet.Assignment{}, err
	}
	if err := await.Until(ctx, "the quotas to count the Jobs", func(ctx context.Context) error { return quotasInForce(ctx, f.Hub.Client) }); err != nil {
		return fleet.Assignment{}, err
	}
	return f.AwaitSettled(ctx, f.Replicas())
}

func deploymentsRun(ctx context.Context, hub client.Reader) error {
	var deployments appsv1.DeploymentList
	if err := hub.List(ctx, &deployments); err != nil {
		return err
	}
	for _, d := range deployments.Items {
		if d.Status.ReadyReplicas != *d.Spec.Replicas {
			return fmt.Errorf("%s/%s has %d of %d pods ready", d.Namespace, d.Name, d.Status.ReadyReplicas, *d.Spec.Replicas)
		}
	}
	return nil
}

func workersConnected(ctx context.Context, hub client.Reader) error {
	var clusters v1alpha1.RemoteClusterList
	if err := hub.List(ctx, &clusters); err != nil {
		return err
	}
	for _, c := range clusters.Items {
		if !meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.RemoteClusterActive) {
			return fmt.Errorf("%s has conditions %v", c.Name, c.Status.Conditions)
		}
	}
	return nil
}

// quotasInForce relies on each example pod being under exactly one quota that limits pods.
func quotasInForce(ctx context.Context, hub client.Reader) error {
	var quotas v1alpha1.ClusterQuotaList
	var pods corev1.PodList
	var workloads v1alpha1.QueuedWorkloadList
	ofTenants := client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("metadata.namespace", fleet.Namespace)}
	if err := errors.Join(hub.List(ctx, &quotas), hub.List(ctx, &pods, ofTenants), hub.List(ctx, &workloads)); err != nil {
		return err
	}
	counted := 0
	for _, q := range quotas.Items {
		if q.Spec.Enforcement != v1alpha1.EnforcementAudit && !meta.IsStatusConditionTrue(q.Status.Conditions, v1alpha1.ClusterQuotaEnforced) {
			return fmt.Errorf("%s has conditions %v", q.Name, q.Status.Conditions)
		}
		counted += int(q.Status.Used.Pods().Value())
	}
	want := len(pods.Items)
	for _, w := range workloads.Items {
		if w.Admitted() {
			want += int(w.Spec.PodSets[0].Count)
		}
	}
	if counted != want {
		return fmt.Errorf("they count %d of %d pods", counted, want)
	}
	return nil
}
