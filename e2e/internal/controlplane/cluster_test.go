package controlplane_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const chip = "example.com/chip"

type fixture struct {
	*controlplane.Cluster
	t *testing.T
}

func TestCluster(t *testing.T) {
	group, err := controlplane.Start(t.Context(), fleettest.Dir(t), os.Stderr)
	fleettest.Must(t, err)
	t.Cleanup(group.Close)
	cluster, err := group.StartCluster(t.Context(), "solo", controlplane.Options{
		Controllers: []string{"job-controller"}, Nodes: 1, NodeSize: corev1.ResourceList{chip: resource.MustParse("1")},
	})
	fleettest.Must(t, err)

	t.Run("cases", func(t *testing.T) {
		for name, test := range map[string]func(fixture){
			"a Job completes":                   aJobCompletes,
			"a pod passes its deadline":         aPodPassesItsDeadline,
			"a pod fails":                       aPodFails,
			"a JobSet completes":                aJobSetCompletes,
			"a PyTorchJob succeeds":             aPyTorchJobSucceeds,
			"a lingering pod keeps its room":    aLingeringPodKeepsItsRoom,
			"a pod needs its service account":   aPodNeedsItsAccount,
			"a pod waits for a default account": aPodWaitsForADefaultAccount,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(fixture{cluster, t})
			})
		}
	})

	f := fixture{cluster, t}
	pod := f.create(newPod("survivor", nil))
	fleettest.Must(t, cluster.RestartAPIServer(t.Context()))
	f.await(pod, "to run after a restart", inPhase(corev1.PodRunning))
}

func newPod(name string, annotations map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Annotations: annotations},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "none"}}},
	}
}

func (f fixture) create(pod *corev1.Pod) *corev1.Pod {
	f.t.Helper()
	fleettest.Must(f.t, f.Client.Create(f.t.Context(), pod))
	return pod
}

func (f fixture) check(pod *corev1.Pod, holds func(*corev1.Pod) bool) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := f.Client.Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil || holds(pod) {
			return err
		}
		return fmt.Errorf("its status is %+v", pod.Status)
	}
}

func (f fixture) await(pod *corev1.Pod, what string, holds func(*corev1.Pod) bool) {
	f.t.Helper()
	fleettest.Eventually(f.t, pod.Name+" "+what, f.check(pod, holds))
}

func inPhase(phase corev1.PodPhase) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return pod.Status.Phase == phase }
}

func aJobCompletes(f fixture) {
	pod := newPod("", map[string]string{controlplane.RunFor: "100ms"})
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "brief"},
		Spec:       batchv1.JobSpec{Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}},
	}
	fleettest.Must(f.t, f.Client.Create(f.t.Context(), job))
	fleettest.Eventually(f.t, "the Job to complete", func(ctx context.Context) error {
		if err := f.Client.Get(ctx, client.ObjectKeyFromObject(job), job); err != nil || job.Status.CompletionTime != nil {
			return err
		}
		return fmt.Errorf("its status is %+v", job.Status)
	})
}

func aPodFails(f fixture) {
	pod := f.create(newPod("doomed", map[string]string{controlplane.RunFor: "0s", controlplane.FailAfter: "100ms"}))
	f.await(pod, "to fail", inPhase(corev1.PodFailed))
	if state := pod.Status.ContainerStatuses[0].State; state.Running != nil || state.Terminated == nil || state.Terminated.ExitCode != 1 {
		f.t.Errorf("its container's state is %+v, want exit code 1", state)
	}
}

func aPodPassesItsDeadline(f fixture) {
	pod := f.create(newPod("overdue", map[string]string{controlplane.RunFor: "1h"}))
	f.await(pod, "to run", inPhase(corev1.PodRunning))
	fleettest.Must(f.t, f.Client.Patch(f.t.Context(), pod, controlplane.MergePatch(`{"spec": {"activeDeadlineSeconds": 1}}`)))
	f.await(pod, "to fail for that", func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodFailed && pod.Status.Reason == "DeadlineExceeded"
	})
}

func aLingeringPodKeepsItsRoom(f fixture) {
	first, second := newPod("first", map[string]string{controlplane.LingerFor: "1h"}), newPod("second", nil)
	for _, pod := range []*corev1.Pod{first, second} {
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{chip: resource.MustParse("1")}
	}
	f.await(f.create(first), "to run", inPhase(corev1.PodRunning))
	fleettest.Must(f.t, f.Client.Delete(f.t.Context(), first))
	f.await(f.create(second), "to find no room", func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Reason == corev1.PodReasonUnschedulable && strings.Contains(c.Message, "Insufficient "+chip)
		})
	})
	fleettest.Consistently(f.t, time.Second, "the first to go on running", f.check(first, inPhase(corev1.PodRunning)))

	fleettest.Must(f.t, f.Client.Patch(f.t.Context(), first, controlplane.MergePatch(`{"metadata": {"annotations": null}}`)))
	f.await(second, "to run", inPhase(corev1.PodRunning))
	fleettest.Eventually(f.t, "the first to go", func(ctx context.Context) error {
		if err := f.Client.Get(ctx, client.ObjectKeyFromObject(first), first); !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading it gives the error %w", err)
		}
		return nil
	})
}

func aPodNeedsItsAccount(f fixture) {
	pod := newPod("nobody", nil)
	pod.Spec.ServiceAccountName = "missing"
	if err := f.Client.Create(f.t.Context(), pod); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), `"missing" not found`) {
		f.t.Errorf("got %v, want a refusal that names the account", err)
	}
}

// A quota keeps the controller from making the account for longer than the API server would wait.
func aPodWaitsForADefaultAccount(f fixture) {
	ctx := f.t.Context()
	pod := newPod("early", nil)
	pod.Namespace = "slow"
	fleettest.Must(f.t, f.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pod.Namespace}}))
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "default"}}
	quota := &corev1.ResourceQuota{
		ObjectMeta: account.ObjectMeta,
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"count/serviceaccounts": resource.MustParse("0")}},
	}
	fleettest.Must(f.t, f.Client.Create(ctx, quota))
	quota.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: quota.Spec.Hard}
	fleettest.Must(f.t, f.Client.Status().Update(ctx, quota))
	fleettest.Eventually(f.t, "the quota to refuse accounts", func(ctx context.Context) error {
		probe := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "probe"}}
		if err := f.Client.Create(ctx, probe, client.DryRunAll); !apierrors.IsForbidden(err) {
			return fmt.Errorf("creating one gives the error %w", err)
		}
		return nil
	})
	fleettest.Must(f.t, client.IgnoreNotFound(f.Client.Delete(ctx, account)))
	fleettest.Eventually(f.t, "the API server to miss the account", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		err := f.Client.Create(ctx, pod.DeepCopy(), client.DryRunAll)
		if apierrors.IsForbidden(err) {
			f.t.Fatalf("the create did not wait: %v", err)
		}
		if ctx.Err() == nil {
			return fmt.Errorf("creating a pod gives the error %w", err)
		}
		return nil
	})
	fleettest.Must(f.t, f.Client.Delete(ctx, quota))
	f.create(pod)
}
