package controlplane_test

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const briefPod = `{metadata: {annotations: {` + controlplane.RunFor + `: 100ms}}, spec: {containers: [{name: pytorch, image: none}]}}`

// Without the webhook's defaults, the template has no restart policy that a Job accepts.
func aJobSetCompletes(f fixture) {
	fleettest.Must(f.t, f.StartOperators(f.t.Context(), controlplane.JobSet))
	f.runUntil("Completed", `{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {namespace: default, name: set},
  spec: {replicatedJobs: [{name: workers, replicas: 2, template: {spec: {template: `+briefPod+`}}}]}}`)
}

func aPyTorchJobSucceeds(f fixture) {
	fleettest.Must(f.t, f.StartOperators(f.t.Context(), controlplane.Training))
	f.runUntil("Succeeded", `{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {namespace: default, name: train},
  spec: {pytorchReplicaSpecs: {Master: {replicas: 1, template: `+briefPod+`}, Worker: {template: `+briefPod+`}}}}`)
}

func (f fixture) runUntil(condition, manifest string) {
	f.t.Helper()
	job := &unstructured.Unstructured{}
	fleettest.Must(f.t, yaml.Unmarshal([]byte(manifest), job))
	fleettest.Must(f.t, f.Client.Create(f.t.Context(), job))
	fleettest.Eventually(f.t, "the "+job.GetKind()+" to be "+condition, func(ctx context.Context) error {
		err := f.Client.Get(ctx, client.ObjectKeyFromObject(job), job)
		conditions, _, _ := unstructured.NestedSlice(job.Object, "status", "conditions")
		if err != nil || slices.ContainsFunc(conditions, func(item any) bool {
			c := item.(map[string]any)
			return c["type"] == condition && c["status"] == "True"
		}) {
			return err
		}
		return fmt.Errorf("its status is %v", job.Object["status"])
	})
}
