package main

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
)

const (
	gpu = "nvidia.com/gpu"

	teamAJob = "examples/jobs/train-a.yaml"
	teamBJob = "examples/jobs/train-b.yaml"
)

// gpuPools is the GPUs on each node of the first workers. Further workers repeat it.
var gpuPools = [][]int{{8, 8, 8}, {8, 8}, {4, 4}}

// addGPUs also has a Deployment that is not the fleet's take 8 of the first worker's.
func addGPUs(ctx context.Context, f *fleet.Fleet) error {
	if len(f.Workers) == 0 {
		return nil
	}
	for i, worker := range f.Workers {
		var nodes corev1.NodeList
		if err := worker.Client.List(ctx, &nodes); err != nil {
			return err
		}
		for j, count := range gpuPools[i%len(gpuPools)] {
			patch := controlplane.MergePatch(`{"status": {"capacity": {%[1]q: "%[2]d"}, "allocatable": {%[1]q: "%[2]d"}}}`, gpu, count)
			if err := worker.Client.Status().Patch(ctx, &nodes.Items[j], patch); err != nil {
				return err
			}
		}
	}
	const name = "inference"
	first, labels := f.Workers[0].Client, map[string]string{"app": name}
	return errors.Join(
		first.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}),
		first.Create(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: name}, Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name: name, Image: "python:3.13", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{gpu: resource.MustParse("4")}},
			}}}},
		}}))
}

// runGPUJobs has team a use a quarter of its quota, and team b half as much again as its own. That fits the first worker.
func runGPUJobs(ctx context.Context, f *fleet.Fleet) error {
	if len(f.Workers) == 0 {
		return nil
	}
	if err := await.Until(ctx, "the worker's own pods to run", func(ctx context.Context) error { return deploymentsRun(ctx, f.Workers[0].Client) }); err != nil {
		return err
	}
	hub := f.Hub.Client
	var jobs []*batchv1.Job
	for _, path := range []string{teamAJob, teamBJob, teamBJob, teamBJob} {
		job, err := readJob(path)
		if err != nil {
			return err
		}
		if err := hub.Create(ctx, job); err != nil {
			return err
		}
		jobs = append(jobs, job)
	}
	return await.Until(ctx, "team b to borrow GPUs", func(ctx context.Context) error {
		for _, job := range jobs {
			if err := hub.Get(ctx, client.ObjectKeyFromObject(job), job); err != nil {
				return err
			}
			if ptr.Deref(job.Status.Ready, 0) == 0 {
				return fmt.Errorf("%s/%s does not run", job.Namespace, job.Name)
			}
		}
		var queue v1alpha1.ClusterQueue
		if err := hub.Get(ctx, client.ObjectKey{Name: "team-b"}, &queue); err != nil || len(queue.Status.FlavorsBorrowed) > 0 {
			return err
		}
		return errors.New("its ClusterQueue does not say so")
	})
}

func printGPUTour(f *fleet.Fleet) {
	if len(f.Workers) > 0 {
		fmt.Printf(`
  # Team b is guaranteed 8 GPUs and runs on 12, as team a leaves most of its 16 idle.
  shardfleet explain queue/team-b

  # Team a now wants all of its own, so one of team b's Jobs goes back to its queue.
  for i in 1 2 3; do kubectl create --filename %s; done
  kubectl get queuedworkloads --all-namespaces

  # Empty a worker for maintenance.
  shardfleet drain %[2]s --evict
  shardfleet uncordon %[2]s
`, teamAJob, f.Workers[0].Name)
	}
}
