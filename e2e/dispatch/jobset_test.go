package dispatch

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

// The hub and the first worker have JobSet's own CRD. The test plays its controller.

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

func (f *fixture) installJobSet(clusters ...*controlplane.Cluster) {
	f.t.Helper()
	dir, err := binaries.JobSetCRDs(f.t.Context())
	must(f.t, err)
	for _, cluster := range clusters {
		must(f.t, cluster.ApplyDir(f.t.Context(), dir))
	}
}

func (f *fixture) submitJobSet(worker *controlplane.Cluster) *object {
	f.t.Helper()
	set := &object{}
	must(f.t, yaml.Unmarshal([]byte(jobSet), set))
	set.SetNamespace(f.name)
	set.SetAnnotations(map[string]string{v1alpha1.ClusterSelectorAnnotation: nameLabel + "=" + worker.Name})
	f.Create(f.Hub, set)
	return set
}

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
	f.tenant()
	worker := f.Workers[0]
	set := f.submitJobSet(worker)
	report := func(workerCopy *object, ready, succeeded int, more string) {
		patch := fmt.Appendf(nil, `{"status":{"replicatedJobsStatus":[{"name":"workers","ready":%d,"active":%[1]d,"succeeded":%d,"failed":0,"suspended":0}]%s}}`, ready, succeeded, more)
		must(f.t, worker.Client.Status().Patch(f.t.Context(), workerCopy, client.RawPatch(types.MergePatchType, patch)))
	}
	run := func() *object {
		workerCopy := await(f, worker, set, "to be started", func(c *object) bool { return field(c, "spec", "suspend") == false })
		report(workerCopy, 2, 0, "")
		f.awaitWorkload(set, "to start", func(w *v1alpha1.QueuedWorkload) bool { return w.Admitted() && w.Status.Assignment.Started })
		await(f, f.Hub, set, "to run", func(set *object) bool {
			return set.GetAnnotations()[v1alpha1.WorkerAnnotation] == worker.Name && dump(field(set, "status")) == dump(field(workerCopy, "status"))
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
	report(workerCopy, 0, 2, `,"terminalState":"Completed","conditions":[{"type":"Completed","status":"True","reason":"AllJobsCompleted",
		"message":"","observedGeneration":2,"lastTransitionTime":"2026-01-01T00:00:00Z"}]`)
	await(f, f.Hub, set, "to complete", has("Completed", "AllJobsCompleted"))
	f.awaitGone(worker, workerCopy)
	f.awaitRest(set, 2)

	// What is left of a JobSet that the hub no longer has is collected.
	leftover := &object{}
	must(f.t, yaml.Unmarshal([]byte(jobSet), leftover))
	leftover.SetNamespace(f.name)
	leftover.SetName("leftover")
	leftover.SetLabels(workerCopy.GetLabels())
	f.Create(worker, leftover)
	f.awaitGone(worker, leftover)
}

func testJobSetRejected(f *fixture) {
	f.tenant(attempts(2))
	set := f.submitJobSet(f.Workers[1])
	f.awaitEvent(set, v1alpha1.ReasonRejected, "does not serve jobset.x-k8s.io/v1alpha2 JobSet")
	if set = await(f, f.Hub, set, "to fail", has("Failed", v1alpha1.ReasonAttemptsExhausted)); field(set, "status", "terminalState") != "Failed" {
		f.t.Errorf("the JobSet's status is %s", dump(field(set, "status")))
	}
	f.awaitRest(set, 2)
}
