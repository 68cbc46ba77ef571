package dispatch

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

const pyTorchJob = `
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: train, labels: {shardfleet.dev/queue: main}}
spec:
  runPolicy: {ttlSecondsAfterFinished: 3600}
  pytorchReplicaSpecs:
    Master: &rank
      replicas: 1
      restartPolicy: Never
      template: {spec: {containers: [{name: pytorch, image: none, resources: {requests: {cpu: "1"}}}]}}
    Worker: *rank
`

func (f *fixture) submitObject(manifest string, options ...func(*object)) *object {
	f.t.Helper()
	obj := &object{}
	must(f.t, yaml.Unmarshal([]byte(manifest), obj))
	obj.SetNamespace(f.name)
	for _, apply := range options {
		apply(obj)
	}
	f.Create(f.Hub, obj)
	return obj
}

func (f *fixture) awaitPhase(worker *controlplane.Cluster, name string, phase corev1.PodPhase) *corev1.Pod {
	f.t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: name}}
	return await(f, worker, pod, "to be "+string(phase), func(pod *corev1.Pod) bool { return pod.Status.Phase == phase })
}

func testFailedRanks(f *fixture) {
	f.tenant()
	worker := f.Workers[0]
	job := f.submitObject(pyTorchJob)
	master := f.awaitPhase(worker, "train-master-0", corev1.PodRunning)
	f.Patch(worker, f.awaitPhase(worker, "train-worker-0", corev1.PodRunning), `{"metadata":{"annotations":{%q:"1ms"}}}`, controlplane.FailAfter)

	f.awaitWorkload(job, "to fail", func(w *v1alpha1.QueuedWorkload) bool {
		return w.Status.Outcome != nil && w.Status.Outcome.Result == v1alpha1.ResultFailed
	})
	// The other rank had stopped by then, and is still there with its logs.
	if master = await(f, worker, master, "to exist", func(*corev1.Pod) bool { return true }); master.Status.Phase != corev1.PodFailed {
		f.t.Errorf("the room is free, and the master is %s", master.Status.Phase)
	}
	f.Patch(f.Hub, job, `{"spec":{"runPolicy":{"ttlSecondsAfterFinished":1}}}`)
	f.awaitGone(f.Hub, job)
	f.awaitGone(worker, master)
}

// testDisabledKind starts with the kind enabled, and ends with a replica that lacks it.
func testDisabledKind(f *fixture) {
	f.tenant(func(q *v1alpha1.ClusterQueueSpec) { q.Flavors = clusterQueue(f.name, "2").Spec.Flavors })
	worker := f.Workers[0]
	job := f.submitObject(pyTorchJob)
	f.awaitWorkload(job, "to start", func(w *v1alpha1.QueuedWorkload) bool { return w.Admitted() && w.Status.Assignment.Started })
	waiting := f.submitObject(pyTorchJob, func(obj *object) { obj.SetName("waiting") })
	f.awaitEvent(waiting, "WaitingForRoom")

	f.replaceReplica(func() {}, "--enable-pytorchjob=false")
	f.awaitEvent(job, "KindDisabled")
	f.awaitWorkload(waiting, "to leave its queue", func(w *v1alpha1.QueuedWorkload) bool {
		return w.Spec.Obstacle != nil && w.Spec.Obstacle.Reason == "KindDisabled"
	})
	f.expectHolding(job, 1)
	for _, name := range []string{"train-worker-0", "train-master-0"} {
		f.Patch(worker, f.awaitPhase(worker, name, corev1.PodRunning), `{"metadata":{"annotations":{%q:"1ms"}}}`, runFor)
	}
	f.awaitRunning(f.submit("next", indexed(2, 2)), 1)

	workerCopy := await(f, worker, job, "to be kept", func(*object) bool { return true })
	w := f.awaitWorkload(job, "to be kept", (*v1alpha1.QueuedWorkload).Reserving)
	f.remove(f.Hub, job)
	f.awaitGone(worker, workerCopy)
	f.awaitGone(f.Hub, w)
}
