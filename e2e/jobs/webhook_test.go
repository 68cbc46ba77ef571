package jobs

import (
	"context"
	"errors"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func testWebhook(x *tenant) {
	t, ctx := x.t, x.t.Context()
	x.install(x.localQueue())
	foreign := x.submit("foreign", func(j *batchv1.Job) { j.Spec.ManagedBy = new("example.com/other") })
	x.wasWarned(`managed by "example.com/other"`)
	plain := x.submit("plain", func(j *batchv1.Job) { j.Labels = nil })
	job := x.submit("queued", func(j *batchv1.Job) { j.Labels[v1alpha1.QueueLabel] = "typo" })
	x.wasWarned(`LocalQueue "typo" does not exist`)
	if *foreign.Spec.ManagedBy != "example.com/other" || plain.Spec.ManagedBy != nil || ptr.Deref(job.Spec.ManagedBy, "") != v1alpha1.Dispatcher {
		t.Errorf("managedBy is %v, %v and %v", foreign.Spec.ManagedBy, plain.Spec.ManagedBy, job.Spec.ManagedBy)
	}
	// The namespace's Jobs arrive in order, so the earlier two have been seen by now.
	x.awaitWorkload("made", job, func(*workload) bool { return true })
	fleettest.Must(t, errors.Join(x.lacksWorkload(foreign)(ctx), x.lacksWorkload(plain)(ctx)))

	x.refused(x.tryPatch(plain, `{"metadata":{"labels":{"shardfleet.dev/queue":"main"}}}`), "cannot be added")
	x.refused(x.tryPatch(job, `{"metadata":{"labels":{"shardfleet.dev/queue":null}}}`), "cannot be removed")
	x.refused(x.tryPatch(job, `{"metadata":{"annotations":{"shardfleet.dev/lost-worker":"Retry"}}}`), "Wait or Requeue")
	x.refused(x.user.Create(ctx, x.job("bad", func(j *batchv1.Job) {
		j.Annotations = map[string]string{v1alpha1.ClusterSelectorAnnotation: "region in eu"}
	})), "must be a label selector")
	// The fleet's field manager earns a tenant nothing.
	x.refused(x.user.Patch(ctx, job, controlplane.MergePatch(`{"metadata":{"labels":null}}`),
		client.FieldOwner("shardfleet-namespace")), "cannot be removed")

	x.patch(job, `{"metadata":{"labels":{"shardfleet.dev/queue":"main"},"annotations":{
		"shardfleet.dev/cluster-selector":"region=eu","shardfleet.dev/lost-worker":"Requeue","shardfleet.dev/lost-worker-timeout":"1m"}}}`)
	x.awaitWorkload("moved, with the Job's choices", job, func(w *workload) bool {
		return w.Spec.LocalQueue == queueName && w.Spec.ClusterSelector == "region=eu" &&
			w.Spec.LostWorker.Policy == v1alpha1.LostWorkerRequeue && w.Spec.LostWorker.Timeout.Minutes() == 1
	})
}

func testKueueLabel(x *tenant) {
	x.install(x.clusterQueue(v1alpha1.RunOnHub, "1"), x.localQueue())
	forKueue := func(j *batchv1.Job) {
		j.Labels, j.Spec.Suspend = map[string]string{v1alpha1.KueueQueueLabel: queueName}, new(true)
	}
	before := x.submit("before", forKueue)
	x.adminPatch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: x.name}}, `{"metadata":{"labels":{"shardfleet.dev/accept-kueue-label":"true"}}}`)
	fleettest.Eventually(x.t, "the API server to see the namespace's label", func(ctx context.Context) error {
		job := x.job("probe", forKueue)
		if err := x.user.Create(ctx, job, client.DryRunAll); err != nil || job.Labels[v1alpha1.QueueLabel] == queueName {
			return err
		}
		return errors.New("Kueue's label is not copied")
	})

	job := x.submit("after", forKueue)
	x.awaitRunning(job, 1)
	// Applying the manifest again must not stop the Job.
	if x.patch(job, `{"spec":{"suspend":true}}`); *job.Spec.Suspend {
		x.t.Error("the manifest's suspend: true took effect")
	}
	// What Kueue already has stays Kueue's.
	if x.patch(before, `{"spec":{"suspend":false}}`); *before.Spec.Suspend || len(before.Labels) != 1 {
		x.t.Errorf("the earlier Job was changed: %v", before)
	}
	fleettest.Must(x.t, x.lacksWorkload(before)(x.t.Context()))

	old := x.submit("annotated", func(j *batchv1.Job) {
		j.Labels, j.Annotations, j.Spec.Suspend = nil, map[string]string{v1alpha1.KueueQueueLabel: queueName}, new(true)
	})
	x.awaitWorkload("queued by Kueue's old annotation", old, func(w *workload) bool { return queued(w) && !w.Spec.Suspended })
}

func testRights(x *tenant) {
	ctx := x.t.Context()
	x.install(x.localQueue())
	w := x.awaitWorkload("made", x.submit("job"), func(*workload) bool { return true })
	const refusal = "only Shardfleet may write this QueuedWorkload"
	x.refused(x.tryPatch(w, `{"spec":{"priority":1000}}`), refusal)
	x.refused(x.user.Delete(ctx, w), refusal)
	x.refused(x.user.Create(ctx, &workload{ObjectMeta: x.meta("forged"), Spec: w.Spec}), refusal)

	x.install(&rbacv1.RoleBinding{
		ObjectMeta: x.meta("viewer"),
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "viewer"}},
	})
	viewer := newTenant(x.t, x.env, "viewer").user
	fleettest.Eventually(x.t, "a viewer to see queues and Workloads", func(ctx context.Context) error {
		here := client.InNamespace(x.name)
		return errors.Join(viewer.List(ctx, &v1alpha1.LocalQueueList{}, here), viewer.List(ctx, &v1alpha1.QueuedWorkloadList{}, here))
	})
}
