package dispatch

import (
	"context"
	"errors"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

func attempts(n int32) func(*v1alpha1.ClusterQueueSpec) {
	return func(q *v1alpha1.ClusterQueueSpec) { q.Start.MaxAttempts = n }
}

// expectExhausted waits for a Job to fail with the cause of its last attempt, and to free its quota.
func (f *fixture) expectExhausted(job *batchv1.Job, attempts int32, cause string) {
	f.t.Helper()
	if message := condition(f.awaitCondition(job, batchv1.JobFailed, v1alpha1.ReasonAttemptsExhausted), batchv1.JobFailed).Message; !strings.Contains(message, cause) {
		f.t.Errorf("the Job failed with %q, which lacks %q", message, cause)
	}
	f.awaitRest(job, attempts)
	f.awaitReserving(0)
}

func testNamesake(f *fixture) {
	f.tenant(attempts(2))
	worker := f.Workers[1]
	namesake := newJob(f.name, "shared", func(job *batchv1.Job) { job.Spec.Suspend = new(true) })
	f.Create(worker, namesake)

	job := f.submit(namesake.Name, on(worker))
	f.expectExhausted(job, 2, "this hub did not make")
	f.remove(f.Hub, job)
	f.expectKept(worker, namesake)
}

// awaitStart waits for a Job to start on a worker, and checks that no attempt has failed.
func (f *fixture) awaitStart(job client.Object, worker *controlplane.Cluster) {
	f.t.Helper()
	w := f.awaitWorkload(job, "to start", func(w *v1alpha1.QueuedWorkload) bool { return w.Admitted() && w.Status.Assignment.Started })
	if f.workerOf(w) != worker || w.Status.FailedStarts > 0 || len(w.Status.Refusals) > 0 {
		f.t.Errorf("want a start on %s at no cost, got %s", worker.Name, dump(w.Status))
	}
}

// No controller counts the worker's quotas, so the test writes the status that one would.
func testWorkersQuota(f *fixture) {
	f.tenant(attempts(1))
	worker := f.Workers[1]
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: "jobs"}}
	quota.Spec.Hard = corev1.ResourceList{"count/jobs.batch": resource.MustParse("1")}
	f.Create(worker, quota)
	count := func(used string) {
		must(f.t, worker.Client.Status().Patch(f.t.Context(), quota, controlplane.MergePatch(`{"status":{"hard":{"count/jobs.batch":"1"},"used":%s}}`, used)))
	}
	count("null")
	f.eventually("the quota to apply", func(ctx context.Context) error {
		if worker.Client.Create(ctx, newJob(f.name, "probe"), client.DryRunAll) == nil {
			return errors.New("a Job is admitted")
		}
		return nil
	})

	job := f.submit("patient", on(worker))
	f.awaitWorkload(job, "to be admitted", (*v1alpha1.QueuedWorkload).Admitted)
	f.expectHolding(job, 1)
	count(`{"count/jobs.batch":"1"}`)
	f.awaitEvent(job, v1alpha1.ReasonDeclined, "exceeded quota")
	count(`{"count/jobs.batch":"0"}`)
	f.awaitStart(job, worker)
}

func testDeniedStart(f *fixture) {
	f.tenant(attempts(2))
	worker := f.Workers[1]
	f.Create(worker, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: f.name}, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: f.name}},
			ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{"batch"}, APIVersions: []string{"v1"}, Resources: []string{"jobs"}},
			}}},
		},
		Validations: []admissionv1.Validation{
			{Expression: "object.metadata.name != 'banned'", Message: "that name is banned"},
			{Expression: "object.spec.suspend == true", Message: "nothing runs on Fridays"},
		},
	}}, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: f.name}, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: f.name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}})
	f.eventually("the policy to apply", func(ctx context.Context) error {
		if worker.Client.Create(ctx, newJob(f.name, "banned"), client.DryRunAll) == nil {
			return errors.New("a Job is admitted")
		}
		return nil
	})

	banned, held := f.submit("banned", on(worker)), f.submit("held", on(worker))
	f.expectExhausted(banned, 2, "that name is banned")
	f.expectExhausted(held, 2, "nothing runs on Fridays")
}

func testStartTimeout(f *fixture) {
	f.tenant()
	job := f.submit("slow", gated)
	dispatched := func(attempt int32) *v1alpha1.QueuedWorkload {
		return f.awaitWorkload(job, "to be dispatched", func(w *v1alpha1.QueuedWorkload) bool {
			return w.Status.Attempt == attempt && w.Reserving() && w.Status.Assignment.CopyUID != ""
		})
	}
	first := f.workerOf(dispatched(1))
	pod := f.awaitPod(first, f.copyOn(first, job), corev1.PodPending)

	// The queue is held, so that the short timeout applies to the first attempt alone.
	f.editQueue(`{"stopPolicy":"Hold","start":{"timeout":"1s"}}`)
	f.awaitEvent(job, v1alpha1.ReasonStartTimeout, first.Name)
	f.awaitGone(first, pod)
	f.editQueue(`{"stopPolicy":"None","start":{"timeout":"1h"}}`)

	w := dispatched(2)
	second := f.workerOf(w)
	if second == first || w.Status.FailedStarts != 1 || w.Status.NotBefore == nil {
		f.t.Fatalf("after a timeout on %s, the Workload has %s", first.Name, dump(w.Status))
	}
	workerCopy := f.copyOn(second, job)
	f.Patch(second, f.awaitPod(second, workerCopy, corev1.PodPending), `{"spec":{"schedulingGates":null}}`)
	f.awaitRunning(job, 2)

	// A Job that has started has no more timeout to meet.
	f.editQueue(`{"start":{"timeout":"1s"}}`)
	f.expectKept(second, workerCopy)
}

func testWarnings(f *fixture) {
	f.tenant(attempts(1))
	worker := f.Workers[1]

	// The test plays the kubelet.
	job := f.submit("secretive", on(worker), gated)
	pod := f.awaitPod(worker, f.copyOn(worker, job), corev1.PodPending)
	f.Create(worker, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: f.name, Name: "mount"},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: f.name, Name: pod.Name, UID: pod.UID},
		Type:           corev1.EventTypeWarning, Reason: "FailedMount", Message: `secret "key" not found`, LastTimestamp: metav1.NewTime(time.Now()),
	})
	// A later warning about a Job whose name begins alike is not this one's.
	f.Create(worker, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: f.name, Name: "alike"},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: f.name, Name: "secretive-2-abcde", UID: "another"},
		Type:           corev1.EventTypeWarning, Reason: "Failed", LastTimestamp: metav1.NewTime(time.Now().Add(time.Hour)),
	})
	f.awaitEvent(job, "NotReady", pod.Name, `secret "key" not found`)

	f.editQueue(`{"start":{"timeout":"1s"}}`)
	f.expectExhausted(job, 1, `secret "key" not found`)
}

func testVanishedCopy(f *fixture) {
	f.tenant()
	job, repeatable := f.submit("once"), f.submit("repeatable", annotated(v1alpha1.LostWorkerAnnotation, "Requeue"))
	f.remove(f.awaitRunning(job, 1))
	f.remove(f.awaitRunning(repeatable, 1))
	f.awaitCondition(job, batchv1.JobFailed, v1alpha1.ReasonCopyLost)
	f.awaitRest(job, 1)
	f.awaitRunning(repeatable, 2)
}

func testOptions(f *fixture) {
	worker := f.Workers[1]
	f.replaceReplica(func() {}, "--create-worker-namespaces=false", "--check-worker-secrets=false")

	f.tenantOnHub(attempts(1))
	job := f.submit("homeless", on(worker), func(job *batchv1.Job) {
		job.Spec.Template.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "absent"}}
	})
	f.awaitEvent(job, v1alpha1.ReasonDeclined, `lacks Namespace "`+f.name+`"`)
	f.Create(worker, namespace(f.name))
	f.awaitStart(job, worker)
}
