package jobs

import (
	"context"
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// The tests here are of how kinds are read, with their real CRDs. TestRoomOnTheHub runs their operators.

const podTemplate = `{metadata: {labels: {app: a}}, spec: {restartPolicy: Never, tolerations: [{key: own, operator: Exists}],
	containers: [{name: pytorch, image: work, resources: {requests: {cpu: "1"}}}]}}`

func (x *tenant) object(text string) *unstructured.Unstructured {
	x.t.Helper()
	obj := &unstructured.Unstructured{}
	fleettest.Must(x.t, yaml.Unmarshal([]byte(strings.ReplaceAll(text, "POD", strings.ReplaceAll(podTemplate, "\n\t", " "))), obj))
	obj.SetNamespace(x.name)
	obj.SetLabels(map[string]string{v1alpha1.QueueLabel: queueName})
	return obj
}

func (x *tenant) report(obj client.Object, condition string) {
	x.t.Helper()
	status := fmt.Sprintf(`{"status":{"restarts":0,"conditions":[
		{"type":%q,"status":"True","reason":"Test","message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}`, condition)
	fleettest.Must(x.t, x.admin.Status().Patch(x.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(status))))
}

func testJobSet(x *tenant) {
	t, ctx := x.t, x.t.Context()
	x.install(x.clusterQueue(v1alpha1.RunOnHub, "7"), x.localQueue())
	x.awaitWorkload("queued while the CRD is missing", x.submit("job", func(j *batchv1.Job) { j.Spec.Suspend = new(true) }), queued)
	fleettest.Must(t, x.env.Hub.InstallCRDs(ctx, controlplane.JobSet))

	set := x.object(`
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: train}
spec:
  replicatedJobs:
  - {name: driver, template: {spec: {template: POD}}}
  - {name: workers, replicas: 2, template: {spec: {parallelism: 4, completions: 3, template: POD}}}
`)
	fleettest.Must(t, x.user.Create(ctx, set))
	suspended := func() bool { is, _, _ := unstructured.NestedBool(set.Object, "spec", "suspend"); return is }
	injected := func() int { return strings.Count(fmt.Sprint(set.Object["spec"]), "pool:spot") }
	if !suspended() {
		t.Fatal("the new JobSet is not suspended")
	}
	x.install(x.defaultQueue("usual"))
	x.awaitDefault("usual")
	plain := x.object(`
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: plain}
spec: {replicatedJobs: [{name: one, template: {spec: {template: POD}}}]}
`)
	plain.SetLabels(nil)
	if fleettest.Must(t, x.user.Create(ctx, plain, client.DryRunAll)); plain.GetLabels()[v1alpha1.QueueLabel] != "usual" {
		t.Errorf("the default queue has not taken %v", plain)
	}
	w := x.awaitWorkload("admitted", set, (*workload).Admitted)
	if sets := w.Spec.PodSets; len(sets) != 2 || sets[0].Count != 1 || sets[1].Count != 6 {
		t.Errorf("the pod sets are %+v", sets)
	}
	x.await("the JobSet to be resumed with its flavors", set, func() bool { return !suspended() && injected() == 2 })

	child := x.submit("train-driver-0", func(j *batchv1.Job) {
		j.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, set.GroupVersionKind())}
	})
	if *child.Spec.Suspend || child.Labels[v1alpha1.QueueLabel] != "" {
		t.Errorf("the JobSet's Job was queued again: %+v", child)
	}

	x.patch(set, `{"spec":{"suspend":true}}`)
	x.report(set, "Suspended")
	x.await("the templates to be restored", set, func() bool { return injected() == 0 })
	if again := x.awaitWorkload("suspended", set, func(w *workload) bool { return !w.Reserving() }); again.Spec.SpecHash != w.Spec.SpecHash {
		t.Error("running has changed the spec's hash")
	}
	x.patch(set, `{"spec":{"suspend":false}}`)
	x.await("the JobSet to be resumed", set, func() bool { return !suspended() })
	x.report(set, "Completed")
	x.awaitWorkload("finished", set, func(w *workload) bool {
		return w.Status.Outcome != nil && w.Status.Outcome.Result == v1alpha1.ResultSucceeded
	})
}

// testConfiguredKind grants the right last.
func testConfiguredKind(x *tenant) {
	t, ctx := x.t, x.t.Context()
	fleettest.Must(t, x.env.Hub.InstallCRDs(ctx, controlplane.Training))
	x.install(x.clusterQueue(v1alpha1.RunOnWorkers, "0"), x.localQueue())
	const text = `{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: train}, spec: {tfReplicaSpecs: {Worker: {replicas: %s, template: POD}}}}`
	x.refused(x.user.Create(ctx, x.object(fmt.Sprintf(text, "many"))), `replicas is "many"`)

	job := x.object(fmt.Sprintf(text, "3"))
	fleettest.Must(t, x.user.Create(ctx, job))
	if by, _, _ := unstructured.NestedString(job.Object, "spec", "runPolicy", "managedBy"); by != "kueue.x-k8s.io/multikueue" {
		t.Errorf("managedBy is %q", by)
	}
	fleettest.Eventually(t, "each replica to say what it lacks", func(context.Context) error {
		for _, r := range x.env.Running() {
			if !strings.Contains(r.Log(), "the right to watch tfjobs.kubeflow.org") {
				return fmt.Errorf("%s does not", r.Name)
			}
		}
		return nil
	})
	fleettest.Must(t, x.env.Hub.ApplyDir(ctx, "testdata"))
	x.awaitWorkload("three workers", job, func(w *workload) bool {
		return queued(w) && len(w.Spec.PodSets) == 1 && w.Spec.PodSets[0].Name == "worker" && w.Spec.PodSets[0].Count == 3
	})
	x.refused(x.tryPatch(job, `{"spec":{"runPolicy":{"managedBy":"kubeflow.org/other"}}}`), "cannot be changed")
	x.report(job, "Failed")
	x.awaitWorkload("finished", job, func(w *workload) bool {
		return w.Status.Outcome != nil && w.Status.Outcome.Result == v1alpha1.ResultFailed
	})
}
