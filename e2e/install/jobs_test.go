package install

import (
	"context"
	"fmt"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

// join adds the worker, and a queue that has room for one Job.
func (s *site) join(t *testing.T) {
	s.joined = true // Even a join that fails may leave something.
	fleettest.Must(t, s.shardfleet(t.Context(), "join", name, "--worker-kubeconfig="+s.worker.kubeconfig))
	s.worker.addNamespace(t, jobNamespace, "jobs")
	s.hub.addNamespace(t, jobNamespace, "jobs")
	s.hub.add(t, &v1alpha1.ClusterQueue{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.ClusterQueueSpec{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{roleLabel: "jobs"}},
			Flavors:           []v1alpha1.Flavor{{Name: "any", Quota: jobCost()}},
		},
	})
	s.addLocalQueue(t, jobNamespace)
}

func (s *site) addLocalQueue(t *testing.T, namespace string) {
	fleettest.Must(t, s.hub.Create(t.Context(), &v1alpha1.LocalQueue{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       v1alpha1.LocalQueueSpec{ClusterQueue: name},
	}))
}

func jobCost() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m")}
}

func (s *site) submit(t *testing.T, jobName string, pod corev1.PodTemplateSpec) *batchv1.Job {
	t.Helper()
	pod.Spec.Containers[0].Resources.Requests = jobCost()
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: jobNamespace, Name: jobName, Labels: map[string]string{v1alpha1.QueueLabel: name}},
		Spec:       batchv1.JobSpec{Template: pod},
	}
	fleettest.Must(t, s.hub.Create(t.Context(), job))
	return job
}

func (s *site) awaitComplete(t *testing.T, job *batchv1.Job) {
	fleettest.Eventually(t, "the hub to show the Job complete", func(ctx context.Context) error {
		if err := s.hub.Get(ctx, client.ObjectKeyFromObject(job), job); err != nil {
			return err
		}
		if !slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Type == batchv1.JobComplete && c.Status == corev1.ConditionTrue
		}) {
			return fmt.Errorf("its status is %+v", job.Status)
		}
		return nil
	})
	if worker := job.Annotations[v1alpha1.WorkerAnnotation]; worker != name {
		t.Errorf("the Job ran on %q, want %q", worker, name)
	}
}

// A runningJob is a copy on the worker, as it was once it had started.
type runningJob struct {
	worker *cluster
	copy   batchv1.Job
}

func (s *site) startEndlessJob(t *testing.T) *runningJob {
	job := s.submit(t, "endless", corev1.PodTemplateSpec{Spec: s.idlePodSpec()})
	running := &runningJob{worker: s.worker}
	fleettest.Eventually(t, "the Job to start on the worker", func(ctx context.Context) error {
		if err := s.worker.Get(ctx, client.ObjectKeyFromObject(job), &running.copy); err != nil {
			return err
		}
		return running.undisturbed(ctx)
	})
	return running
}

// undisturbed returns nil if the same copy is active, and has not been suspended meanwhile.
func (r *runningJob) undisturbed(ctx context.Context) error {
	var now batchv1.Job
	if err := r.worker.Get(ctx, client.ObjectKeyFromObject(&r.copy), &now); err != nil {
		return err
	}
	if now.UID != r.copy.UID || now.Generation != r.copy.Generation || now.DeletionTimestamp != nil ||
		ptr.Deref(now.Spec.Suspend, false) || now.Status.Active != 1 {
		return fmt.Errorf("the worker's Job had UID %s in generation %d, and is now %+v", r.copy.UID, r.copy.Generation, now)
	}
	return nil
}
