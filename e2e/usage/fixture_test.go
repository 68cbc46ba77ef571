package usage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/shard"
)

const gpu = "nvidia.com/gpu"

var must = fleettest.Must

type fixture struct {
	*fleettest.Env
	t       *testing.T
	program string
}

func start(t *testing.T) *fixture {
	controllers := []string{"job-controller", "garbage-collector-controller"}
	f := &fixture{t: t, Env: fleettest.Start(t, fleet.Options{
		Hub: controlplane.Options{Nodes: 1, NodeSize: gpus(64), Controllers: append([]string{
			"ttl-after-finished-controller", "namespace-controller", "clusterrole-aggregation-controller",
		}, controllers...)},
		Worker:       controlplane.Options{Nodes: 1, NodeSize: gpus(64), Controllers: controllers},
		Workers:      1,
		ReplicaFlags: []string{"--usage-interval=3s"},
	})}
	var err error
	f.program, err = binaries.Local(t.Context(), os.Stderr, "cmd/shardfleet")
	must(t, errors.Join(err, f.JoinWorkers(t.Context())))
	return f
}

func gpus(n int64) corev1.ResourceList {
	return corev1.ResourceList{gpu: *resource.NewQuantity(n, resource.DecimalSI)}
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func (f *fixture) addQueue(name, cohort string, runOn v1alpha1.RunOn, namespaces ...string) {
	f.t.Helper()
	f.Create(f.Hub, &v1alpha1.ClusterQueue{ObjectMeta: named("", name), Spec: v1alpha1.ClusterQueueSpec{
		Cohort: cohort, RunOn: runOn, NamespaceSelector: &metav1.LabelSelector{}, Flavors: []v1alpha1.Flavor{{Name: "h100", Quota: gpus(quotas[name])}},
	}})
	for _, namespace := range namespaces {
		for _, cluster := range f.Clusters() {
			f.Create(cluster, &corev1.Namespace{ObjectMeta: named("", namespace)})
		}
		f.Create(f.Hub, &v1alpha1.LocalQueue{ObjectMeta: named(namespace, "main"), Spec: v1alpha1.LocalQueueSpec{ClusterQueue: name}})
	}
}

// newJob has pods of one GPU each, which run until they are stopped.
func newJob(namespace, name string, pods int32) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: named(namespace, name), Spec: batchv1.JobSpec{Parallelism: &pods, Completions: &pods}}
	job.Labels = map[string]string{v1alpha1.QueueLabel: "main"}
	job.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Limits: gpus(1)}}},
	}
	return job
}

// submit waits for a webhook that takes the Job.
func (f *fixture) submit(job *batchv1.Job) {
	f.t.Helper()
	fleettest.Eventually(f.t, "the hub to queue "+job.Name, func(ctx context.Context) error {
		probe := job.DeepCopy()
		if err := f.Hub.Client.Create(ctx, probe, client.DryRunAll); err != nil {
			return err
		} else if probe.Spec.ManagedBy == nil && !*probe.Spec.Suspend {
			return errors.New("it would run at once")
		}
		return f.Hub.Client.Create(ctx, job)
	})
}

func (f *fixture) remove(obj client.Object) {
	f.t.Helper()
	must(f.t, f.Hub.Client.Delete(f.t.Context(), obj, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// awaitPhases waits until a namespace's Workloads are in exactly these phases, in the order of their names.
func (f *fixture) awaitPhases(namespace string, want ...v1alpha1.WorkloadPhase) {
	f.t.Helper()
	fleettest.Eventually(f.t, fmt.Sprint(namespace, " to have the Workloads ", want), func(ctx context.Context) error {
		var list v1alpha1.QueuedWorkloadList
		if err := f.Hub.Client.List(ctx, &list, client.InNamespace(namespace)); err != nil {
			return err
		}
		if !slices.EqualFunc(list.Items, want, func(w v1alpha1.QueuedWorkload, phase v1alpha1.WorkloadPhase) bool { return w.Status.Phase == phase }) {
			text, _ := json.Marshal(list.Items)
			return fmt.Errorf("it has %s", text)
		}
		return nil
	})
}

// awaitCount waits until a namespace's report has reached the present.
func (f *fixture) awaitCount(namespace string) {
	f.t.Helper()
	now := time.Now()
	fleettest.Eventually(f.t, "a count of "+namespace, func(ctx context.Context) error {
		var report v1alpha1.UsageReport
		err := f.Hub.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: v1alpha1.UsageReportName}, &report)
		if err == nil && report.Usage.CountedUntil.Time.Before(now) {
			return fmt.Errorf("it has reached %s", report.Usage.CountedUntil)
		}
		return err
	})
}

func (f *fixture) ownerOf(namespace string) *fleet.Replica {
	f.t.Helper()
	name, running := f.Settle().Owner(shard.NamespaceKey(namespace)), f.Running()
	return running[slices.IndexFunc(running, func(r *fleet.Replica) bool { return r.Name == name })]
}

// viewer returns the token of an account that may view one namespace.
func (f *fixture) viewer(namespace string) string {
	f.t.Helper()
	f.Create(f.Hub, &corev1.ServiceAccount{ObjectMeta: named(namespace, "user")}, &rbacv1.RoleBinding{
		ObjectMeta: named(namespace, "user"),
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: namespace, Name: "user"}},
	})
	token, err := f.Hub.Token(f.t.Context(), namespace, "user")
	must(f.t, err)
	return token
}

// usage runs the command with a token, in a context that names a namespace. An error holds what it complained of.
func (f *fixture) usage(ctx context.Context, token, namespace, args string) (string, error) {
	kubeconfig, path := f.Hub.Kubeconfig(f.Hub.Addr, token), filepath.Join(f.t.TempDir(), "kubeconfig")
	kubeconfig.Contexts[kubeconfig.CurrentContext].Namespace = namespace
	if err := clientcmd.WriteToFile(*kubeconfig, path); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, f.program, strings.Fields("usage "+args)...)
	cmd.Env = []string{"KUBECONFIG=" + path, "GORACE=atexit_sleep_ms=0"}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	return string(out), err
}
