package dispatch

import (
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

// expectAsLocal compares a finished hub Job's status with the one that the worker's own controller wrote.
func (f *fixture) expectAsLocal(job *batchv1.Job, worker *controlplane.Cluster) {
	f.t.Helper()
	diff := cmp.Diff(f.copyOn(worker, job).Status, job.Status,
		cmpopts.IgnoreFields(batchv1.JobStatus{}, "UncountedTerminatedPods"),
		cmpopts.IgnoreFields(batchv1.JobCondition{}, "LastProbeTime"),
		cmpopts.IgnoreSliceElements(func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobSuspended }))
	if diff != "" || is(job, batchv1.JobSuspended) {
		f.t.Errorf("the hub shows %s, which differs from the worker:\n%s", dump(job.Status), diff)
	}
}

func testSuccess(f *fixture) {
	toleration := corev1.Toleration{Key: "example.com/spot", Operator: corev1.TolerationOpExists}
	f.tenant(func(q *v1alpha1.ClusterQueueSpec) {
		q.Flavors[0].NodeLabels = map[string]string{corev1.LabelHostname: f.Workers[0].Name + "-node-1"}
		q.Flavors[0].Tolerations = []corev1.Toleration{toleration}
	})
	job := f.submit("train", on(f.Workers[0]), annotated("argocd.argoproj.io/tracking-id", "app"), annotated("example.com/note", "kept"),
		func(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = new(int32(3600)) })
	worker, workerCopy := f.awaitRunning(job, 1)

	pod := f.awaitPod(worker, workerCopy, corev1.PodRunning)
	if len(pod.Spec.NodeSelector) != 1 || pod.Spec.Tolerations[0] != toleration {
		f.t.Errorf("the pod lacks its flavor: %s", dump(pod.Spec))
	}
	if workerCopy.Spec.ManagedBy != nil || workerCopy.Spec.TTLSecondsAfterFinished != nil || workerCopy.Labels[v1alpha1.QueueLabel] != "" ||
		workerCopy.Annotations["argocd.argoproj.io/tracking-id"] != "" || workerCopy.Annotations["example.com/note"] != "kept" ||
		workerCopy.Labels[v1alpha1.AttemptLabel] != "1" || workerCopy.Labels[v1alpha1.RemoteClusterUIDLabel] != string(f.awaitActive(worker, true).UID) {
		f.t.Errorf("the copy is %s", dump(workerCopy))
	}
	f.awaitReserving(1)

	f.endPod(worker, workerCopy, corev1.PodSucceeded)
	if job = f.awaitCondition(job, batchv1.JobComplete, ""); job.Status.Succeeded != 1 || job.Annotations[v1alpha1.WorkerAnnotation] != worker.Name {
		f.t.Errorf("the Job is %s", dump(job))
	}
	f.awaitReserving(0)
	f.expectKept(worker, pod)
	f.editQueue(`{"retention":{"succeeded":"0s"}}`)
	f.awaitGone(worker, workerCopy)
	f.awaitGone(worker, pod)
	f.awaitRest(job, 1)

	var pods corev1.PodList
	must(f.t, f.Hub.Client.List(f.t.Context(), &pods, client.InNamespace(f.name)))
	if len(pods.Items) > 0 {
		f.t.Error("the hub ran the Job too")
	}
}

func testIndexed(f *fixture) {
	f.tenant()
	job := f.submit("indexed", func(job *batchv1.Job) {
		job.Spec.CompletionMode = new(batchv1.IndexedCompletion)
		job.Spec.Completions, job.Spec.Parallelism, job.Spec.BackoffLimitPerIndex = new(int32(3)), new(int32(3)), new(int32(0))
	})
	worker, workerCopy := f.awaitRunning(job, 1)
	first := f.endPod(worker, workerCopy, corev1.PodSucceeded).Annotations[batchv1.JobCompletionIndexAnnotation]
	await(f, f.Hub, job, "to show its first index", func(job *batchv1.Job) bool { return job.Status.CompletedIndexes == first && job.Status.Active == 2 })
	failed := f.endPod(worker, workerCopy, corev1.PodFailed).Annotations[batchv1.JobCompletionIndexAnnotation]
	f.endPod(worker, workerCopy, corev1.PodSucceeded)

	job = f.awaitCondition(job, batchv1.JobFailed, batchv1.JobReasonFailedIndexes)
	if ptr.Deref(job.Status.FailedIndexes, "") != failed || job.Status.Succeeded != 2 {
		f.t.Errorf("index %s failed, and the hub shows %s", failed, dump(job.Status))
	}
	f.expectAsLocal(job, worker)
}

func testFailure(f *fixture) {
	f.tenant()
	job := f.submit("failing", func(job *batchv1.Job) { job.Spec.BackoffLimit = new(int32(0)) })
	worker, workerCopy := f.awaitRunning(job, 1)
	pod := f.endPod(worker, workerCopy, corev1.PodFailed)
	f.expectAsLocal(f.awaitCondition(job, batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded), worker)

	f.awaitReserving(0)
	f.expectKept(worker, workerCopy)
	f.editQueue(`{"retention":{"failed":"5s"}}`)
	f.awaitGone(worker, workerCopy)
	f.awaitGone(worker, pod)
	f.awaitRest(job, 1)
}

func testDeadline(f *fixture) {
	f.tenant()
	job := f.submit("late", on(f.Workers[1]), func(job *batchv1.Job) { job.Spec.ActiveDeadlineSeconds = new(int64(1)) })
	f.expectAsLocal(f.awaitCondition(job, batchv1.JobFailed, batchv1.JobReasonDeadlineExceeded), f.Workers[1])
}

func testTTL(f *fixture) {
	f.tenant()
	worker := f.Workers[1]
	job := f.submit("short-lived", on(worker), brief)
	f.expectAsLocal(f.awaitCondition(job, batchv1.JobComplete, ""), worker)
	workerCopy := f.copyOn(worker, job)
	f.Patch(f.Hub, job, `{"spec":{"ttlSecondsAfterFinished":0}}`)
	f.awaitGone(f.Hub, job)
	f.awaitGone(worker, workerCopy)
}

func testSecondAttempt(f *fixture) {
	f.tenant()
	job := f.submit("twice", func(job *batchv1.Job) { job.Spec.Completions, job.Spec.Parallelism = new(int32(3)), new(int32(3)) })
	worker, workerCopy := f.awaitRunning(job, 1)
	f.endPod(worker, workerCopy, corev1.PodSucceeded)
	f.endPod(worker, workerCopy, corev1.PodFailed)
	first := await(f, f.Hub, job, "to count two pods", func(job *batchv1.Job) bool { return job.Status.Succeeded == 1 && job.Status.Failed == 1 })

	f.editQueue(`{"stopPolicy":"HoldAndDrain"}`)
	f.awaitEvent(job, "TakenBack", v1alpha1.EvictionQueueStopped)
	if waiting := f.awaitCondition(job, batchv1.JobSuspended, "Queued"); waiting.Status.Active != 0 || waiting.Annotations[v1alpha1.WorkerAnnotation] != "" {
		f.t.Errorf("the waiting Job is %s", dump(waiting))
	}
	f.editQueue(`{"stopPolicy":"None"}`)

	worker, workerCopy = f.awaitRunning(job, 2)
	for range 2 {
		f.endPod(worker, workerCopy, corev1.PodSucceeded)
	}
	if last := f.awaitCondition(job, batchv1.JobComplete, "").Status; last.Succeeded != 3 || last.Failed != 1 || !last.StartTime.Equal(first.Status.StartTime) {
		f.t.Errorf("the status went from %s to %s", dump(first.Status), dump(last))
	}
	f.awaitRest(job, 2)
}

func testUserChanges(f *fixture) {
	f.tenant()
	job := f.submit("changing", func(job *batchv1.Job) { job.Spec.Suspend, job.Spec.Completions = new(true), new(int32(8)) })
	f.awaitCondition(job, batchv1.JobSuspended, "JobSuspended")
	f.Patch(f.Hub, job, `{"spec":{"suspend":false}}`)
	worker, workerCopy := f.awaitRunning(job, 1)

	// Quota is held until the copy has gone.
	pod := f.awaitPod(worker, workerCopy, corev1.PodRunning)
	f.holdDeletion(worker, workerCopy)
	f.Patch(f.Hub, job, `{"spec":{"suspend":true}}`)
	leaving := await(f, worker, workerCopy, "to be taken back", func(c *batchv1.Job) bool { return c.DeletionTimestamp != nil })
	if leaving.Generation == workerCopy.Generation {
		f.t.Error("taking a copy back left its generation, so a late start could still succeed")
	}
	f.awaitGone(worker, pod)
	f.expectKept(worker, leaving)
	f.awaitWorkload(job, "to keep its room", (*v1alpha1.QueuedWorkload).Reserving)
	f.Patch(worker, leaving, `{"metadata":{"finalizers":null}}`)
	if status := f.awaitCondition(job, batchv1.JobSuspended, "JobSuspended").Status; status.Active != 0 || status.StartTime != nil {
		f.t.Errorf("the suspended Job shows %s", dump(status))
	}
	f.awaitReserving(0)

	f.Patch(f.Hub, job, `{"spec":{"suspend":false}}`)
	worker, workerCopy = f.awaitRunning(job, 2)

	// Five pods do not fit, and do not run.
	f.Patch(f.Hub, job, `{"spec":{"suspend":true}}`)
	f.awaitGone(worker, workerCopy)
	f.awaitCondition(job, batchv1.JobSuspended, "JobSuspended")
	f.Patch(f.Hub, job, `{"spec":{"parallelism":5,"suspend":false}}`)
	f.awaitWorkload(job, "to wait at its new price", func(w *v1alpha1.QueuedWorkload) bool { return w.Pending() && w.Spec.PodSets[0].Count == 5 })
	f.Patch(f.Hub, job, `{"spec":{"parallelism":2}}`)
	w := f.awaitWorkload(job, "to run two pods", func(w *v1alpha1.QueuedWorkload) bool { return w.Admitted() && w.Status.Assignment.Started })
	worker, workerCopy = f.awaitRunning(job, w.Status.Attempt)
	if *workerCopy.Spec.Parallelism != 2 {
		f.t.Errorf("the copy has parallelism %d", *workerCopy.Spec.Parallelism)
	}

	pod = f.awaitPod(worker, workerCopy, corev1.PodRunning)
	f.remove(f.Hub, job)
	f.awaitGone(worker, workerCopy)
	f.awaitGone(worker, pod)
	f.awaitGone(f.Hub, w)
	f.awaitReserving(0)
}

func testSameName(f *fixture) {
	f.tenant()
	worker := f.Workers[1]
	first := f.submit("again", on(worker), brief)
	f.awaitCondition(first, batchv1.JobComplete, "")
	oldCopy := f.copyOn(worker, first)
	f.holdDeletion(worker, oldCopy)
	f.remove(f.Hub, first)

	second := f.submit("again", on(worker))
	f.awaitWorkload(second, "to be admitted", (*v1alpha1.QueuedWorkload).Admitted)
	f.expectKept(worker, await(f, worker, oldCopy, "to be deleted", func(c *batchv1.Job) bool { return c.DeletionTimestamp != nil }))
	f.Patch(worker, oldCopy, `{"metadata":{"finalizers":null}}`)

	f.awaitRunning(second, 1)
	if now := await(f, f.Hub, second, "to exist", func(*batchv1.Job) bool { return true }); now.Status.Succeeded != 0 || is(now, batchv1.JobComplete) {
		f.t.Errorf("the new Job shows the old copy's status: %s", dump(now.Status))
	}
}

// holdDeletion makes a copy slow to go, as a pod with a long grace period would.
func (f *fixture) holdDeletion(worker *controlplane.Cluster, workerCopy *batchv1.Job) {
	f.t.Helper()
	f.Patch(worker, workerCopy, `{"metadata":{"finalizers":["example.com/hold"]}}`)
}
