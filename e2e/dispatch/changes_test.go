package dispatch

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func indexed(parallelism, completions int32) option {
	return func(job *batchv1.Job) {
		job.Spec.CompletionMode, job.Spec.Parallelism, job.Spec.Completions = new(batchv1.IndexedCompletion), &parallelism, &completions
	}
}

func lingering(job *batchv1.Job) {
	metav1.SetMetaDataAnnotation(&job.Spec.Template.ObjectMeta, controlplane.LingerFor, "1h")
}

func (f *fixture) podsOn(ctx context.Context, worker *controlplane.Cluster, opts ...client.ListOption) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := worker.Client.List(ctx, &pods, append(opts, client.InNamespace(f.name))...)
	return pods.Items, err
}

// finishIndexes has the pods of a copy's first indexes succeed, and waits for the hub to show that.
func (f *fixture) finishIndexes(job *batchv1.Job, worker *controlplane.Cluster, indexes ...string) {
	f.t.Helper()
	pods, err := f.podsOn(f.t.Context(), worker)
	must(f.t, err)
	for _, pod := range pods {
		if slices.Contains(indexes, pod.Annotations[batchv1.JobCompletionIndexAnnotation]) {
			f.Patch(worker, &pod, `{"metadata":{"annotations":{%q:"1ms"}}}`, runFor)
		}
	}
	await(f, f.Hub, job, "to show its finished indexes", func(job *batchv1.Job) bool { return int(job.Status.Succeeded) == len(indexes) })
}

func (f *fixture) awaitReady(job *batchv1.Job, pods int32) *batchv1.Job {
	f.t.Helper()
	return await(f, f.Hub, job, fmt.Sprintf("to have %d ready pods", pods), func(job *batchv1.Job) bool {
		return ptr.Deref(job.Status.Ready, 0) == pods && job.Status.Active == pods
	})
}

func (f *fixture) awaitHeldCPUs(cpus int64) {
	f.t.Helper()
	await(f, f.Hub, clusterQueue(f.name, "0"), fmt.Sprintf("to hold %d CPUs", cpus), func(q *v1alpha1.ClusterQueue) bool {
		return len(q.Status.FlavorsReservation) == 1 && q.Status.FlavorsReservation[0].Resources.Cpu().Value() == cpus
	})
}

// expectHolding fails unless a Job's room stays held for so many pods.
func (f *fixture) expectHolding(job client.Object, pods int32) {
	f.t.Helper()
	w := f.awaitWorkload(job, "to exist", func(*v1alpha1.QueuedWorkload) bool { return true })
	fleettest.Consistently(f.t, aWhile, fmt.Sprintf("room for %d pods to be held", pods), func(ctx context.Context) error {
		now := &v1alpha1.QueuedWorkload{}
		if err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(w), now); err != nil || now.Reserving() && now.HeldPodSets()[0].Count == pods {
			return err
		}
		return fmt.Errorf("its status is %s", dump(now.Status))
	})
}

func (f *fixture) releaseLingering(worker *controlplane.Cluster) {
	f.t.Helper()
	pods, err := f.podsOn(f.t.Context(), worker)
	must(f.t, err)
	for _, pod := range pods {
		must(f.t, client.IgnoreNotFound(worker.Client.Patch(f.t.Context(), &pod, controlplane.MergePatch(`{"metadata":{"annotations":{%q:null}}}`, controlplane.LingerFor))))
	}
}

func testEditsReachTheCopy(f *fixture) {
	f.tenant()
	job := f.submit("wide", indexed(3, 6), lingering, annotated("example.com/old", "x"), func(job *batchv1.Job) { job.Spec.ActiveDeadlineSeconds = new(int64(3600)) })
	worker, workerCopy := f.awaitRunning(job, 1)
	f.Patch(worker, workerCopy, `{"metadata":{"labels":{"example.com/theirs":"x"}}}`)
	f.finishIndexes(job, worker, "0", "1")
	f.awaitReady(job, 3)

	f.Patch(f.Hub, job, `{"metadata":{"labels":{"example.com/new":"x"},"annotations":{"example.com/old":null}},
		"spec":{"parallelism":2,"backoffLimit":9,"activeDeadlineSeconds":null}}`)
	await(f, worker, job, "to have the edit", func(c *batchv1.Job) bool {
		return c.UID == workerCopy.UID && *c.Spec.Parallelism == 2 && *c.Spec.BackoffLimit == 9 && c.Spec.ActiveDeadlineSeconds == nil &&
			c.Labels["example.com/new"] == "x" && c.Labels["example.com/theirs"] == "x" && c.Annotations["example.com/old"] == ""
	})
	if shown := f.awaitReady(job, 2).Status.CompletedIndexes; shown != "0,1" {
		f.t.Errorf("after the edit, the finished indexes are %q", shown)
	}
	f.expectHolding(job, 3)
	f.releaseLingering(worker)
	f.awaitHeldCPUs(2)

	grow := controlplane.MergePatch(`{"spec":{"parallelism":3}}`)
	if err := f.Hub.Client.Patch(f.t.Context(), job.DeepCopy(), grow); err == nil {
		f.t.Error("a running Job got more pods")
	}
	// An edit that gets past the webhook is not passed on, and restarts nothing either.
	workerCopy = f.copyOn(worker, job)
	must(f.t, f.Hub.Client.Patch(f.t.Context(), job, grow, client.FieldOwner("shardfleet-test")))
	f.awaitEvent(job, "EditNotApplied", "no room for more pods")
	f.expectKept(worker, workerCopy)
	f.expectHolding(job, 2)
}

func testFinishedIndexes(f *fixture) {
	f.tenant()
	quota := &v1alpha1.ClusterQuota{ObjectMeta: metav1.ObjectMeta{Name: f.name}}
	quota.Spec.Selector.Labels = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: f.name}}
	quota.Spec.Hard = map[corev1.ResourceName]resource.Quantity{corev1.ResourceRequestsCPU: resource.MustParse("4")}
	f.Create(f.Hub, quota)
	await(f, f.Hub, quota, "to be enforced", func(q *v1alpha1.ClusterQuota) bool {
		return meta.IsStatusConditionTrue(q.Status.Conditions, "Enforced")
	})

	wide := f.submit("wide", indexed(4, 4))
	worker, _ := f.awaitRunning(wide, 1)
	next := f.submit("next", indexed(2, 2))
	f.awaitCondition(next, batchv1.JobSuspended, "Queued")
	f.finishIndexes(wide, worker, "0", "1")
	f.awaitReady(next, 2)
	f.expectHolding(wide, 2)
	if c := condition(f.awaitReady(next, 2), batchv1.JobSuspended); c.Type != "" {
		f.t.Errorf("a Job that has waited keeps %s, which Argo CD reads as its end", dump(c))
	}
}

func testProgressIsKept(f *fixture) {
	f.tenant()
	job := f.submit("long", indexed(2, 4), on(f.Workers[0]))
	first, _ := f.awaitRunning(job, 1)
	f.finishIndexes(job, first, "0", "1")
	f.Patch(f.Hub, job, `{"metadata":{"annotations":{%q:"%s=%s"}},"spec":{"suspend":true}}`, v1alpha1.ClusterSelectorAnnotation, nameLabel, f.Workers[1].Name)
	if shown := f.awaitCondition(job, batchv1.JobSuspended, "JobSuspended").Status.CompletedIndexes; shown != "0,1" {
		f.t.Errorf("the suspended Job shows the finished indexes %q", shown)
	}
	f.Patch(f.Hub, job, `{"spec":{"suspend":false}}`)
	second, workerCopy := f.awaitRunning(job, 2)
	f.endPod(second, workerCopy, corev1.PodSucceeded)
	f.endPod(second, workerCopy, corev1.PodSucceeded)
	end := f.awaitCondition(job, batchv1.JobComplete, "").Status
	pods, err := f.podsOn(f.t.Context(), second)
	must(f.t, err)
	if second == first || len(pods) != 2 || end.CompletedIndexes != "0-3" {
		f.t.Errorf("on %s, %d more pods ran, and finished %q", second.Name, len(pods), end.CompletedIndexes)
	}
}

// A new default changes the hashes that were stored, and not the Job's generation.
func testNewDefault(f *fixture) {
	f.tenant()
	job := f.submit("old")
	worker, workerCopy := f.awaitRunning(job, 1)
	f.Patch(worker, workerCopy, `{"metadata":{"annotations":{%q:"before",%q:"before"}}}`, v1alpha1.WorkHashAnnotation, v1alpha1.TemplatesHashAnnotation)
	f.Patch(f.Hub, f.awaitWorkload(job, "to run", (*v1alpha1.QueuedWorkload).Admitted), `{"spec":{"specHash":"before"}}`)
	f.expectKept(worker, workerCopy)
	await(f, worker, job, "to have the new hashes", func(c *batchv1.Job) bool { return c.Annotations[v1alpha1.TemplatesHashAnnotation] != "before" })

	f.Patch(f.Hub, job, `{"spec":{"backoffLimit":1}}`)
	await(f, worker, job, "to have a later edit", func(c *batchv1.Job) bool { return c.UID == workerCopy.UID && *c.Spec.BackoffLimit == 1 })
}

func testCopyChangedOnWorker(f *fixture) {
	f.tenant()
	job := f.submit("meddled", indexed(2, 4))
	worker, workerCopy := f.awaitRunning(job, 1)
	f.finishIndexes(job, worker, "0")
	for _, change := range []string{
		`{"spec":{"suspend":true}}`, `{"spec":{"parallelism":0}}`, `{"spec":{"parallelism":3}}`,
		`{"metadata":{"labels":{"shardfleet.dev/origin":null}}}`, `{"metadata":{"labels":{"shardfleet.dev/attempt":"0"}}}`,
		`{"metadata":{"annotations":{"shardfleet.dev/workload":null}}}`,
	} {
		f.Patch(worker, workerCopy.DeepCopy(), "%s", change)
		await(f, worker, job, "to be restored after "+change, func(c *batchv1.Job) bool {
			return c.UID == workerCopy.UID && !*c.Spec.Suspend && *c.Spec.Parallelism == 2 && c.Status.Active == 2 &&
				dump(c.Labels) == dump(workerCopy.Labels) && dump(c.Annotations) == dump(workerCopy.Annotations)
		})
	}
	f.awaitEvent(job, "CopyChanged", "suspended")
	f.awaitEvent(job, "CopyChanged", "number of pods")
	f.awaitRunning(job, 1)
	if shown := f.awaitReady(job, 2).Status.CompletedIndexes; shown != "0" {
		f.t.Errorf("the finished indexes are %q", shown)
	}

	// The API's default leaves a deleted Job's pods running.
	must(f.t, worker.Client.Delete(f.t.Context(), workerCopy, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	f.awaitEvent(job, "PodsRemain")
	f.expectHolding(job, 2)
	f.remove(f.Hub, job)
	f.awaitReserving(0)
	if running, err := f.podsOn(f.t.Context(), worker, client.MatchingFields{"status.phase": string(corev1.PodRunning)}); err != nil || len(running) > 0 {
		f.t.Errorf("the room is free, and %d pods run (%v)", len(running), err)
	}
}
