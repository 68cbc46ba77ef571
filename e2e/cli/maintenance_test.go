package cli

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// testMaintenance empties the one worker, on which the Job "first" runs, and leaves it in service.
func testMaintenance(f *fixture) {
	const node = v1alpha1.VirtualNodePrefix + "worker-1"
	slow := newJob("slow", "main", "0")
	slow.Spec.Template.Annotations = map[string]string{controlplane.LingerFor: "2s"}
	f.Create(f.Hub, slow)
	inService := func(f *fixture) {
		f.expect(f.admin, "uncordon worker-1", 0, `worker-1 is uncordoned`)
		f.await(f.tenant, "explain job/slow", 0, `State: +Running`)
		f.await(f.tenant, "explain job/first", 0, `State: +Running`)
	}
	inService(f)

	f.step("mistakes", func(f *fixture) {
		f.expect(f.admin, "drain worker-9", 1, `the fleet has no worker "worker-9"`)
		f.expect(f.admin, "drain worker-1 --timeout -1s", 1, `must not be negative`)
		f.expect(f.admin, "cordon worker-1 --context worker-1", 1, `does not have Shardfleet installed`)
		f.expect(f.tenant, "cordon worker-1", 1, `forbidden`)
	})
	f.step("a cordon, and a drain that waits", func(f *fixture) {
		f.expect(f.admin, "cordon worker-1", 0, `worker-1 is cordoned`)
		f.await(f.admin, "status", 2, `worker-1 +Active,Cordoned +1 +[1-9]`, `fleet +NoWorker`)
		f.expect(f.admin, "drain worker-1 --timeout 2s", 1, `waiting: \d Jobs left, 0 stopping: team/`, `timed out after 2s`, `--evict`)
		f.expect(f.tenant, "explain job/slow", 0, `State: +Running`, `attempt 1 `)
	})
	f.step("a drain that evicts", func(f *fixture) {
		f.expect(f.admin, "drain worker-1 --evict --timeout "+fleettest.Patience.String(), 0, `worker-1 is drained`)
		f.expectEmpty()
		f.await(f.tenant, "explain job/slow", 0, `Waiting \(NoWorker\)`, `WorkerDrained`)
		inService(f)
	})

	program, err := f.Group.Find(f.t.Context(), binaries.Kubectl)
	must(f.t, err)
	kubectl := func(line string) (string, error) {
		cmd := exec.CommandContext(f.t.Context(), program, strings.Fields(line)...)
		cmd.Env = []string{"HOME=" + f.t.TempDir(), "KUBECONFIG=" + f.admin}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	placeholder := &corev1.Pod{ObjectMeta: named(fleet.Namespace, v1alpha1.PlaceholderPrefix+"worker-1")}
	awaitPlaceholder := func() {
		old := placeholder.UID
		fleettest.Eventually(f.t, "a new placeholder", func(ctx context.Context) error {
			if err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(placeholder), placeholder); err != nil || placeholder.UID != old && placeholder.Status.Phase == corev1.PodRunning {
				return err
			}
			return fmt.Errorf("it is %s, with the UID %s", placeholder.Status.Phase, placeholder.UID)
		})
	}
	worker := &v1alpha1.RemoteCluster{ObjectMeta: named("", "worker-1")}
	f.Patch(f.Hub, namespace(fleet.Namespace), `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
	f.Patch(f.Hub, worker, `{"spec": {"virtualNode": {}}}`)
	awaitPlaceholder()
	must(f.t, f.Hub.Client.Delete(f.t.Context(), placeholder))
	awaitPlaceholder()

	f.step("kubectl drain", func(f *fixture) {
		f.expect(f.tenant, "explain job/slow", 0, `State: +Running`, `attempt 2 `)
		if out, err := kubectl("drain --grace-period=0 " + node); err == nil || !strings.Contains(out, "shardfleet drain --evict") {
			f.t.Fatalf("a drain that cannot wait: %v\n%s", err, out)
		}
		if out, err := kubectl("drain --timeout=" + fleettest.Patience.String() + " " + node); err != nil {
			f.t.Fatalf("%v\n%s", err, out)
		}
		f.expectEmpty()
		inService(f)
	})
	awaitPlaceholder()

	f.step("the fleet may create no other pod", func(f *fixture) {
		other := "-n " + fleet.Namespace + " --as system:serviceaccount:" + fleet.Namespace + ":shardfleet run jobs-on-other --image busybox --dry-run=server"
		f.Patch(f.Hub, namespace(fleet.Namespace), `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": null}}}`)
		fleettest.Eventually(f.t, "the policy to refuse it", func(context.Context) error {
			if out, _ := kubectl(other); !strings.Contains(out, "no pod but a virtual node's placeholder") {
				return fmt.Errorf("kubectl says %q", out)
			}
			return nil
		})
	})

	f.Patch(f.Hub, worker, `{"spec": {"virtualNode": null}}`)
	fleettest.Eventually(f.t, "the placeholder to go with its Node", func(ctx context.Context) error {
		if err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(placeholder), placeholder); !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading it gives %v", err) //nolint:errorlint // It may be nil.
		}
		return nil
	})
}

// expectEmpty checks that nothing runs on the worker, and that no Job has paid for that.
func (f *fixture) expectEmpty() {
	f.t.Helper()
	var pods corev1.PodList
	var copies batchv1.JobList
	var workloads v1alpha1.QueuedWorkloadList
	must(f.t, f.worker.Client.List(f.t.Context(), &pods, client.MatchingFields{"status.phase": "Running"}))
	must(f.t, f.worker.Client.List(f.t.Context(), &copies, client.MatchingFields{"metadata.name": "slow"}))
	must(f.t, f.Hub.Client.List(f.t.Context(), &workloads))
	if len(pods.Items)+len(copies.Items) > 0 {
		f.t.Errorf("the worker still has %d running pods, and %d copies of the slow Job", len(pods.Items), len(copies.Items))
	}
	for _, w := range workloads.Items {
		if w.Status.FailedStarts > 0 {
			f.t.Errorf("%s has spent an attempt", w.Name)
		}
	}
}

// testRunTimeOnWorker has a Job that one failed pod would fail, and one whose controller would go on.
func testRunTimeOnWorker(f *fixture) {
	for name, backoffLimit := range map[string]int32{"strict": 0, "lenient": 6} {
		job := newJob(name, "main", "0")
		job.Annotations, job.Spec.BackoffLimit = map[string]string{v1alpha1.MaxRunTimeAnnotation: "8s"}, &backoffLimit
		f.Create(f.Hub, job)
	}
	f.await(f.tenant, "explain job/lenient", 0, `Worker: +worker-1`, `Max run time: +8s, of which`)
	f.Patch(f.Hub, newJob("lenient", "main", "0"), `{"metadata": {"annotations": {%q: "1h"}}}`, v1alpha1.MaxRunTimeAnnotation)

	for _, name := range []string{"strict", "lenient"} {
		f.await(f.tenant, "explain job/"+name, 0, `Failed \(DeadlineExceeded\)`, `maximum run time, 8s`)
		fleettest.Eventually(f.t, "the Job to say why it has failed", func(ctx context.Context) error {
			var job batchv1.Job
			err := f.Hub.Client.Get(ctx, client.ObjectKey{Namespace: team, Name: name}, &job)
			for _, c := range job.Status.Conditions {
				if c.Type == batchv1.JobFailed && c.Reason == v1alpha1.ReasonDeadlineExceeded {
					return err
				}
			}
			return fmt.Errorf("it has the conditions %v", job.Status.Conditions)
		})
		var pods corev1.PodList
		must(f.t, f.worker.Client.List(f.t.Context(), &pods, client.MatchingLabels{batchv1.JobNameLabel: name}))
		if len(pods.Items) != 1 || pods.Items[0].Status.Phase != corev1.PodFailed || pods.Items[0].DeletionTimestamp != nil {
			f.t.Errorf("%s does not keep one stopped pod for its logs: %v", name, pods.Items)
		}
	}
}
