package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

var must = fleettest.Must

// team is the tenant's namespace on both clusters, and the name of its quota and its ClusterQueue.
const team = "team"

// TestCommands shares one fleet, whose replica the subtest of status kills.
func TestCommands(t *testing.T) {
	f := start(t)
	t.Run("while the fleet runs", func(t *testing.T) {
		for name, test := range map[string]func(*fixture){"explain": testExplain, "logs": testLogs, "completion": testCompletion, "run time": testRunTimeOnWorker} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(f.in(t))
			})
		}
	})
	t.Run("jobs and top", func(t *testing.T) { testViews(f.in(t)) })
	t.Run("maintenance", func(t *testing.T) { testMaintenance(f.in(t)) })
	t.Run("status", func(t *testing.T) { testStatus(f.in(t)) })
	t.Run("a replica that stops with logs open", func(t *testing.T) { testStopWhileStreaming(f.in(t)) })
	t.Run("an APIService that does not answer", func(t *testing.T) { testUnansweredAPI(f.in(t)) })
}

type fixture struct {
	*fleettest.Env
	t       *testing.T
	program string
	worker  *controlplane.Cluster
	// admin and tenant are kubeconfigs with a context for each cluster. The tenant may view team.
	admin, tenant string
	// hubOnly is the tenant's without the worker.
	hubOnly string
}

func (f *fixture) in(t *testing.T) *fixture {
	sub := *f
	sub.Env, sub.t = f.For(t), t
	return &sub
}

func (f *fixture) step(name string, test func(*fixture)) {
	f.t.Run(name, func(t *testing.T) { test(f.in(t)) })
}

func start(t *testing.T) *fixture {
	f := &fixture{t: t, Env: fleettest.Start(t, fleet.Options{
		Hub:     controlplane.Options{Controllers: []string{"job-controller", "clusterrole-aggregation-controller"}, Nodes: 1},
		Worker:  controlplane.Options{Controllers: []string{"job-controller", "garbage-collector-controller", "clusterrole-aggregation-controller"}, Nodes: 1},
		Workers: 1,
		// As a lone replica is never revoked, a short Lease costs at most a retry on a busy machine.
		ReplicaFlags: []string{"--lease-renew-interval=500ms", "--lease-write-deadline=2500ms", "--lease-duration=3s",
			fmt.Sprint("--max-log-streams-per-namespace=", maxStreams)},
	})}
	var err error
	f.program, err = binaries.Local(t.Context(), os.Stderr, "cmd/shardfleet")
	must(t, errors.Join(err, f.JoinWorkers(t.Context())))
	f.worker = f.Workers[0]

	admin, tenant := clientcmdapi.NewConfig(), clientcmdapi.NewConfig()
	for _, c := range f.Clusters() {
		f.Create(c, namespace(team), &corev1.ServiceAccount{ObjectMeta: named(team, "user")}, &rbacv1.RoleBinding{
			ObjectMeta: named(team, "user"),
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
			Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: team, Name: "user"}},
		})
		token, err := c.Token(t.Context(), team, "user")
		must(t, err)
		merge(admin, c.Kubeconfig(c.Addr, c.Config.BearerToken))
		merge(tenant, c.Kubeconfig(c.Addr, token))
	}
	tenant.Contexts["hub"].Namespace = team
	f.admin, f.tenant = f.save(admin), f.save(tenant)
	delete(tenant.Contexts, f.worker.Name)
	delete(tenant.AuthInfos, f.worker.Name)
	f.hubOnly = f.save(tenant)

	f.Create(f.Hub, clusterQueue(team), localQueue(team, "main", team), &v1alpha1.ClusterQuota{ObjectMeta: named("", team), Spec: v1alpha1.ClusterQuotaSpec{
		Selector: v1alpha1.QuotaSelector{Labels: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: team}}},
		Hard:     corev1.ResourceList{"requests.cpu": resource.MustParse("6")},
	}})
	f.LaunchN(1)
	f.await(f.admin, "explain quota/team", 0, `State: +Active`)
	f.await(f.tenant, "explain localqueue/main", 0, `State: +Active`)
	fleettest.Eventually(t, "the webhook to take Jobs", func(ctx context.Context) error {
		job := newJob("probe", "main", "0")
		if err := f.Hub.Client.Create(ctx, job, client.DryRunAll); err != nil || job.Spec.ManagedBy != nil {
			return err
		}
		return errors.New("it left the Job alone")
	})
	ctx, cancel := context.WithTimeout(t.Context(), fleettest.Patience)
	defer cancel()
	must(t, f.ServeLogs(ctx))
	return f
}

func merge(into, more *clientcmdapi.Config) {
	maps.Copy(into.Clusters, more.Clusters)
	maps.Copy(into.AuthInfos, more.AuthInfos)
	maps.Copy(into.Contexts, more.Contexts)
	into.CurrentContext = "hub"
}

func (f *fixture) save(kubeconfig *clientcmdapi.Config) string {
	path := filepath.Join(f.t.TempDir(), "kubeconfig")
	must(f.t, clientcmd.WriteToFile(*kubeconfig, path))
	return path
}

func (f *fixture) command(ctx context.Context, kubeconfig, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, f.program, strings.Fields(line)...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "GORACE=atexit_sleep_ms=0"}
	return cmd
}

// try runs a command line, and checks its exit code and that its output matches each pattern.
func (f *fixture) try(ctx context.Context, kubeconfig, line string, code int, patterns ...string) (string, error) {
	cmd := f.command(ctx, kubeconfig, line)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		return "", fmt.Errorf("shardfleet %s: want exit code %d, got %w and:\n%s", line, code, errors.Join(err, errors.New(cmd.ProcessState.String())), out)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(out) {
			return "", fmt.Errorf("shardfleet %s: want %q in:\n%s", line, pattern, out)
		}
	}
	return string(out), nil
}

func (f *fixture) expect(kubeconfig, line string, code int, patterns ...string) string {
	f.t.Helper()
	out, err := f.try(f.t.Context(), kubeconfig, line, code, patterns...)
	must(f.t, err)
	return out
}

func (f *fixture) await(kubeconfig, line string, code int, patterns ...string) (out string) {
	f.t.Helper()
	fleettest.Eventually(f.t, "a command's output", func(ctx context.Context) (err error) {
		out, err = f.try(ctx, kubeconfig, line, code, patterns...)
		return err
	})
	f.t.Logf("$ shardfleet %s\n%s", line, out)
	return out
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func namespace(name string) *corev1.Namespace { return &corev1.Namespace{ObjectMeta: named("", name)} }

func clusterQueue(name string) *v1alpha1.ClusterQueue {
	return &v1alpha1.ClusterQueue{ObjectMeta: named("", name), Spec: v1alpha1.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		Flavors:           []v1alpha1.Flavor{{Name: "standard", Quota: corev1.ResourceList{"cpu": resource.MustParse("4")}}},
	}}
}

func localQueue(namespace, name, clusterQueue string) *v1alpha1.LocalQueue {
	return &v1alpha1.LocalQueue{ObjectMeta: named(namespace, name), Spec: v1alpha1.LocalQueueSpec{ClusterQueue: clusterQueue}}
}

func podSpec(cpu string) corev1.PodSpec {
	return corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{
		{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}}},
	}}
}

// newJob returns a Job whose one pod runs until the test ends it.
func newJob(name, queue, cpu string) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: named(team, name), Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: podSpec(cpu)}}}
	job.Labels = map[string]string{v1alpha1.QueueLabel: queue}
	return job
}
