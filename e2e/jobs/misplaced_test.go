package jobs

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

func testMisplacedQueue(x *tenant) {
	named := map[string]string{v1alpha1.QueueLabel: queueName}
	nightly := &batchv1.CronJob{ObjectMeta: x.meta("nightly"), Spec: batchv1.CronJobSpec{Schedule: "@daily"}}
	nightly.Labels, nightly.Spec.JobTemplate.Spec = named, x.job("").Spec
	fleettest.Must(x.t, x.user.Create(x.t.Context(), nightly))
	if x.wasWarned("was copied to spec.jobTemplate.metadata.labels"); nightly.Spec.JobTemplate.Labels[v1alpha1.QueueLabel] != queueName {
		x.t.Errorf("the CronJob's Jobs have the labels %v", nightly.Spec.JobTemplate.Labels)
	}
	x.patch(nightly, `{"metadata":{"labels":{"shardfleet.dev/queue":"other"}}}`)
	x.wasWarned(`its Jobs go to "main"`)

	for name, misplace := range map[string]func(*batchv1.Job){
		"annotated": func(j *batchv1.Job) { j.Annotations = named },
		"on-pods":   func(j *batchv1.Job) { j.Spec.Template.Labels = named },
	} {
		x.warnings = nil
		x.submit(name, misplace, func(j *batchv1.Job) { j.Labels, j.Spec.Suspend = map[string]string{"app": "a"}, new(true) })
		x.wasWarned("is not queued")
	}
}

func testAbsurdAmounts(x *tenant) {
	x.refused(x.user.Create(x.t.Context(), x.job("huge", func(j *batchv1.Job) {
		j.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("1e5000000")
	})), "the amount of cpu is out of range")
}

// testWaitIsShown has no LocalQueue at first, so that nothing else has the namespace's Jobs watched.
func testWaitIsShown(x *tenant) {
	shown := func(job *batchv1.Job, reason string) {
		x.await(job.Name+" to be shown as waiting", job, func() bool { return condition(job, batchv1.JobSuspended) != nil })
		x.awaitEvent(job, reason, "")
	}
	shown(x.submit("no-queue"), "LocalQueueDoesNotExist")
	x.install(x.clusterQueue(v1alpha1.RunOnWorkers, "9"), x.localQueue())
	shown(x.submit("no-class", func(j *batchv1.Job) { j.Spec.Template.Spec.PriorityClassName = "absent" }), "PriorityClassDoesNotExist")
	x.enforceOneCPU()
	shown(x.submit("no-quota", func(j *batchv1.Job) { j.Spec.Parallelism = new(int32(2)) }), "ExceedsQuota")
}
