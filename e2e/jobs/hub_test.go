package jobs

import (
	"context"
	"errors"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func testTurnsOnHub(x *tenant) {
	t, ctx := x.t, x.t.Context()
	cluster := x.clusterQueue(v1alpha1.RunOnHub, "1")
	cluster.Spec.Preemption.WithinQueue = v1alpha1.PreemptLowerPriority
	x.install(cluster, x.localQueue(), &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 1000})
	low := x.submit("low", func(j *batchv1.Job) { j.Spec.Template.Spec.NodeSelector = map[string]string{"disk": "ssd"} })
	if !*low.Spec.Suspend || low.Spec.ManagedBy != nil {
		t.Fatalf("a new Job for the hub has the spec %+v", low.Spec)
	}
	x.awaitRunning(low, 1)
	var pods corev1.PodList
	fleettest.Must(t, x.admin.List(ctx, &pods, client.InNamespace(x.name)))
	pod := &pods.Items[0]
	if pod.Spec.NodeSelector["pool"] != "spot" || pod.Spec.NodeSelector["disk"] != "ssd" || pod.Spec.Tolerations[0].Key != "spot" {
		t.Errorf("the pod lacks its flavor, or its own selector: %+v", pod.Spec)
	}

	// Stalling the Job's pod shows that the room is not free before the pod is gone.
	x.adminPatch(pod, `{"metadata":{"annotations":{"`+controlplane.LingerFor+`":"1h"}}}`)
	high := x.submit("high", func(j *batchv1.Job) {
		j.Spec.Template.Spec.PriorityClassName = "high"
		j.Spec.Template.Annotations = map[string]string{"e2e.shardfleet.dev/run-for": "1s"}
	})
	x.await("the preempted Job to be suspended", low, func() bool { return condition(low, batchv1.JobSuspended) != nil && *low.Spec.Suspend })
	fleettest.Consistently(t, time.Second, "the next Job to wait for the pod", func(ctx context.Context) error {
		w, err := x.workloadOf(ctx, high)
		if err == nil && w.Status.Attempt > 0 {
			err = errors.New("it was assigned")
		}
		return err
	})
	x.adminPatch(pod, `{"metadata":{"annotations":null}}`)
	x.awaitEvent(low, v1alpha1.EvictionPreempted, "attempt 1 has ended")

	w := x.awaitWorkload("finished", high, func(w *workload) bool { return w.Status.Outcome != nil })
	if w.Status.Outcome.Result != v1alpha1.ResultSucceeded || w.Status.Assignment != nil {
		t.Errorf("the finished Workload is %+v", w)
	}
	fleettest.Must(t, x.admin.Delete(ctx, w))
	x.awaitRunning(low, 1)
	fleettest.Eventually(t, "the deleted Workload to go", x.lacksWorkload(high))
	fleettest.Consistently(t, time.Second, "a finished Job not to be queued again", x.lacksWorkload(high))
}

func testEditsOnHub(x *tenant) {
	t := x.t
	x.install(x.clusterQueue(v1alpha1.RunOnHub, "2"), x.localQueue())
	job := x.submit("job", func(j *batchv1.Job) { j.Spec.Suspend, j.Spec.Parallelism = new(true), new(int32(2)) })
	x.awaitWorkload("suspended, as its user asked", job, func(w *workload) bool { return w.Spec.Suspended })
	x.patch(job, `{"spec":{"suspend":false}}`)
	x.awaitRunning(job, 2)

	x.refused(x.tryPatch(job, `{"spec":{"parallelism":3}}`), "suspend it, edit it and resume it")
	x.patch(job, `{"spec":{"parallelism":1,"backoffLimit":1}}`)
	x.awaitRunning(job, 1)
	if w := x.awaitWorkload("admitted", job, (*workload).Admitted); w.Status.Attempt != 1 || w.Status.Assignment.Eviction != nil {
		t.Errorf("an edit that costs nothing has ended the attempt: %+v", w.Status)
	}

	x.patch(job, `{"spec":{"suspend":true}}`)
	x.awaitWorkload("suspended", job, func(w *workload) bool { return w.Spec.Suspended && !w.Reserving() })
	x.patch(job, `{"spec":{"parallelism":3,"suspend":false},"metadata":{"annotations":{"shardfleet.dev/run-on":null}}}`)
	x.wasWarned("stays suspended until its queue admits it")
	if pod := job.Spec.Template.Spec; !*job.Spec.Suspend || len(pod.NodeSelector)+len(pod.Tolerations) > 0 {
		t.Errorf("the Job is not suspended with the template that it came with: %+v", job.Spec)
	}
	x.awaitWorkload("waiting at its new price", job, func(w *workload) bool { return w.Pending() && w.Spec.PodSets[0].Count == 3 })

	// A write that the webhook does not see is undone.
	fleettest.Must(t, x.admin.Patch(t.Context(), job, client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"suspend":false}}`)), client.FieldOwner("shardfleet-test")))
	if *job.Spec.Suspend {
		t.Fatal("the webhook saw the write")
	}
	x.await("the Job to be suspended again", job, func() bool { return *job.Spec.Suspend })
}

func testStartTimeoutOnHub(x *tenant) {
	cluster := x.clusterQueue(v1alpha1.RunOnHub, "1")
	cluster.Spec.Start = v1alpha1.StartPolicy{Timeout: &metav1.Duration{Duration: 2 * time.Second}, MaxAttempts: 2}
	x.install(cluster, x.localQueue())
	job := x.submit("stuck", func(j *batchv1.Job) {
		j.Spec.Template.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/never"}}
	})
	x.awaitEvent(job, v1alpha1.ReasonStartTimeout, "not all ready within 2s")
	x.await("the Job to fail", job, func() bool { return condition(job, batchv1.JobFailed) != nil })
	w := x.awaitWorkload("finished", job, func(w *workload) bool { return w.Status.Outcome != nil })
	if reason := condition(job, batchv1.JobFailed).Reason; reason != v1alpha1.ReasonAttemptsExhausted || w.Status.Outcome.Reason != reason || w.Status.Attempt != 2 {
		x.t.Errorf("the Job failed for %s, and its Workload has %+v", reason, w.Status)
	}
}

func testRejectionOnHub(x *tenant) {
	named := metav1.ObjectMeta{Name: x.name}
	rule := registrationv1.NamedRuleWithOperations{}
	rule.Operations = []registrationv1.OperationType{registrationv1.Create, registrationv1.Update}
	rule.APIGroups, rule.APIVersions, rule.Resources = []string{"batch"}, []string{"v1"}, []string{"jobs"}
	cluster := x.clusterQueue(v1alpha1.RunOnHub, "1")
	cluster.Spec.Start.MaxAttempts = 2
	x.install(cluster, x.localQueue(),
		&registrationv1.ValidatingAdmissionPolicy{ObjectMeta: named, Spec: registrationv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &registrationv1.MatchResources{
				NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: x.name}},
				ResourceRules:     []registrationv1.NamedRuleWithOperations{rule},
			},
			Validations: []registrationv1.Validation{{Expression: "object.spec.suspend == true", Message: "nothing runs here"}},
		}},
		&registrationv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named, Spec: registrationv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: x.name, ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny},
		}})
	fleettest.Eventually(x.t, "the policy to apply", func(ctx context.Context) error {
		if x.user.Create(ctx, x.job("probe", func(j *batchv1.Job) { j.Labels = nil }), client.DryRunAll) == nil {
			return errors.New("a running Job is allowed")
		}
		return nil
	})

	job := x.submit("job")
	x.awaitEvent(job, v1alpha1.ReasonRejected, "nothing runs here")
	x.await("the Job to fail", job, func() bool { return condition(job, batchv1.JobFailed) != nil })
	x.awaitWorkload("finished", job, func(w *workload) bool { return w.Status.Outcome != nil && w.Status.Assignment == nil })
}
