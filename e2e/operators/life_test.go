package operators

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// testSuccess has the Job applied again while it runs, preempted, and resumed in another flavor.
func (k kind) testSuccess(x *tenant) {
	job := x.submit(x.example(k.example))
	var logs []string
	for _, pod := range x.awaitPricedPods(x.awaitStart(job), "spot") {
		logs = append(logs, "log of "+pod.Name)
	}
	x.expectOutput("explain", job, "Running")
	x.expectOutput("logs", job, logs...)
	x.applyAgain(job, x.example(k.example))

	urgent := x.urgentJob()
	x.Create(x.Hub, urgent)
	x.await(urgent, "to be admitted", (*workload).Admitted)
	pods, err := x.pods(x.t.Context())
	must(x.t, err)
	for _, pod := range pods {
		if pod.Labels[batchv1.JobNameLabel] != urgent.Name {
			x.t.Errorf("the room has been given away, and pod %s still has it", pod.Name)
		}
	}
	x.awaitShown(job, "Suspended")

	flavors, err := json.Marshal([]v1alpha1.Flavor{flavor("reserved")})
	must(x.t, err)
	x.respecifyQueue(fmt.Sprintf(`{"flavors":%s}`, flavors))
	must(x.t, x.Hub.Client.Delete(x.t.Context(), urgent, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	w := x.awaitStart(job)
	if w.Status.Attempt != 2 || w.Status.FailedStarts > 0 {
		x.t.Errorf("after one preemption, its status is %+v", w.Status)
	}
	x.end(x.awaitPricedPods(w, "reserved"), k.decisive, controlplane.RunFor)
	x.awaitEnd(job, v1alpha1.ResultSucceeded, k.succeeded)
	x.remove(job)
}

// urgentJob needs all of the queue.
func (x *tenant) urgentJob() *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: x.name, Name: "urgent", Labels: map[string]string{v1alpha1.QueueLabel: "main"}}}
	job.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, PriorityClassName: "urgent", Containers: []corev1.Container{{
		Name: "work", Image: "work", Resources: corev1.ResourceRequirements{Requests: flavor("").Quota},
	}}}
	return job
}

// applyAgain sends what kubectl apply would: all of the manifest's spec, whose lists replace the Job's.
func (x *tenant) applyAgain(job, manifest *object) {
	x.t.Helper()
	spec, err := json.Marshal(manifest.Object["spec"])
	must(x.t, err)
	x.Patch(x.Hub, job, `{"spec":%s}`, spec)
}

func (k kind) testFailure(x *tenant) {
	job := x.submit(x.example(k.example))
	pods := x.awaitPricedPods(x.awaitStart(job), "spot")
	if k.decisive == "*" {
		pods = pods[:1] // The others must be stopped.
	}
	x.end(pods, k.decisive, controlplane.FailAfter)
	x.awaitEnd(job, v1alpha1.ResultFailed, "Failed")
	x.expectOutput("explain", job, "Failed")
	x.remove(job)
}

// testExhausted is for the operators that could undo a failure which they did not decide.
func (k kind) testExhausted(x *tenant) {
	x.respecifyQueue(`{"start":{"timeout":"5s","maxAttempts":1},"flavors":[{"name":"none","quota":{"cpu":"` + queueCPUs + `"},"nodeLabels":{"no":"node"}}]}`)
	job := x.submit(x.example(k.example))
	if w := x.awaitEnd(job, v1alpha1.ResultFailed, "Failed"); w.Status.Outcome.Reason != v1alpha1.ReasonAttemptsExhausted {
		x.t.Errorf("it ended as %+v", w.Status.Outcome)
	}
	fleettest.Consistently(x.t, 2*time.Second, "the failure to stand", func(ctx context.Context) error { return x.shown(ctx, job, "Failed") })
}
