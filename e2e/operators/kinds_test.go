package operators

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

// testElasticPyTorchJob scales the Job as its HorizontalPodAutoscaler would. Its workers ask for less than the
// init container that they are given.
func testElasticPyTorchJob(x *tenant) {
	job := x.submit(x.example(pyTorchJob.example, `{spec: {elasticPolicy: {minReplicas: 1, maxReplicas: 3}, pytorchReplicaSpecs: {Worker: {template: {spec: {
  containers: [{name: pytorch, image: none, resources: {requests: {cpu: 10m}}}]}}}}}}`))
	w := x.awaitStart(job)
	must(x.t, x.place.Client.SubResource("scale").Patch(x.t.Context(), job.DeepCopy(), controlplane.MergePatch(`{"spec":{"replicas":3}}`)))
	x.end(x.awaitPricedPods(w, "spot"), "*", controlplane.RunFor)
	if w = x.awaitEnd(job, v1alpha1.ResultSucceeded, pyTorchJob.succeeded); w.Status.Attempt != 1 {
		x.t.Errorf("scaling restarted it: %+v", w.Status)
	}
}

// testAutoscalingRayJob scales the cluster as its autoscaler would. Every container that KubeRay adds counts.
func testAutoscalingRayJob(x *tenant) {
	job := x.submit(x.example(rayJob.example, `{spec: {submissionMode: SidecarMode, submitterConfig: null, shutdownAfterJobFinishes: null, rayClusterSpec: {
  enableInTreeAutoscaling: true,
  workerGroupSpecs: [{groupName: hosts, replicas: 1, maxReplicas: 2, numOfHosts: 2, template: {spec: {containers: [{name: ray, image: none}]}}}]}}}`))
	w := x.awaitStart(job)
	clusters := &unstructured.UnstructuredList{}
	clusters.SetGroupVersionKind(job.GroupVersionKind().GroupVersion().WithKind("RayClusterList"))
	must(x.t, x.place.Client.List(x.t.Context(), clusters, client.InNamespace(x.name)))
	grow := client.RawPatch(types.JSONPatchType, []byte(`[{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 100}]`))
	must(x.t, x.place.Client.Patch(x.t.Context(), &clusters.Items[0], grow))
	x.awaitPricedPods(w, "spot")
	x.remove(job)
}

// testTrainJobWithMPI uses a runtime of Trainer's own, whose launcher is one of the nodes. The Job has a patch of its user's.
func testTrainJobWithMPI(x *tenant) {
	const spec = `{spec: {runtimeRef: {name: deepspeed-distributed}, trainer: {numNodes: 3}, runtimePatches: [{manager: example.com/user,
  trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {metadata: {labels: {own: label}}}}}}]}}}}]}}`
	job := x.submit(x.example(trainJob.example, spec))
	if pods := x.awaitPricedPods(x.awaitStart(job), "spot"); len(pods) != 3 || pods[2].Labels["own"] != "label" {
		x.t.Errorf("it has %d pods, and the last has the labels %v", len(pods), pods[len(pods)-1].Labels)
	}
	x.applyAgain(job, x.example(trainJob.example, spec))
	x.remove(job)
}

func testInvalidRayJob(x *tenant) {
	job := x.submit(x.example(rayJob.example, `{spec: {activeDeadlineSeconds: -1}}`))
	x.awaitEnd(job, v1alpha1.ResultFailed, "ValidationFailed")
	x.expectOutput("explain", job, "activeDeadlineSeconds must be a positive integer")
}

// testWorkersRuntime has the worker lack the runtime, then have a dearer one, and then the hub's.
func testWorkersRuntime(x *tenant) {
	worker := x.Workers[0]
	runtime := func(patches ...string) *object {
		return x.example("training-runtime", append(patches, `{kind: TrainingRuntime}`)...)
	}
	x.Create(x.Hub, runtime())
	var job *object
	x.eventually("the operator to see the runtime", func(ctx context.Context) error {
		job = x.example(trainJob.example, `{spec: {runtimeRef: {kind: TrainingRuntime}, trainer: {numNodes: null}}}`)
		return x.Hub.Client.Create(ctx, job)
	})
	declined := func(why string) {
		x.await(job, "to be declined as "+why, func(w *workload) bool { return strings.Contains(fmt.Sprint(w.Status.Refusals), why) })
	}
	declined("it lacks TrainingRuntime")
	x.Create(worker, runtime(`{spec: {mlPolicy: {numNodes: 5}}}`))
	declined("asks for other pods")
	x.Patch(worker, runtime(), `{"spec":{"mlPolicy":{"numNodes":1}}}`)
	if w := x.awaitStart(job); w.Status.FailedStarts > 0 {
		x.t.Errorf("waiting cost an attempt: %+v", w.Status)
	}
}

// testKueuesJobs has Jobs with the managedBy that the fleet and MultiKueue share.
func testKueuesJobs(x *tenant) {
	const managed = `{spec: {runPolicy: {managedBy: kueue.x-k8s.io/multikueue}}}`
	left := []*object{
		x.submit(x.example(pyTorchJob.example, managed, `{metadata: {name: kueues, labels: {shardfleet.dev/queue: null, kueue.x-k8s.io/queue-name: main}}}`)),
		x.submit(x.example(pyTorchJob.example, managed, `{metadata: {name: both, labels: {kueue.x-k8s.io/queue-name: main}}}`)),
	}
	x.awaitStart(x.submit(x.example(pyTorchJob.example, managed)))

	x.Patch(x.Hub, &corev1.Namespace{ObjectMeta: x.queue().ObjectMeta}, `{"metadata":{"labels":{%q:"true"}}}`, v1alpha1.AcceptKueueLabel)
	moved := x.example(pyTorchJob.example, managed, `{metadata: {name: moved, labels: {shardfleet.dev/queue: null, kueue.x-k8s.io/queue-name: main}}}`)
	x.eventually("Kueue's label to count", func(ctx context.Context) error {
		probe := moved.DeepCopy()
		if err := x.Hub.Client.Create(ctx, probe, client.DryRunAll); err != nil || probe.GetLabels()[v1alpha1.QueueLabel] != "" {
			return err
		}
		return fmt.Errorf("a new Job has the labels %v", probe.GetLabels())
	})
	x.awaitStart(x.submit(moved))

	for _, job := range left {
		now := job.DeepCopy()
		must(x.t, x.Hub.Client.Get(x.t.Context(), client.ObjectKeyFromObject(job), now))
		if w, err := x.workloadOf(x.t.Context(), job); w != nil || err != nil || now.GetResourceVersion() != job.GetResourceVersion() || now.GetAnnotations() != nil {
			x.t.Errorf("Kueue's Job was touched: it is %v, with the Workload %+v (%v)", now, w, err)
		}
	}
}

func testRefusals(x *tenant) {
	for want, job := range map[string]*object{
		"set maxReplicas":              x.example(rayJob.example, `{spec: {rayClusterSpec: {enableInTreeAutoscaling: true}}}`),
		"needs a cluster of its own":   x.example(rayJob.example, `{spec: {clusterSelector: {ray.io/cluster: shared}}}`),
		"does not exist on the hub":    x.example(trainJob.example, `{spec: {runtimeRef: {name: none}}}`),
		`two pod sets are named "work`: x.example(mpiJob.example, `{spec: {mpiReplicaSpecs: {worker: {template: {spec: {containers: [{name: a}]}}}}}}`),
	} {
		if err := x.Hub.Client.Create(x.t.Context(), job); err == nil || !strings.Contains(err.Error(), want) {
			x.t.Errorf("got %v, want a refusal that says %q", err, want)
		}
	}
}
