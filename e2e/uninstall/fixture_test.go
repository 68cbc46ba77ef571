package uninstall

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
)

// tenant names a namespace, its quota and its queues.
const tenant = "team-a"

var must = fleettest.Must

type fixture struct {
	*fleettest.Env
	t                  *testing.T
	worker             *controlplane.Cluster
	binary, kubeconfig string
	runs               int
}

func start(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, Env: fleettest.Start(t, fleet.Options{
		Hub:          controlplane.Options{Controllers: []string{"resourcequota-controller", "clusterrole-aggregation-controller"}},
		Worker:       controlplane.Options{Nodes: 1},
		Workers:      1,
		ReplicaFlags: []string{"--config-groups=example.com", "--lease-renew-interval=1s", "--lease-write-deadline=4s", "--lease-duration=5s"},
	})}
	f.worker, f.kubeconfig = f.Workers[0], f.Group.StatePath("uninstall.kubeconfig")
	f.apply("charts/shardfleet/manifests/uninstall")
	token, err := f.Hub.Token(t.Context(), fleet.Namespace, "shardfleet-uninstall")
	must(t, err)
	must(t, clientcmd.WriteToFile(*f.Hub.Kubeconfig(f.Hub.Addr, token), f.kubeconfig))
	f.binary, err = binaries.Local(t.Context(), os.Stderr, "cmd/shardfleet")
	must(t, err)
	return f
}

func (f *fixture) apply(dir string) {
	f.t.Helper()
	root, err := binaries.Repository()
	must(f.t, err)
	must(f.t, f.Hub.ApplyDir(f.t.Context(), filepath.Join(root, dir)))
}

// uninstall starts the command with the rights of the chart's hook.
func (f *fixture) uninstall(flags ...string) *process.Process {
	f.t.Helper()
	f.runs++
	cmd := exec.Command(f.binary, append([]string{"uninstall", "--kubeconfig=" + f.kubeconfig, "--timeout=" + fleettest.Patience.String()}, flags...)...)
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	p, err := f.Group.Run(cmd, fmt.Sprintf("uninstall-%d", f.runs))
	must(f.t, err)
	return p
}

func (f *fixture) awaitOutput(p *process.Process, want string) {
	f.t.Helper()
	fleettest.Eventually(f.t, "the command to say "+want, func(context.Context) error {
		if !strings.Contains(p.Log(), want) {
			return errors.New(p.Log())
		}
		return nil
	})
}

func (f *fixture) expectFailure(p *process.Process, want string) {
	f.t.Helper()
	if err := p.Wait(f.t.Context()); err == nil || !strings.Contains(p.Log(), want) {
		f.t.Fatalf("the command ended with %v, want a failure with %q:\n%s", err, want, p.Log())
	}
}

func (f *fixture) expectSuccess(p *process.Process) {
	f.t.Helper()
	if err := p.Wait(f.t.Context()); err != nil {
		f.t.Fatalf("the command ended with %v:\n%s", err, p.Log())
	}
}

// await reads an object again and again until it is as wanted, and returns it.
func await[T any, P interface {
	*T
	client.Object
}](f *fixture, cluster *controlplane.Cluster, obj P, what string, wanted func(P) bool) P {
	f.t.Helper()
	var now P
	fleettest.Eventually(f.t, obj.GetName()+" "+what, func(ctx context.Context) error {
		now = new(T)
		if err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(obj), now); err != nil || wanted(now) {
			return err
		}
		now.SetManagedFields(nil)
		return fmt.Errorf("it is %+v", now)
	})
	return now
}

func (f *fixture) awaitEnforced() {
	f.t.Helper()
	await(f, f.Hub, quota(), "to be enforced", func(q *v1alpha1.ClusterQuota) bool {
		return meta.IsStatusConditionTrue(q.Status.Conditions, "Enforced")
	})
}

func (f *fixture) awaitCopy(name string) *batchv1.Job {
	f.t.Helper()
	return await(f, f.worker, job(name), "to start on the worker", func(c *batchv1.Job) bool { return !*c.Spec.Suspend })
}

// finish plays the worker's Job controller.
func (f *fixture) finish(workerCopy *batchv1.Job) {
	f.t.Helper()
	now := metav1.Now()
	workerCopy.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	must(f.t, f.worker.Client.Status().Update(f.t.Context(), workerCopy))
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

var owner = map[string]string{"example.com/owner": tenant}

// quota selects by annotation, which brings in the namespace's label and the backstop policy.
func quota() *v1alpha1.ClusterQuota {
	return &v1alpha1.ClusterQuota{ObjectMeta: named(tenant), Spec: v1alpha1.ClusterQuotaSpec{
		Selector: v1alpha1.QuotaSelector{Annotations: owner},
		Hard:     corev1.ResourceList{corev1.ResourceRequestsCPU: resource.MustParse("10"), corev1.ResourceServices: resource.MustParse("0")},
	}}
}

// queue has room for two Jobs.
func queue() *v1alpha1.ClusterQueue {
	return &v1alpha1.ClusterQueue{ObjectMeta: named(tenant), Spec: v1alpha1.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		Flavors:           []v1alpha1.Flavor{{Name: "default", Quota: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}}},
	}}
}

func podSpec(cpu string) corev1.PodSpec {
	return corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{
		Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
	}}}
}

// bigPod never fits the quota.
func bigPod(namespace string, gates ...corev1.PodSchedulingGate) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "big-"}, Spec: podSpec("11")}
	pod.Spec.SchedulingGates = gates
	return pod
}

func job(name string) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: tenant, Name: name, Labels: map[string]string{v1alpha1.QueueLabel: tenant}},
		Spec:       batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: podSpec("1")}},
	}
}

// statefulSet stands for the chart's. No controller acts on it.
func statefulSet() *appsv1.StatefulSet {
	labels := map[string]string{"app.kubernetes.io/name": fleet.Name}
	return &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, Name: fleet.Name}, Spec: appsv1.StatefulSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "none"}}},
		},
	}}
}
