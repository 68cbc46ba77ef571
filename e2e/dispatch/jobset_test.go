package dispatch

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

// The hub and the first worker run JobSet's operator.

type object = unstructured.Unstructured

const jobSet = `
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: train, labels: {shardfleet.dev/queue: main}}
spec:
  ttlSecondsAfterFinished: 3600
  replicatedJobs:
  - name: workers
    replicas: 2
    template:
      spec:
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]
`

func field(obj *object, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
	return value
}

// has reports whether a condition is true as kubectl wait would see it.
func has(kind, reason string) func(*object) bool {
	return func(set *object) bool {
		conditions, _ := field(set, "status", "conditions").([]any)
		return slices.ContainsFunc(conditions, func(item any) bool {
			c := item.(map[string]any)
			generation, stated := c["observedGeneration"]
			return c["type"] == kind && c["status"] == "True" && c["reason"] == reason && (!stated || generation == set.GetGeneration())
		})
	}
}

func testJobSet(f *fixture) {
	f.tenant(attempts(1))
	worker := f.Workers[0]
	set := f.submitObject(jobSet)
	run := func() *object {
		f.awaitStart(set, worker)
		workerCopy := await(f, worker, set, "to be started", func(c *object) bool { return field(c, "spec", "suspend") == false })
		await(f, f.Hub, set, "to run", func(set *object) bool {
			return set.GetAnnotations()[v1alpha1.WorkerAnnotation] == worker.Name &&
				dump(field(set, "status", "replicatedJobsStatus")) == dump(field(workerCopy, "status", "replicatedJobsStatus"))
		})
		return workerCopy
	}

	workerCopy := run()
	if field(workerCopy, "spec", "managedBy") != nil || field(workerCopy, "spec", "ttlSecondsAfterFinished") != nil {
		f.t.Errorf("the copy is %s", dump(workerCopy))
	}
	f.Patch(f.Hub, set, `{"spec":{"suspend":true}}`)
	await(f, f.Hub, set, "to be suspended", has("Suspended", "JobSuspended"))
	f.awaitGone(worker, workerCopy)
	f.Patch(f.Hub, set, `{"spec":{"suspend":false}}`)

	workerCopy = run()
	pods, err := f.podsOn(f.t.Context(), worker)
	must(f.t, err)
	f.Patch(worker, &pods[0], `{"metadata":{"annotations":{%q:"1ms"}}}`, runFor)
	f.awaitHeldCPUs(1)
	f.Patch(worker, &pods[1], `{"metadata":{"annotations":{%q:"1ms"}}}`, runFor)
	await(f, f.Hub, set, "to complete", has("Completed", "AllJobsCompleted"))
	f.awaitReserving(0)
	f.expectKept(worker, f.awaitPhase(worker, pods[0].Name, corev1.PodSucceeded))
	f.Patch(f.Hub, set, `{"spec":{"ttlSecondsAfterFinished":1}}`)
	f.awaitGone(f.Hub, set)
	f.awaitGone(worker, workerCopy)

	// What is left of a JobSet that the hub no longer has is collected.
	leftover := &object{}
	must(f.t, yaml.Unmarshal([]byte(jobSet), leftover))
	leftover.SetNamespace(f.name)
	leftover.SetName("leftover")
	leftover.SetLabels(workerCopy.GetLabels())
	f.Create(worker, leftover)
	f.awaitGone(worker, leftover)
}

// testCRDComesAndGoes uses the second worker, which has no operator.
func testCRDComesAndGoes(f *fixture) {
	f.tenant(attempts(1))
	worker := f.Workers[1]
	set := f.submitObject(jobSet, func(set *object) {
		set.SetAnnotations(map[string]string{v1alpha1.ClusterSelectorAnnotation: nameLabel + "=" + worker.Name})
	})
	f.awaitEvent(set, "NoWorker", "does not serve jobset.x-k8s.io/v1alpha2 JobSet")
	must(f.t, worker.InstallCRDs(f.t.Context(), controlplane.JobSet))
	await(f, worker, set, "to be started", func(c *object) bool { return field(c, "spec", "suspend") == false })

	crd := &object{}
	must(f.t, yaml.Unmarshal([]byte(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: jobsets.jobset.x-k8s.io}}`), crd))
	f.remove(worker, crd)
	if set = await(f, f.Hub, set, "to fail", has("Failed", v1alpha1.ReasonCopyLost)); field(set, "status", "terminalState") != "Failed" {
		f.t.Errorf("the JobSet's status is %s", dump(field(set, "status")))
	}
	f.awaitReserving(0)
}
