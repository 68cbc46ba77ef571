package operator

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

// JobsEach is how many child Jobs a JobSet has.
const JobsEach = 2

// jobSet spells out what JobSet's webhook would default.
const jobSet = `
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {namespace: %q, name: %q}
spec:
  network: {enableDNSHostnames: true, publishNotReadyAddresses: true}
  startupPolicy: {startupPolicyOrder: AnyOrder}
  successPolicy: {operator: All}
  replicatedJobs:
  - name: workers
    replicas: %d
    template:
      spec:
        completionMode: Indexed
        completions: 1
        parallelism: 1
        template:
          spec:
            restartPolicy: Never
            containers:
            - name: train
              image: example.com/train:1
              command: [torchrun, train.py]
              resources: {requests: {cpu: "4", memory: 16Gi}, limits: {memory: 16Gi}}
`

// Tenant returns the name of the i-th namespace.
func Tenant(i int) string { return fmt.Sprint("tenant-", i) }

// Submit creates a JobSet.
func (s *Site) Submit(ctx context.Context, name client.ObjectKey) error {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, jobSet, name.Namespace, name.Name, JobsEach), obj); err != nil {
		return err
	}
	return s.Hub.Client.Create(ctx, obj)
}

// Child returns a JobSet's i-th Job, with only its name.
func Child(jobSet client.ObjectKey, i int) *batchv1.Job {
	return &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: jobSet.Namespace, Name: fmt.Sprintf("%s-workers-%d", jobSet.Name, i)}}
}

// FinishJobs waits for a JobSet's Jobs, and completes them in place of the Job controller.
func (s *Site) FinishJobs(ctx context.Context, jobSet client.ObjectKey) error {
	complete := controlplane.MergePatch(`{"status": {"startTime": %[1]q, "completionTime": %[1]q, "succeeded": 1, "completedIndexes": "0",
		"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}}`, time.Now().UTC().Format(time.RFC3339))
	for i := range JobsEach {
		err := await.Until(ctx, "a Job of "+jobSet.String(), func(ctx context.Context) error {
			err := s.Hub.Client.Status().Patch(ctx, Child(jobSet, i), complete)
			if err != nil && !apierrors.IsNotFound(err) {
				return await.Final(err)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// AwaitCompleted waits until the operator has marked a JobSet as completed.
func (s *Site) AwaitCompleted(ctx context.Context, name client.ObjectKey) error {
	return await.Until(ctx, name.String()+" to complete", func(ctx context.Context) error {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(schema.GroupVersionKind{Group: "jobset.x-k8s.io", Version: "v1alpha2", Kind: "JobSet"})
		if err := s.Hub.Client.Get(ctx, name, obj); err != nil {
			return err
		}
		if state, _, _ := unstructured.NestedString(obj.Object, "status", "terminalState"); state != "Completed" {
			return fmt.Errorf("its status is %v", obj.Object["status"])
		}
		return nil
	})
}
