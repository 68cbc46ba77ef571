package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
)

const (
	exampleJob = "examples/jobs/hello.yaml"
	// maxExampleJobs fit in the example queue at once.
	maxExampleJobs = 3
)

// readJob takes a path from the top of the checkout.
func readJob(path string) (*batchv1.Job, error) {
	root, err := binaries.Repository()
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		return nil, err
	}
	job := &batchv1.Job{}
	if err := yaml.UnmarshalStrict(text, job); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return job, nil
}

// runJobs submits the example Job once for each of the first workers, and waits until all have completed.
func runJobs(ctx context.Context, f *fleet.Fleet) error {
	example, err := readJob(exampleJob)
	if err != nil {
		return err
	}
	for _, worker := range f.Workers {
		tenant := &corev1.Namespace{}
		tenant.Name = example.Namespace
		if err := worker.Client.Create(ctx, tenant); err != nil {
			return fmt.Errorf("giving the tenant a namespace on %s: %w", worker.Name, err)
		}
	}
	hub := f.Hub.Client
	err = await.Until(ctx, "the webhook to take Jobs", func(ctx context.Context) error {
		job := example.DeepCopy()
		if err := hub.Create(ctx, job, client.DryRunAll); err != nil || job.Spec.ManagedBy != nil {
			return err
		}
		return errors.New("the hub would run them itself")
	})
	if err != nil {
		return err
	}

	jobs := make([]*batchv1.Job, min(len(f.Workers), maxExampleJobs))
	for i := range jobs {
		jobs[i] = example.DeepCopy()
		if err := hub.Create(ctx, jobs[i]); err != nil {
			return err
		}
	}
	for _, job := range jobs {
		if err := await.Until(ctx, "the example Jobs to complete", func(ctx context.Context) error { return completed(ctx, hub, job) }); err != nil {
			return err
		}
		fmt.Printf("Job %s/%s has run on %s.\n", job.Namespace, job.Name, job.Annotations[v1alpha1.WorkerAnnotation])
	}
	return nil
}

func completed(ctx context.Context, hub client.Reader, job *batchv1.Job) error {
	if err := hub.Get(ctx, client.ObjectKeyFromObject(job), job); err != nil {
		return err
	}
	if !slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobComplete && c.Status == corev1.ConditionTrue
	}) {
		return fmt.Errorf("%s has conditions %v", job.Name, job.Status.Conditions)
	}
	return nil
}

func printJobTour(f *fleet.Fleet, dir string) {
	if len(f.Workers) > 0 {
		fmt.Printf(`
  # From the top of the checkout, queue a Job on the hub. It runs on a worker, and reports back.
  job=$(kubectl create --filename %s --output name)
  kubectl --namespace team-a-dev get jobs,queuedworkloads
  shardfleet explain --namespace team-a-dev "$job"
  shardfleet logs --namespace team-a-dev "$job"
  kubectl --kubeconfig %s --namespace team-a-dev get jobs,pods
`, exampleJob, shellQuote(filepath.Join(dir, f.Workers[0].Name+".kubeconfig")))
	}
}
