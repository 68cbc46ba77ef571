package jobs

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

func withLabel(key, value string) func(*batchv1.Job) {
	return func(j *batchv1.Job) { metav1.SetMetaDataLabel(&j.ObjectMeta, key, value) }
}

func withAnnotation(key, value string) func(*batchv1.Job) {
	return func(j *batchv1.Job) { metav1.SetMetaDataAnnotation(&j.ObjectMeta, key, value) }
}

func unlabelled(j *batchv1.Job) { j.Labels = nil }

func testRunTimeOnHub(x *tenant) {
	t, ctx := x.t, x.t.Context()
	cluster := x.clusterQueue(v1alpha1.RunOnHub, "1")
	cluster.Spec.MaxRunTime = &metav1.Duration{Duration: 10 * time.Second}
	x.install(cluster, x.localQueue())
	x.refused(x.user.Create(ctx, x.job("days", withAnnotation(v1alpha1.MaxRunTimeAnnotation, "2d"))), "such as 90m or 72h")
	x.refused(x.user.Create(ctx, x.job("rack", func(j *batchv1.Job) {
		j.Spec.Template.Annotations = map[string]string{v1alpha1.RequiredTopologyAnnotation: "example.com/rack"}
	})), "a queue that runs on the hub chooses no nodes")

	job := x.submit("long", withAnnotation(v1alpha1.MaxRunTimeAnnotation, "1h"))
	x.await("the Job to be started", job, func() bool { return !*job.Spec.Suspend })
	x.adminPatch(cluster, `{"spec":{"maxRunTime":null}}`)
	x.patch(job, `{"spec":{"activeDeadlineSeconds":7200}}`)
	x.wasWarned("keeps the maximum run time")

	x.await("the Job to fail", job, func() bool { return condition(job, batchv1.JobFailed) != nil })
	w := x.awaitWorkload("finished", job, func(w *workload) bool { return w.Status.Outcome != nil })
	if reason := condition(job, batchv1.JobFailed).Reason; reason != v1alpha1.ReasonDeadlineExceeded || w.Status.Outcome.Reason != reason || w.Status.FailedStarts > 0 {
		t.Errorf("the Job failed for %s, and its Workload has %+v", reason, w.Status)
	}
	var pods corev1.PodList
	fleettest.Must(t, x.admin.List(ctx, &pods, client.InNamespace(x.name), client.MatchingFields{"status.phase": string(corev1.PodRunning)}))
	if ran := w.Status.Outcome.Time.Sub(job.CreationTimestamp.Time); len(pods.Items) > 0 || ran < 10*time.Second {
		t.Errorf("it ended after %s, and %d pods still run", ran, len(pods.Items))
	}
}

func testPriorities(x *tenant) {
	cluster := x.clusterQueue(v1alpha1.RunOnHub, "1")
	cluster.Spec.Priorities = []v1alpha1.Priority{
		{Name: "high", Value: 100},
		{Name: "urgent", Value: 1000, NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "production"}}},
	}
	x.install(cluster, x.localQueue())
	priority := func(want int32) func(*workload) bool {
		return func(w *workload) bool { return queued(w) && w.Spec.Priority == want }
	}
	running := x.submit("running")
	x.awaitRunning(running, 1)

	first := x.submit("a-first", func(j *batchv1.Job) { j.Spec.Template.Spec.PriorityClassName = "system-cluster-critical" })
	second := x.submit("b-second", withLabel(v1alpha1.PriorityLabel, "urgent"))
	kueues := x.submit("c-kueues", withLabel(v1alpha1.KueuePriorityLabel, "high"))
	x.awaitWorkload("ahead of nobody by its PriorityClass", first, priority(0))
	x.awaitWorkload("deaf to Kueue's label", kueues, priority(0))
	x.awaitEvent(second, events.ReasonNoPriority, "reserves for other namespaces")

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: x.name}}
	x.adminPatch(namespace, fmt.Sprintf(`{"metadata":{"labels":{"tier":"production",%q:"true"}}}`, v1alpha1.AcceptKueueLabel))
	x.awaitWorkload("urgent", second, priority(1000))
	x.awaitWorkload("high by Kueue's label", kueues, priority(100))

	relabel := fmt.Sprintf(`{"metadata":{"labels":{%q:"high"}}}`, v1alpha1.PriorityLabel)
	x.patch(running, relabel)
	x.patch(first, relabel)
	if w := x.awaitWorkload("high", first, priority(100)); !w.Spec.Created.Equal(&first.CreationTimestamp) {
		x.t.Errorf("its age now counts from %s", w.Spec.Created)
	}
	x.awaitWorkload("undisturbed", running, func(w *workload) bool { return w.Status.Attempt == 1 && w.Status.Phase == v1alpha1.WorkloadRunning })
	x.patch(running, `{"spec":{"suspend":true}}`)
	x.awaitRunning(second, 1)
}

func (x *tenant) defaultQueue(name string) *v1alpha1.LocalQueue {
	queue := x.localQueue()
	queue.Name, queue.Spec.Default = name, true
	return queue
}

// awaitDefault waits until a new Job would go to that LocalQueue, or to none.
func (x *tenant) awaitDefault(want string) {
	x.t.Helper()
	fleettest.Eventually(x.t, fmt.Sprintf("the default queue to be %q", want), func(ctx context.Context) error {
		job := x.job("probe", unlabelled)
		if err := x.user.Create(ctx, job, client.DryRunAll); err != nil || job.Labels[v1alpha1.QueueLabel] == want {
			return err
		}
		return fmt.Errorf("a Job gets the labels %v", job.Labels)
	})
}

func testDefaultQueue(x *tenant) {
	older := x.submit("older", unlabelled)
	oldest := x.defaultQueue("a")
	x.install(x.clusterQueue(v1alpha1.RunOnHub, "4"), oldest)
	x.awaitDefault("a")
	x.awaitWorkload("running", x.submit("taken", unlabelled), func(w *workload) bool { return w.Spec.LocalQueue == "a" && w.Status.Phase == v1alpha1.WorkloadRunning })
	x.patch(older, `{"spec":{"parallelism":2}}`)
	fleettest.Must(x.t, x.lacksWorkload(older)(x.t.Context()))

	ownedBy := func(apiVersion, kind string) func(*batchv1.Job) {
		return func(j *batchv1.Job) {
			j.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "parent", UID: "1", Controller: new(true)}}
		}
	}
	for name, c := range map[string]struct {
		edit func(*batchv1.Job)
		want string
	}{
		"a CronJob's":               {ownedBy("batch/v1", "CronJob"), "a"},
		"one that names a queue":    {withLabel(v1alpha1.QueueLabel, "other"), "other"},
		"a JobSet's":                {ownedBy("jobset.x-k8s.io/v1alpha2", "JobSet"), ""},
		"a RayJob's":                {ownedBy("ray.io/v1", "RayJob"), ""},
		"Kueue's":                   {withLabel(v1alpha1.KueueQueueLabel, "default"), ""},
		"Kueue's, by an annotation": {withAnnotation(v1alpha1.KueueQueueLabel, "default"), ""},
		"another hub's copy":        {withLabel(v1alpha1.OriginLabel, "elsewhere"), ""},
		"another controller's":      {func(j *batchv1.Job) { j.Spec.ManagedBy = new("example.com/other") }, ""},
	} {
		job := x.job("probe", unlabelled, c.edit)
		fleettest.Must(x.t, x.user.Create(x.t.Context(), job, client.DryRunAll))
		if got := job.Labels[v1alpha1.QueueLabel]; got != c.want || *job.Spec.Suspend != (c.want == "a") && c.want != "other" {
			x.t.Errorf("%s goes to the queue %q, want %q; suspended: %t", name, got, c.want, *job.Spec.Suspend)
		}
	}

	newest := x.defaultQueue("b")
	fleettest.Must(x.t, x.user.Create(x.t.Context(), newest))
	x.wasWarned(`LocalQueue "a" is a default too`)
	x.awaitDefault("a")
	x.patch(oldest, `{"spec":{"default":false}}`)
	x.awaitDefault("b")

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: x.name}}
	x.adminPatch(namespace, fmt.Sprintf(`{"metadata":{"labels":{%q:null}}}`, v1alpha1.DefaultQueueLabel))
	x.await("the label to come back", namespace, func() bool { return namespace.Labels[v1alpha1.DefaultQueueLabel] == "true" })
	fleettest.Must(x.t, x.user.Delete(x.t.Context(), newest))
	x.awaitDefault("")
	x.await("the label to go", namespace, func() bool { return namespace.Labels[v1alpha1.DefaultQueueLabel] == "" })
}
