package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const (
	oneJobSet = `{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: train}, spec: {replicatedJobs: [{name: a, template: {metadata: {}, spec: {completionMode: Indexed, template: POD}}}]}}`
	oneRank   = `{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: train}, spec: {pytorchReplicaSpecs: {Master: {replicas: 1, template: POD}}}}`
	twoRanks  = `{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: train}, spec: {pytorchReplicaSpecs: {
		Master: {replicas: 1, restartPolicy: Never, template: POD}, Worker: {replicas: 1, restartPolicy: Never, template: POD}}}}`
	oneJob = `{apiVersion: batch/v1, kind: Job, metadata: {name: train}, spec: {template: POD}}`
	// A Job with a selector of its own gets no label from the API server.
	manualJob = `{apiVersion: batch/v1, kind: Job, metadata: {name: train}, spec: {manualSelector: true, selector: {matchLabels: {app: a}}, template: POD}}`
)

// TestRoomOnTheHub runs each kind's real controller, and the garbage collector.
func TestRoomOnTheHub(t *testing.T) {
	env := fleettest.Start(t, fleet.Options{
		Hub: controlplane.Options{
			Controllers: []string{"job-controller", "garbage-collector-controller"},
			Nodes:       1, NodeLabels: map[string]string{"pool": "spot", "gpu": "large"},
		},
		ReplicaFlags: []string{"--start-backoff=1s"},
	})
	fleettest.Must(t, env.Hub.StartOperators(t.Context(), controlplane.JobSet, controlplane.Training))
	env.LaunchN(1)
	first := newTenant(t, env, "first")
	first.install(first.clusterQueue(v1alpha1.RunOnHub, "1"), first.localQueue())
	first.awaitWebhook()

	tests := map[string]func(*tenant){
		"flavors": testSecondFlavor, "failed-ranks": testFailedRanks, "indexes": testFinishedIndexes,
		"before-its-queue": testJobBeforeItsQueue, "quota": testQuotaWaitOnHub, "new-default": testNewDefaultOnHub,
	}
	for name, manifest := range map[string]string{"job": oneJob, "manual": manualJob, "jobset": oneJobSet, "pytorch": oneRank} {
		tests["orphaned-"+name] = func(x *tenant) { testOrphanedPods(x, manifest) }
		tests["suspended-"+name] = func(x *tenant) { testTerminatingPods(x, manifest) }
		tests["applied-"+name] = func(x *tenant) { testAppliedAgain(x, manifest) }
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newTenant(t, env, name))
		})
	}
}

// run submits a manifest to a queue of so many CPUs, and returns it with as many running pods.
func (x *tenant) run(manifest string, pods int) (*unstructured.Unstructured, []corev1.Pod) {
	x.t.Helper()
	x.install(x.clusterQueue(v1alpha1.RunOnHub, fmt.Sprint(pods)), x.localQueue())
	job := x.object(manifest)
	fleettest.Must(x.t, x.user.Create(x.t.Context(), job))
	return job, x.awaitPods(pods)
}

func (x *tenant) awaitPods(count int) []corev1.Pod {
	x.t.Helper()
	var pods corev1.PodList
	fleettest.Eventually(x.t, fmt.Sprint(count, " running pods"), func(ctx context.Context) error {
		err := x.admin.List(ctx, &pods, client.InNamespace(x.name), client.MatchingFields{"status.phase": string(corev1.PodRunning)})
		if err == nil && len(pods.Items) != count {
			return fmt.Errorf("there are %d", len(pods.Items))
		}
		return err
	})
	return pods.Items
}

// expectWaiting fails if a Job gets room.
func (x *tenant) expectWaiting(job client.Object) {
	x.t.Helper()
	x.awaitWorkload("queued", job, queued)
	fleettest.Consistently(x.t, 2*time.Second, job.GetName()+" to wait", func(ctx context.Context) error {
		w, err := x.workloadOf(ctx, job)
		if err == nil && w.Status.Attempt > 0 {
			return fmt.Errorf("its status is %+v", w.Status)
		}
		return err
	})
}

func (x *tenant) annotate(obj client.Object, key, value string) {
	x.t.Helper()
	x.adminPatch(obj, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value))
}

func testOrphanedPods(x *tenant, manifest string) {
	job, pods := x.run(manifest, 1)
	next := x.submit("next")
	fleettest.Must(x.t, x.user.Delete(x.t.Context(), job, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	x.awaitWorkload("deleted", job, func(w *workload) bool { return w.DeletionTimestamp != nil })
	x.expectWaiting(next)
	x.annotate(&pods[0], controlplane.RunFor, "1ms")
	x.awaitRunning(next, 1)
}

func testTerminatingPods(x *tenant, manifest string) {
	job, pods := x.run(manifest, 1)
	next := x.submit("next")
	x.annotate(&pods[0], controlplane.LingerFor, "1h")
	x.annotate(job, v1alpha1.SuspendAnnotation, "true")
	x.await("the pod to be deleted", &pods[0], func() bool { return pods[0].DeletionTimestamp != nil })
	x.expectWaiting(next)
	x.annotate(&pods[0], controlplane.LingerFor, "1ms")
	x.awaitRunning(next, 1)
}

func testAppliedAgain(x *tenant, manifest string) {
	x.install(x.clusterQueue(v1alpha1.RunOnHub, "1"), x.localQueue())
	apply := func() *unstructured.Unstructured {
		job := x.object(manifest)
		fleettest.Must(x.t, x.user.Apply(x.t.Context(), client.ApplyConfigurationFromUnstructured(job), client.FieldOwner("kubectl")))
		return job
	}
	job := apply()
	pod := x.awaitPods(1)[0]
	x.awaitWorkload("started", job, func(w *workload) bool { return w.Admitted() && w.Status.Assignment.Started })
	x.await("the Job", job, func() bool { return true })

	again := apply()

	// This is the patch that kubectl apply sends without --server-side.
	patch, err := json.Marshal(map[string]any{"spec": x.object(manifest).Object["spec"]})
	fleettest.Must(x.t, err)
	if job.GetKind() == "Job" {
		patch = []byte(`{"spec":{"template":{"spec":{"tolerations":[{"key":"own","operator":"Exists"}]}}}}`)
	}
	if x.patch(again, string(patch)); again.GetGeneration() != job.GetGeneration() || x.awaitPods(1)[0].UID != pod.UID {
		x.t.Errorf("applying the manifest again changed the spec from %v to %v", job.Object["spec"], again.Object["spec"])
	}
}

func testSecondFlavor(x *tenant) {
	set, _ := x.run(oneJobSet, 1)
	x.annotate(set, v1alpha1.SuspendAnnotation, "true")
	x.awaitWorkload("suspended", set, func(w *workload) bool { return w.Spec.Suspended && !w.Reserving() })
	queue := x.clusterQueue(v1alpha1.RunOnHub, "1")
	x.adminPatch(queue, `{"spec":{"flavors":[{"name":"large","quota":{"cpu":"1"},"nodeLabels":{"gpu":"large"}}]}}`)
	x.await("the queue to change", queue, func() bool {
		return len(queue.Status.FlavorsUsage) == 1 && queue.Status.FlavorsUsage[0].Name == "large"
	})
	x.annotate(set, v1alpha1.SuspendAnnotation, "false")

	pod := x.awaitPods(1)[0]
	if !maps.Equal(pod.Spec.NodeSelector, map[string]string{"gpu": "large"}) || pod.Spec.Tolerations[1].Key == "spot" || pod.Labels[v1alpha1.FlavorLabel] != "large" {
		x.t.Errorf("in its second flavor, the pod has %v, %v and %v", pod.Spec.NodeSelector, pod.Spec.Tolerations, pod.Labels)
	}
}

func testFailedRanks(x *tenant) {
	job, pods := x.run(twoRanks, 2)
	x.annotate(&pods[1], controlplane.FailAfter, "1ms")
	x.awaitWorkload("failed", job, func(w *workload) bool {
		return w.Status.Outcome != nil && w.Status.Outcome.Result == v1alpha1.ResultFailed
	})
	if x.await("the other rank, with its logs", &pods[0], func() bool { return true }); pods[0].Status.Phase != corev1.PodFailed {
		x.t.Errorf("the room is free, and the other rank is %s", pods[0].Status.Phase)
	}
}

func testFinishedIndexes(x *tenant) {
	_, pods := x.run(`{apiVersion: batch/v1, kind: Job, metadata: {name: wide}, spec: {completionMode: Indexed, parallelism: 3, completions: 3, template: POD}}`, 3)
	next, last := x.submit("next"), x.submit("z-last")
	x.annotate(&pods[0], controlplane.RunFor, "1ms")
	x.awaitRunning(next, 1)
	x.expectWaiting(last)
	for _, c := range next.Status.Conditions {
		if c.Type == batchv1.JobSuspended {
			x.t.Errorf("the resumed Job has %+v, which Argo CD reads as its end", c)
		}
	}
}

func testJobBeforeItsQueue(x *tenant) {
	job := x.submit("early")
	x.awaitEvent(job, "LocalQueueDoesNotExist", `LocalQueue "main"`)
	x.install(x.clusterQueue(v1alpha1.RunOnHub, "1"), x.localQueue())
	x.awaitRunning(job, 1)
}

func testQuotaWaitOnHub(x *tenant) {
	cluster := x.clusterQueue(v1alpha1.RunOnHub, "1")
	cluster.Spec.Start = v1alpha1.StartPolicy{Timeout: &metav1.Duration{Duration: 5 * time.Second}, MaxAttempts: 1}
	x.install(cluster, x.localQueue())
	x.enforceOneCPU()
	x.submit("unqueued", func(j *batchv1.Job) { j.Labels = nil })
	other := x.awaitPods(1)[0]

	job := x.submit("waiting")
	w := x.awaitWorkload("waiting without its queue's room", job, func(w *workload) bool {
		return w.Pending() && w.Status.QuotaWait != nil && w.Status.QuotaWait.Message != ""
	})
	x.annotate(&other, controlplane.RunFor, "1ms")
	x.adminPatch(cluster, `{"spec":{"start":{"timeout":"1h"}}}`)
	if x.awaitRunning(job, 1); w.Status.FailedStarts > 0 {
		x.t.Errorf("waiting cost an attempt: %+v", w.Status)
	}
}

// A new default changes the Job's hash and its priced templates, and so can a new LimitRange.
func testNewDefaultOnHub(x *tenant) {
	job, pods := x.run(oneJob, 1)
	x.install(&corev1.LimitRange{ObjectMeta: x.meta("new"), Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Default: cpu("2")}}}})
	x.adminPatch(x.awaitWorkload("admitted", job, (*workload).Admitted), `{"spec":{"specHash":"before"}}`)
	fleettest.Consistently(x.t, 2*time.Second, "the Job to run on", func(ctx context.Context) error {
		return x.admin.Get(ctx, client.ObjectKeyFromObject(&pods[0]), &corev1.Pod{})
	})
}
