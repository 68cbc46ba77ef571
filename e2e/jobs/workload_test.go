package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podresource "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

var background = client.PropagationPolicy(metav1.DeletePropagationBackground)

// testCost holds a Workload's price against the pod that the API server makes of the same template.
func testCost(x *tenant) {
	memory := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(amount)}
	}
	x.install(x.localQueue(),
		&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "sandbox"}, Handler: "sandbox", Overhead: &nodev1.Overhead{PodFixed: cpu("250m")}})
	specs := map[string]func(*corev1.PodSpec){
		"plain": func(*corev1.PodSpec) {},
		"limits": func(s *corev1.PodSpec) {
			s.Containers[0].Resources = corev1.ResourceRequirements{Limits: cpu("3")}
		},
		"sidecar": func(s *corev1.PodSpec) {
			s.RuntimeClassName = new("sandbox")
			s.InitContainers = []corev1.Container{
				{Name: "proxy", Image: "proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Resources: corev1.ResourceRequirements{Requests: cpu("500m")}},
				{Name: "fetch", Image: "fetch", Resources: corev1.ResourceRequirements{Limits: memory("1Gi")}},
			}
		},
		"whole-pod": func(s *corev1.PodSpec) {
			s.Containers[0].Resources, s.Resources = corev1.ResourceRequirements{}, &corev1.ResourceRequirements{Limits: cpu("2")}
		},
	}
	var jobs []*batchv1.Job
	for name, edit := range specs {
		job := x.submit(name, func(j *batchv1.Job) {
			j.Spec.Parallelism, j.Spec.Completions = new(int32(5)), new(int32(3))
			edit(&j.Spec.Template.Spec)
		})
		x.awaitWorkload("three pods", job, func(w *workload) bool { return w.Spec.PodSets[0].Count == 3 })
		jobs = append(jobs, job)
	}
	// Jobs that wait are priced again.
	x.install(&corev1.LimitRange{ObjectMeta: x.meta("defaults"), Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
		{Type: corev1.LimitTypeContainer, DefaultRequest: memory("64Mi"), Default: memory("128Mi")},
	}}})

	for _, job := range jobs {
		fleettest.Eventually(x.t, job.Name+" to cost what its pod does", func(ctx context.Context) error {
			pod := &corev1.Pod{ObjectMeta: x.meta(job.Name), Spec: *job.Spec.Template.Spec.DeepCopy()}
			w, err := x.workloadOf(ctx, job)
			if err := errors.Join(err, x.admin.Create(ctx, pod, client.DryRunAll)); err != nil {
				return err
			}
			requests := podresource.PodRequests(pod, podresource.PodResourcesOptions{})
			if requests.Memory().IsZero() || *pod.Spec.Priority != defaultPriority {
				return errors.New("the API server does not apply the defaults yet")
			}
			set := w.Spec.PodSets[0]
			if diff := cmp.Diff(
				[]any{requests, *pod.Spec.Priority, podresource.PodLimits(pod, podresource.PodResourcesOptions{})},
				[]any{set.Requests, w.Spec.Priority, podresource.PodLimits(&corev1.Pod{Spec: set.Template.Spec}, podresource.PodResourcesOptions{})},
			); diff != "" {
				return errors.New(diff)
			}
			return nil
		})
	}
}

func testObstacles(x *tenant) {
	other := x.localQueue()
	other.Name = "other"
	x.install(other)
	job := x.submit("early", func(j *batchv1.Job) { j.Spec.Template.Spec.PriorityClassName = "urgent" })
	x.awaitEvent(job, "LocalQueueDoesNotExist", `LocalQueue "main"`)
	x.install(x.localQueue())
	x.awaitEvent(job, "ClusterQueueDoesNotExist", `ClusterQueue "obstacles"`)
	x.install(x.clusterQueue(v1alpha1.RunOnHub, "1"))
	x.awaitEvent(job, "QueueRunsElsewhere", "create it again")

	fleettest.Must(x.t, x.user.Delete(x.t.Context(), job, background))
	job = x.submit("early", func(j *batchv1.Job) { j.Spec.Template.Spec.PriorityClassName = "urgent" })
	x.awaitEvent(job, "PriorityClassDoesNotExist", `PriorityClass "urgent"`)
	x.install(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Value: 100})
	x.awaitWorkload("admitted at its priority", job, func(w *workload) bool { return w.Admitted() && w.Spec.Priority == 100 })
}

func testDeletion(x *tenant) {
	t, ctx := x.t, x.t.Context()
	local := x.localQueue()
	x.install(x.clusterQueue(v1alpha1.RunOnWorkers, "0"), local)
	first := x.submit("again")
	old := x.awaitWorkload("queued", first, queued)
	if !metav1.IsControlledBy(old, first) || !slices.Contains(old.Finalizers, v1alpha1.CopyFinalizer) {
		t.Errorf("the Workload's metadata is %+v", old.ObjectMeta)
	}
	fleettest.Must(t, x.user.Delete(ctx, first, background))
	second := x.submit("again")
	w := x.awaitWorkload("queued", second, queued)
	fleettest.Eventually(t, "the first Job's Workload to go", x.lacksWorkload(first))

	fleettest.Must(t, x.admin.Delete(ctx, w))
	x.awaitWorkload("made again", second, func(again *workload) bool { return again.UID != w.UID })

	// The Workload alone keeps the namespace's Jobs watched.
	fleettest.Must(t, x.admin.Delete(ctx, local))
	x.awaitWorkload("out of its queue", second, func(w *workload) bool { return !queued(w) })
	fleettest.Must(t, x.user.Delete(ctx, second, background))
	fleettest.Eventually(t, "the last Workload to go", x.lacksWorkload(second))
}

func testQuotaWait(x *tenant) {
	x.install(x.clusterQueue(v1alpha1.RunOnWorkers, "9"), x.localQueue())
	fleettest.Must(x.t, x.env.Workers[0].Client.Create(x.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: x.name}}))
	quota := x.enforceOneCPU()

	first := x.submit("first")
	x.awaitWorkload("admitted", first, (*workload).Admitted)
	second := x.submit("second")
	x.awaitEvent(second, "WaitingForQuota", `ClusterQuota "quota-wait"`)
	x.adminPatch(quota, `{"spec":{"hard":{"requests.cpu":"1m"}}}`)
	x.awaitEvent(second, "ExceedsQuota", "it cannot start unless the limit is raised")
	x.adminPatch(quota, `{"spec":{"hard":{"requests.cpu":"1"}}}`)
	x.patch(first, `{"spec":{"suspend":true}}`)
	x.awaitWorkload("admitted", second, (*workload).Admitted)
}

func testEditsOnWorker(x *tenant) {
	t, ctx, worker := x.t, x.t.Context(), x.env.Workers[0].Client
	fleettest.Must(t, worker.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: x.name}}))
	x.install(x.clusterQueue(v1alpha1.RunOnWorkers, "3"), x.localQueue())
	job := x.submit("job", func(j *batchv1.Job) { j.Spec.Parallelism = new(int32(1)) })
	x.awaitWorkload("dispatched", job, func(w *workload) bool { return w.Admitted() && w.Status.Assignment.CopyUID != "" })
	holdCopy := func(finalizers string) {
		patch := controlplane.MergePatch(`{"metadata":{"finalizers":%s}}`, finalizers)
		fleettest.Must(t, worker.Patch(ctx, &batchv1.Job{ObjectMeta: x.meta(job.Name)}, patch))
	}

	holdCopy(`["example.com/hold"]`)
	x.patch(job, `{"spec":{"suspend":true}}`)
	x.awaitWorkload("evicted", job, func(w *workload) bool { return w.Reserving() && w.Status.Assignment.Eviction != nil })
	fleettest.Consistently(t, time.Second, "the room to be held while the copy is there", func(ctx context.Context) error {
		w, err := x.workloadOf(ctx, job)
		if err == nil && (!w.Reserving() || w.Spec.PodSets[0].Count != 1) {
			err = errors.New("it has changed")
		}
		return err
	})
	holdCopy("null")
	x.awaitWorkload("suspended", job, func(w *workload) bool { return w.Spec.Suspended && !w.Reserving() })
	x.patch(job, `{"spec":{"parallelism":4,"suspend":false}}`)
	x.awaitWorkload("waiting at its new price", job, func(w *workload) bool { return w.Pending() && w.Spec.PodSets[0].Count == 4 })

	x.patch(job, `{"spec":{"parallelism":2}}`)
	x.awaitWorkload("admitted", job, func(w *workload) bool { return w.Admitted() && w.Spec.PodSets[0].Count == 2 })
	x.patch(job, `{"spec":{"suspend":true}}`)
	x.awaitWorkload("suspended", job, func(w *workload) bool { return w.Spec.Suspended && !w.Reserving() })
	x.patch(job, `{"spec":{"suspend":false}}`)
	x.awaitWorkload("admitted again", job, (*workload).Admitted)
	fleettest.Must(t, x.user.Delete(ctx, job, background))
	fleettest.Eventually(t, "the Workload to go", x.lacksWorkload(job))
}

func active(local *v1alpha1.LocalQueue) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(local.Status.Conditions, v1alpha1.QueueActive), metav1.Condition{})
}

func testLocalQueue(x *tenant) {
	cluster, local := x.clusterQueue(v1alpha1.RunOnHub, "2"), x.localQueue()
	expect := func(reason string) {
		x.t.Helper()
		x.await("the reason "+reason, local, func() bool {
			c := active(local)
			return c.Reason == reason && c.ObservedGeneration == local.Generation && (c.Status == metav1.ConditionTrue) == (reason == v1alpha1.ReasonReady)
		})
	}
	x.install(local)
	expect(v1alpha1.ReasonClusterQueueDoesNotExist)
	x.install(cluster)
	expect(v1alpha1.ReasonReady)

	for _, name := range []string{"a", "b", "c"} {
		x.submit(name)
	}
	two := []v1alpha1.FlavorUsage{{Name: "spot", Resources: cpu("2")}}
	want := v1alpha1.QueueTotals{PendingWorkloads: 1, ReservingWorkloads: 2, AdmittedWorkloads: 2, FlavorsReservation: two, FlavorsUsage: two}
	x.await("the totals", local, func() bool { return cmp.Equal(local.Status.QueueTotals, want) })

	x.adminPatch(cluster, `{"spec":{"stopPolicy":"Hold"}}`)
	expect(v1alpha1.ReasonClusterQueueIsInactive)
	x.adminPatch(local, `{"spec":{"stopPolicy":"HoldAndDrain"}}`)
	expect(v1alpha1.ReasonStopped)
	x.await("the Jobs to be drained", local, func() bool {
		return local.Status.PendingWorkloads == 3 && local.Status.FlavorsReservation[0].Resources.Cpu().IsZero()
	})
}

func (x *tenant) enforceOneCPU() *v1alpha1.ClusterQuota {
	x.t.Helper()
	quota := &v1alpha1.ClusterQuota{ObjectMeta: metav1.ObjectMeta{Name: x.name}}
	quota.Spec.Selector.Labels = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: x.name}}
	quota.Spec.Hard = map[corev1.ResourceName]resource.Quantity{corev1.ResourceRequestsCPU: resource.MustParse("1")}
	x.install(quota)
	x.await("the quota to be enforced", quota, func() bool { return meta.IsStatusConditionTrue(quota.Status.Conditions, "Enforced") })
	return quota
}
